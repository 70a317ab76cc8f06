"""What every transform shares."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeAlias

import pyarrow as pa
import torch
from datasets import Dataset
from datasets.formatting.formatting import LazyBatch
from datasets.utils._dill import pklregister

from kddaug_hf.corpus.schema import ROWS

Rows: TypeAlias = Dataset | pa.Table


@dataclass
class Tally:
    """How many rows a step kept, and how many it dropped for each reason."""

    kept: int = 0
    dropped: Counter[str] = field(default_factory=Counter)


def as_table(rows: Rows) -> pa.Table:
    return rows.with_format("arrow")[:] if isinstance(rows, Dataset) else rows


class Transform:
    """Maps a batch with some of the columns that it `reads` to one with `features`, in any of `map`'s formats.

    `tally` counts this process's work. `identity` names everything that the output depends on;
    `datasets` hashes it in place of the transform's indexes and weights.
    """

    reads: ClassVar[Any] = ROWS
    features: ClassVar[Any] = ROWS
    version: ClassVar[int] = 1

    def __init__(self, identity: str) -> None:
        self.identity = f"{type(self).__name__}-{self.version}-{identity}"
        self.tally = Tally()
        self._process = os.getpid()

    def __init_subclass__(cls) -> None:
        # Only the pickler that makes fingerprints is told; `num_proc` workers still get the whole transform.
        pklregister(cls)(lambda pickler, transform: pickler.save(transform.identity))

    def apply(self, rows: pa.Table) -> pa.Table:
        raise NotImplementedError

    def __call__(self, batch: Mapping[str, Any] | pa.Table) -> Any:
        if os.getpid() != self._process:
            torch.set_num_threads(1)  # A forked worker hangs on the thread pool that it inherits.
        if isinstance(batch, pa.Table | LazyBatch):
            rows = batch if isinstance(batch, pa.Table) else batch.pa_table
        else:
            types = {column.name: column.type for column in self.reads.arrow_schema}
            columns = {name: batch[name] for name in batch if name in types}
            if "image" in columns:
                columns["image"] = self.reads.encode_column(columns["image"], "image")
            rows = pa.table({name: pa.array(values, types[name]) for name, values in columns.items()})
        output = self.apply(rows)
        self.tally.kept += len(output)
        return output if isinstance(batch, pa.Table | LazyBatch) else output.to_pydict()
