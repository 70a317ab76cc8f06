"""Who answered a row."""

import numpy as np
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


def truth_mask(rows: pa.Table) -> np.ndarray:
    """Whether each row's answer may judge a model's.

    An imported export has rows that a rule or a teacher answered. Those count only if no row has a person's answer.
    """
    by_model = pc.is_in(rows["label_source"], pa.array(["rule", "teacher"])).to_numpy()
    return by_model if by_model.all() else ~by_model
