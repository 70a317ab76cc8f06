"""Small bridges between Arrow columns and NumPy."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse


def flat(column: Any) -> pa.Array:
    """A column, chunked or not, or a Python list, as one Arrow array."""
    if isinstance(column, pa.ChunkedArray):
        return column.combine_chunks()
    return column if isinstance(column, pa.Array) else pa.array(list(column))


def factorize(column: Any) -> tuple[np.ndarray, list[Any]]:
    """The distinct values of `column` in order of appearance, after each row's index among them."""
    encoded = flat(column).dictionary_encode(null_encoding="encode")
    return encoded.indices.to_numpy().astype(np.int64), encoded.dictionary.to_pylist()


def text_records(rows: pa.Table) -> list[dict[str, Any]]:
    """`rows.to_pylist()` for columns of text or lists of text, several times faster."""

    def values(column: pa.Array) -> list[Any]:
        if not pa.types.is_list(column.type):
            return column.to_numpy(zero_copy_only=False).tolist()
        items = values(column.flatten())
        ends = pairwise(offsets(list_lengths(column)).tolist())
        return [items[a:b] if valid else None for (a, b), valid in zip(ends, values(column.is_valid()), strict=True)]

    names = rows.column_names
    columns = [values(flat(column)) for column in rows.columns]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def table_of(records: Iterator[dict[str, Any]], schema: pa.Schema, at_once: int) -> pa.Table:
    """`records` as a table. Only `at_once` of them are ever held as Python objects."""
    tables = [schema.empty_table()]
    while chunk := list(islice(records, at_once)):
        tables.append(pa.Table.from_pylist(chunk, schema))
    return pa.concat_tables(tables)


def list_lengths(column: Any) -> np.ndarray:
    """The length of each list; 0 for a null."""
    return pc.list_value_length(column).fill_null(0).to_numpy().astype(np.int64)


def offsets(lengths: np.ndarray) -> np.ndarray:
    """Where each of the runs with these `lengths` starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)


def rank_within(groups: np.ndarray) -> np.ndarray:
    """For each element, how many earlier ones are in the same group."""
    order = np.argsort(groups, kind="stable")
    positions = np.arange(len(groups))
    starts = np.ones(len(groups), bool)
    starts[1:] = groups[order[1:]] != groups[order[:-1]]
    ranks = np.empty(len(groups), np.int64)
    ranks[order] = positions - np.maximum.accumulate(positions * starts)
    return ranks


def incidence(members: Sequence[Collection[int]], width: int) -> sparse.csr_array:
    """A matrix of ones, with a row for each collection of column indices."""
    columns = np.array([column for row in members for column in row], np.int32)
    starts = offsets(np.array([len(row) for row in members]))
    return sparse.csr_array((np.ones(len(columns), np.int32), columns, starts), shape=(len(members), width))


class Numbering:
    """Gives each distinct value a number, the same over many columns."""

    def __init__(self) -> None:
        self.values: dict[Any, int] = {}

    def __call__(self, column: Any) -> np.ndarray:
        codes, values = factorize(column)
        return np.array([self.values.setdefault(value, len(self.values)) for value in values], np.int32)[codes]


def count_values(column: Any) -> dict[str, int]:
    """How often each value occurs, commonest first."""
    counts = pc.value_counts(pc.drop_null(column)).to_pylist()
    return {c["values"]: c["counts"] for c in sorted(counts, key=lambda c: (-c["counts"], c["values"]))}


def image_mask(rows: pa.Table, images: Iterable[str]) -> pa.ChunkedArray:
    """Whether each row is about one of `images`."""
    return pc.is_in(rows["image_id"], pa.array(list(images), pa.string()))


def occurrences(values: np.ndarray, among: np.ndarray) -> np.ndarray:
    """How often each of `values` is `among` these, which are sorted."""
    return np.searchsorted(among, values, "right") - np.searchsorted(among, values)
