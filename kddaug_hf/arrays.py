"""Small bridges between Arrow columns and NumPy."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def flat(column: Any) -> pa.Array:
    """A column, chunked or not, or a Python list, as one Arrow array."""
    if isinstance(column, pa.ChunkedArray):
        return column.combine_chunks()
    return column if isinstance(column, pa.Array) else pa.array(list(column))


def factorize(column: Any) -> tuple[np.ndarray, list[Any]]:
    """The distinct values of `column` in order of appearance, after each row's index among them."""
    encoded = flat(column).dictionary_encode(null_encoding="encode")
    return encoded.indices.to_numpy().astype(np.int64), encoded.dictionary.to_pylist()


def list_lengths(column: Any) -> np.ndarray:
    """The length of each list; 0 for a null."""
    return pc.list_value_length(column).fill_null(0).to_numpy().astype(np.int64)


def offsets(lengths: np.ndarray) -> np.ndarray:
    """Where each of the runs with these `lengths` starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)


def rank_within(groups: np.ndarray) -> np.ndarray:
    """For each element, how many earlier ones are in the same group."""
    order = np.argsort(groups, kind="stable")
    ranks = np.empty(len(groups), np.int64)
    ranks[order] = np.arange(len(groups)) - offsets(np.bincount(groups))[groups[order]]
    return ranks


def count_values(column: Any) -> dict[str, int]:
    """How often each value occurs, commonest first."""
    counts = pc.value_counts(pc.drop_null(column)).to_pylist()
    return {c["values"]: c["counts"] for c in sorted(counts, key=lambda c: (-c["counts"], c["values"]))}
