"""A recipe's unlabelled pairs, kept on disk in shards."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from kddaug_hf.atomic import atomic_file
from kddaug_hf.progress import log
from kddaug_hf.recipes.funnel import Funnel
from kddaug_hf.transforms.pair_ids import pair_hashes


def write_shard(rows: pa.Table, path: Path) -> None:
    with atomic_file(path) as temporary:
        pq.write_table(rows, temporary, compression="zstd")


class PairShards:
    """The shards in `folder`, which `make` fills unless an earlier run finished doing so."""

    def __init__(self, folder: Path, make: Callable[[Funnel], Iterator[pa.Table]]) -> None:
        self.folder, index = folder, folder / "index.json"
        reused = index.exists()
        if reused:
            log.info("Reusing the pairs of an earlier run.")
        else:
            funnel, sizes = Funnel(), list[int]()
            for pairs in make(funnel):
                write_shard(pairs, self._path(len(sizes)))
                sizes.append(len(pairs))
            with atomic_file(index) as temporary:
                temporary.write_text(json.dumps({"sizes": sizes, "steps": funnel.steps()}))
        stored = json.loads(index.read_text())
        self.steps: list[dict[str, Any]] = [step | {"seconds": 0.0} if reused else step for step in stored["steps"]]
        self.shards, self.rows = len(stored["sizes"]), sum(stored["sizes"])
        self._sample: tuple[int, np.uint64] | None = None

    def _path(self, shard: int) -> Path:
        return self.folder / f"{shard:05d}.parquet"

    def sample(self, rows: int, seed: int) -> None:
        """From now on, give only `rows` pairs: those whose seeded hashes are lowest."""
        if rows < self.rows:
            lowest = np.empty(0, np.uint64)
            for shard in range(self.shards):
                found = np.concatenate([lowest, pair_hashes(self.read(shard, ["image_id", "question"]), seed + 1)])
                lowest = np.partition(found, rows - 1)[:rows] if len(found) > rows else found
            self._sample, self.rows = (seed + 1, lowest.max()), rows

    def read(self, shard: int, columns: list[str] | None = None) -> pa.Table:
        pairs = pq.read_table(self._path(shard), columns=columns)
        return pairs.filter(pair_hashes(pairs, self._sample[0]) <= self._sample[1]) if self._sample else pairs

    def questions(self) -> set[str]:
        shards = (self.read(shard, ["image_id", "question"]) for shard in range(self.shards))
        return {question for pairs in shards for question in pairs["question"].unique().to_pylist()}
