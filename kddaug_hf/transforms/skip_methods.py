"""Leaving out the kinds of pair that the user does not want."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa

from kddaug_hf.digests import digest
from kddaug_hf.transforms.base import Transform


class SkipMethods(Transform):
    """Drops the pairs whose `method` is one of `methods`."""

    def __init__(self, methods: Collection[str]) -> None:
        self._methods = sorted(methods)
        super().__init__(digest(self._methods))

    def apply(self, rows: pa.Table) -> pa.Table:
        skipped = np.isin(rows["method"].to_numpy(), self._methods)
        self.tally.drop("--skip-method names its method", rows, skipped)
        return rows.filter(~skipped)
