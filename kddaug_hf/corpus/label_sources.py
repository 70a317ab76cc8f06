"""Saying who answered a row, where its source does not."""

import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.corpus.schema import with_columns


def with_label_source(rows: pa.Table) -> pa.Table:
    """A source's `rows`, with `label_source` wherever there is an answer.

    Only this package's exports have a `method` other than `human`. Among those rows, a program marks a template's.
    """
    is_human = pc.equal(rows["method"].fill_null("human"), "human")
    inferred = pc.if_else(is_human, "human", pc.if_else(rows["program"].is_valid(), "rule", "teacher"))
    inferred = pc.if_else(rows["answer"].is_valid(), inferred, None)
    return with_columns(rows, label_source=pc.coalesce(rows["label_source"], inferred))
