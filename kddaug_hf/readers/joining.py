"""Joining the rows of several tables into splits, without taking any row twice."""

from collections import Counter
from itertools import count

import pyarrow as pa

from kddaug_hf.corpus.schema import with_columns
from kddaug_hf.errors import KddaugError, some
from kddaug_hf.readers.finding import SPLITS
from kddaug_hf.readers.records import require_distinct_ids
from kddaug_hf.readers.table_files import file_kind
from kddaug_hf.readers.table_rows import Part


def join_parts(parts: list[Part], left_out: Counter[str]) -> dict[str, pa.Table]:
    """Each row gets an id. A row without an answer is left out if others of its split have one."""
    splits = {}
    for split in SPLITS:
        if own := [part for part in parts if part.split == split]:
            splits[split] = _without_unanswered(_with_ids(_joined(own), own), left_out)
    held_out = [part for part in parts if part.split != "train"]
    for part in parts:
        if part.split == "train" and part.table.names_no_split:
            _require_apart(part, [other for other in held_out if other.table is not part.table])
    return splits


def _pairs(rows: pa.Table) -> set[tuple[str, str]]:
    return set(zip(rows["image_id"].to_pylist(), rows["question"].to_pylist(), strict=True))


def _require_apart(unnamed: Part, held_out: list[Part]) -> None:
    """A table that names no split is taken for the training one, unless it looks like all of them together."""
    for part in held_out:
        theirs = _pairs(part.rows)
        if 2 * len(theirs & _pairs(unnamed.rows)) > len(theirs):
            raise KddaugError(
                f"{unnamed.table.name} names no split, and holds most of the {part.split} rows too; remove it, or them."
            )


def _joined(parts: list[Part]) -> pa.Table:
    names = some([part.table.name for part in parts])
    split = parts[0].split
    if len({part.table.path and file_kind(part.table.path) for part in parts}) > 1:
        raise KddaugError(f"{names} all hold {split} questions, perhaps the same; give one of them as the source.")
    if len(parts) > 1:
        distinct = [_pairs(part.rows) for part in parts]
        repeats = sum(map(len, distinct)) - len(set().union(*distinct))
        if repeats > min(map(len, distinct)) / 2:
            raise KddaugError(f"{names} repeat each other's {split} questions; keep one of them in the folder.")
    return pa.concat_tables(part.rows for part in parts)


def _with_ids(rows: pa.Table, parts: list[Part]) -> pa.Table:
    ids = rows["question_id"].to_pylist()
    taken = set(ids) - {None}
    has_repeats = len(taken) + ids.count(None) < len(ids)
    if has_repeats and not all(part.table.columns.question_id for part in parts):
        ids = [None] * len(ids)  # An `id` that repeats is not the question's.
        taken = set()
    free = (name for number in count() if (name := f"{parts[0].split}-{number}") not in taken)
    rows = with_columns(rows, question_id=[given or next(free) for given in ids])
    return require_distinct_ids(rows, some([part.table.name for part in parts]))


def _without_unanswered(rows: pa.Table, left_out: Counter[str]) -> pa.Table:
    if rows["answer"].null_count == len(rows):
        return rows
    left_out["no answer"] += rows["answer"].null_count
    return rows.filter(rows["answer"].is_valid())
