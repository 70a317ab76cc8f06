"""Rows grouped into conversations, which each trainer's layout then words in its own way."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from kddaug_hf.arrays import factorize, flat, offsets, text_records
from kddaug_hf.corpus.schema import PROVENANCE
from kddaug_hf.exports.rows import BATCH_ROWS, ExportedRows
from kddaug_hf.exports.turns import turn_texts
from kddaug_hf.progress import bar


@dataclass(frozen=True)
class Conversations:
    """Some conversations. `rows` are their turns, end to end, and `lengths` says how many each has."""

    rows: pa.Table
    lengths: np.ndarray

    @classmethod
    def of(cls, rows: pa.Table, turns: str) -> Conversations:
        """With `turns` "one", a conversation for each row. With "all", one for each picture."""
        if turns == "one":
            return cls(rows, np.ones(len(rows), np.int64))
        codes, _ = factorize(rows["image_id"])
        return cls(rows.take(np.argsort(codes, kind="stable")), np.bincount(codes))

    @property
    def starts(self) -> np.ndarray:
        """The position of each conversation's first turn."""
        return offsets(self.lengths)[:-1]

    def first(self, column: str) -> pa.Array:
        """Each conversation's value of `column` in its first turn."""
        return flat(self.rows[column]).take(self.starts)

    def texts(self) -> tuple[list[str], list[str]]:
        """What the user says in each turn, and what the assistant does."""
        rows = text_records(self.rows.select(["question", "context", "choices", "answer"]))
        texts = [turn_texts(row) for row in rows]
        return [question for question, _ in texts], [answer for _, answer in texts]

    def messages(self, by_user: pa.Array, by_assistant: pa.Array) -> pa.Array:
        """Each conversation's list of messages, from the user's and the assistant's message in each turn."""
        alternating = np.arange(2 * len(by_user)).reshape(2, -1).T.ravel()
        return nested(pa.concat_arrays([by_user, by_assistant]).take(alternating), 2 * self.lengths)

    def provenance(self) -> pa.Array:
        """Each conversation's rows, whole, so that an import gets them back."""
        return nested(flat(self.rows.select(list(PROVENANCE)).to_struct_array()), self.lengths)


def nested(items: pa.Array, lengths: np.ndarray | None = None) -> pa.Array:
    """`items` in lists of these `lengths`, or else in lists of one."""
    starts = np.arange(len(items) + 1) if lengths is None else offsets(lengths)
    return pa.ListArray.from_arrays(pa.array(starts, pa.int32()), items)


class RowsByPicture:
    """A split in memory, from which the rows of any pictures can be taken."""

    def __init__(self, rows: pa.Table) -> None:
        codes, self.images = factorize(rows["image_id"])
        self._rows = rows.combine_chunks()
        groups = np.split(np.argsort(codes, kind="stable"), offsets(np.bincount(codes))[1:-1])
        self.positions: dict[str, np.ndarray] = dict(zip(self.images, groups, strict=True))

    def take(self, positions: list[np.ndarray]) -> pa.Table:
        return self._rows.take(np.concatenate(positions))

    def batches(self) -> Iterator[pa.Table]:
        """Some thousand rows at a time, and never only a part of a picture's."""
        waiting: list[np.ndarray] = []
        count = 0
        for positions in self.positions.values():
            waiting.append(positions)
            count += len(positions)
            if count >= BATCH_ROWS:
                yield self.take(waiting)
                waiting = []
                count = 0
        if waiting:
            yield self.take(waiting)


def conversations(rows: ExportedRows, split: str, turns: str) -> Iterator[Conversations]:
    """A split's conversations, a batch at a time."""
    batches = rows.batches(split) if turns == "one" else RowsByPicture(rows.table(split)).batches()
    for batch in bar("Exporting", batches):
        yield Conversations.of(batch, turns)
