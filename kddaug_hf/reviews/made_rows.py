"""A config's rows as its recipe made them, before any review.

They are not stored twice. The config holds the reviewed rows, with those that a review added back at the end,
and `set_aside` holds each row that was removed or changed, with its position.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from kddaug_hf.corpus.schema import ROW_SCHEMA, SET_ASIDE, schema_of
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.errors import KddaugError


class RowsDigest:
    """Counts rows, and names their pairs and answers, however the rows are cut into batches."""

    def __init__(self) -> None:
        self.rows = 0
        self._state = xxhash.xxh3_64()

    def add(self, rows: pa.Table) -> None:
        self.rows += len(rows)
        if len(rows):
            lines = pc.binary_join_element_wise(rows["question_id"], rows["answer"], "", "\n", null_handling="skip")
            as_one_list = pa.ListArray.from_arrays([0, len(rows)], lines.combine_chunks())
            self._state.update(pc.binary_join(as_one_list, "")[0].as_buffer())

    def digest(self) -> str:
        return self._state.hexdigest()


def set_aside_rows(corpus: Corpus, config: str) -> pa.Table:
    """The rows of `set_aside` that came from `config`, in their order there."""
    expected = corpus.configs[config].get("review", {}).get("set_aside", 0)
    rows = schema_of(SET_ASIDE).empty_table()
    if expected and SET_ASIDE in corpus.configs:
        rows = corpus.table(SET_ASIDE).filter(pc.field("config") == config)
    return rows


def made_rows(corpus: Corpus, config: str, columns: list[str] | None = None) -> Iterator[pa.Table]:
    """The rows in their first order, a batch at a time. `columns` must include `question_id`."""
    columns = columns or ROW_SCHEMA.names
    review = corpus.configs[config].get("review")
    if review is None:
        yield from corpus.batches(config, columns=columns)
        return
    aside = set_aside_rows(corpus, config)
    if len(aside) != review["set_aside"]:
        raise KddaugError(
            f"{corpus.name} lacks the rows that reviewers removed from `{config}`: it was shared without "
            f"`{SET_ASIDE}`. Run `kddaug augment` to make that config again."
        )
    positions = aside["position"].to_numpy()
    aside = aside.select(columns)
    # How many untouched rows come before each row that was set aside.
    untouched_before = positions - np.arange(len(positions))
    untouched_count = review["made_rows"] - len(aside)
    start = 0
    for rows in corpus.batches(config, columns=columns):
        is_fixed = pc.is_in(rows["question_id"], aside["question_id"].combine_chunks())
        rows = rows.filter(pc.invert(is_fixed)).slice(0, untouched_count - start)
        first, last = np.searchsorted(untouched_before, [start, start + len(rows)])
        order = np.insert(
            np.arange(len(rows)), untouched_before[first:last] - start, len(rows) + np.arange(last - first)
        )
        yield pa.concat_tables([rows, aside[first:last].cast(rows.schema)]).take(order)
        start += len(rows)
    yield aside[np.searchsorted(untouched_before, start) :]


def rows_by_id(corpus: Corpus, config: str, pairs: list[str]) -> dict[str, dict[str, Any]]:
    """The made rows of those `pairs` that the config has."""
    found: dict[str, dict[str, Any]] = {}
    wanted = pa.array(pairs, pa.string())
    for rows in made_rows(corpus, config) if pairs else ():
        found |= {row["question_id"]: row for row in rows.filter(pc.is_in(rows["question_id"], wanted)).to_pylist()}
    return found
