"""Rows kept on disk between steps, so that a run can resume and processes can share a step."""

import json
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from kddaug_hf.atomic import atomic_file, lock_for_creation
from kddaug_hf.digests import digest
from kddaug_hf.hardware import processes, require_shared
from kddaug_hf.limits import require_space
from kddaug_hf.pipeline.funnel import Funnel
from kddaug_hf.progress import bar, log
from kddaug_hf.transforms.base import Transform
from kddaug_hf.work_files import in_use

_LOG_SECONDS = 30


def write_shard(rows: pa.Table, path: Path) -> None:
    with atomic_file(path) as temporary:
        pq.write_table(rows, temporary, compression="zstd")


def _write_json(value: object, path: Path) -> None:
    with atomic_file(path) as temporary:
        temporary.write_text(json.dumps(value))


@dataclass
class Shards:
    """`count` parquet files in `folder`, and the account of the `steps` that led to them."""

    folder: Path
    count: int
    steps: list[dict[str, Any]]

    def path(self, shard: int) -> Path:
        return self.folder / f"{shard:05d}.parquet"

    def has(self, shard: int) -> bool:
        return self.path(shard).exists() and self.path(shard).with_suffix(".tally").exists()

    def read(self, shard: int, columns: list[str] | None = None) -> pa.Table:
        return pq.read_table(self.path(shard), columns=columns)

    def tables(self, columns: list[str] | None = None) -> Iterator[pa.Table]:
        return (self.read(shard, columns) for shard in range(self.count))

    @property
    def rows(self) -> int:
        return sum(pq.read_metadata(self.path(shard)).num_rows for shard in range(self.count))

    def map(self, step: str, transform: Transform, prepare: Callable[[], None] = lambda: None) -> Shards:
        """The shards after `transform`, which `prepare` readies if any is still to be made."""
        folder = self.folder.parent / digest(self.folder.name, transform.identity)
        mapped = map_shards(folder, self.count, self.read, step, transform, prepare)
        return Shards(folder, self.count, self.steps + mapped.steps)


def make_shards(folder: Path, make: Callable[[Funnel], Iterator[pa.Table]]) -> Shards:
    """The tables that `make` yields, unless another process or an earlier run made them all."""
    with lock_for_creation(in_use(folder) / "index.json") as needed:
        if needed:
            funnel, shards = Funnel(), Shards(folder, 0, [])
            for rows in make(funnel):
                write_shard(rows, shards.path(shards.count))
                shards.count += 1
            _write_json({"count": shards.count, "steps": funnel.steps()}, folder / "index.json")
    index = json.loads((folder / "index.json").read_text())
    return Shards(folder, index["count"], [step if needed else step | {"seconds": 0.0} for step in index["steps"]])


def map_shards(
    folder: Path,
    count: int,
    read: Callable[[int], pa.Table],
    step: str,
    transform: Transform,
    prepare: Callable[[], None] = lambda: None,
) -> Shards:
    """Run `transform` on this process's share of the inputs that no earlier run finished, and wait for the others."""
    require_shared(in_use(folder))
    shards, funnel = Shards(folder, count, []), Funnel()
    with funnel.timing(step):
        mine = range(processes().process_index, count, processes().num_processes)
        if left := [shard for shard in mine if not shards.has(shard)]:
            prepare()
        reported = time.monotonic()
        for shard in bar(step, left):
            rows = Funnel().map(step, transform, read(shard))
            _write_json(
                {"dropped": transform.tally.dropped, "examples": transform.tally.examples},
                shards.path(shard).with_suffix(".tally"),
            )
            write_shard(rows, shards.path(shard))
            if shard == left[0]:  # The rest are about as large, and all are stored once more in the corpus.
                require_space(folder, shards.path(shard).stat().st_size * (len(left) + count), f"The step `{step}`")
            if shard != left[-1] and time.monotonic() - reported > _LOG_SECONDS:
                log.info("%s: part %d of %d.", step, shard + 1, count)
                reported = time.monotonic()
        processes().wait_for_everyone()
    funnel.count(step, shards.rows)
    for shard in range(count):
        funnel.count(step, 0, **json.loads(shards.path(shard).with_suffix(".tally").read_text()))
    return Shards(folder, count, funnel.steps())
