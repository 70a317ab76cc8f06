"""Keeping a random sample of all the rows of a run."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from kddaug_hf.digests import digest
from kddaug_hf.transforms.base import Transform
from kddaug_hf.transforms.pair_ids import pair_hashes


class Sample(Transform):
    """Keeps exactly `count` of the `pairs` that it is fitted on: those whose seeded hashes are lowest."""

    columns = ("image_id", "question")

    def __init__(self, pairs: Iterable[pa.Table], count: int, seed: int = 0, reason: str = "over --max-rows") -> None:
        self._reason = reason
        lowest, self._seed = np.empty(0, np.uint64), seed + 1
        for rows in pairs:
            found = np.concatenate([lowest, pair_hashes(rows, self._seed)])
            lowest = np.partition(found, count - 1)[:count] if len(found) > count else found
        self._highest = lowest.max(initial=0)
        super().__init__(digest(self._highest, seed))

    def apply(self, rows: pa.Table) -> pa.Table:
        kept = rows.filter(pair_hashes(rows, self._seed) <= self._highest)
        self.tally.dropped[self._reason] += len(rows) - len(kept)
        return kept
