"""What every transform shares."""

import multiprocessing
import os
import weakref
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import multiprocess
import numpy as np
import pyarrow as pa
import torch
from datasets import Dataset

from kddaug_hf.corpus.schema import ROWS
from kddaug_hf.errors import KddaugError
from kddaug_hf.hardware import processes

EXAMPLES = 3
type Rows = Dataset | pa.Table


@dataclass
class Tally:
    """How many rows a step kept, how many it dropped for each reason, and a few `examples` of those."""

    kept: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    examples: dict[str, list[dict[str, Any]]] = field(default_factory=dict)

    def drop(self, reason: str, rows: pa.Table, mask: np.ndarray) -> None:
        """Count the `rows` that `mask` marks as dropped."""
        positions = np.flatnonzero(mask)
        self.dropped[reason] += len(positions)
        if len(positions) and reason not in self.examples:
            spread = positions[:: max(1, len(positions) // EXAMPLES)][:EXAMPLES]
            shown = [name for name in ("image_id", "question", "answer") if name in rows.column_names]
            self.examples[reason] = rows.select(shown).take(spread).to_pylist()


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
    uses_device: ClassVar[bool] = False  # Whether it runs a model, on the GPU if there is one.

    def __init__(self, identity: str) -> None:
        self.identity = f"{type(self).__name__}-{self.version}-{identity}"
        self.tally = Tally()
        self._process = os.getpid()
        _MADE_HERE.add(self)

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Only the identity, where workers are forked and so have the transform already. `datasets` hashes that."""
        start = multiprocess.get_start_method(allow_none=True) or multiprocess.get_all_start_methods()[0]
        if start != "fork" or multiprocessing.context.get_spawning_popen():
            return super().__reduce_ex__(protocol)
        return _inherited, (self.identity,)

    def apply(self, rows: pa.Table) -> pa.Table:
        raise NotImplementedError

    def __call__(self, batch: Mapping[str, Any] | pa.Table) -> Any:
        if os.getpid() != self._process:
            self._prepare_worker()
        # In its default format, `map` gives a lazy view of an Arrow table, which need not go through Python lists.
        rows = batch if isinstance(batch, pa.Table) else getattr(batch, "pa_table", None)
        is_arrow = rows is not None
        if not is_arrow:
            types = {column.name: column.type for column in self.reads.arrow_schema}
            columns = {name: batch[name] for name in batch if name in types}
            if "image" in columns:
                columns["image"] = self.reads.encode_column(columns["image"], "image")
            rows = pa.table({name: pa.array(values, types[name]) for name, values in columns.items()})
        output = self.apply(rows)
        self.tally.kept += len(output)
        return output if is_arrow else output.to_pydict()

    def _prepare_worker(self) -> None:
        if self.uses_device and processes().device.type != "cpu" and self in _MADE_HERE:
            raise KddaugError(
                f"{type(self).__name__} runs on the GPU, which a forked worker cannot use. Call `map` without "
                "`num_proc`; `accelerate launch -m kddaug_hf augment` uses several GPUs."
            )
        torch.set_num_threads(1)  # A forked worker hangs on the thread pool that it inherits.


_MADE_HERE: weakref.WeakSet[Transform] = weakref.WeakSet()


def _inherited(identity: str) -> Transform:
    for transform in _MADE_HERE:
        if transform.identity == identity:
            return transform
    raise KddaugError("A pickled transform opens only in the process that made it, or in its workers; fit it anew.")
