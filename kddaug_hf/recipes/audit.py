"""How often the labelling path is right, on human-answered rows that it was not fitted on."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.accuracy import accuracies, percent
from kddaug_hf.arrays import list_lengths
from kddaug_hf.corpus.schema import with_columns
from kddaug_hf.corpus.targets import Prior
from kddaug_hf.transforms import InitialAnswers, Label, Rules

_BANDS = (0, 0.3, 0.5, 0.7, 0.9, 1)


def as_new_pairs(rows: pa.Table, rules: Rules) -> pa.Table:
    """Human `rows` with the method and the initial answer that they would have as new pairs.

    Those that would not be composed, or get no answer from their method's rule, have the method `other`.
    """
    records = rules.records(rows)
    methods = [rules.method_on(row["image_id"], row) for row in records]
    pairs = with_columns(rows, method=methods, nouns=[row["nouns"] for row in records])
    pairs = InitialAnswers(rules, optional=rules.methods)(pairs)
    unanswered = np.isin(methods, rules.methods) & (list_lengths(pairs["labels"]) == 0)
    return with_columns(pairs, method=np.where(unanswered, "other", np.array(methods, str)).tolist())


def audit(
    rows: pa.Table,
    held_out: pa.ChunkedArray,
    fit: Callable[[pa.Table], Rules] | None,
    labeller: Callable[[pa.Table], Label],
) -> dict[str, Any]:
    """Label the `held_out` training `rows` as if they were new pairs, with everything fitted on the rest."""
    tested, rest = rows.filter(held_out), rows.filter(pc.invert(held_out))
    nothing = [None] * len(tested)
    pairs = (
        as_new_pairs(tested, fit(rest)) if fit else with_columns(tested, answer=nothing, labels=nothing, scores=nothing)
    )
    labelled = labeller(rest)(pairs)
    pairs = pairs.filter(pc.is_in(pairs["question_id"], labelled["question_id"].combine_chunks()))

    methods, initial = pairs["method"].to_pylist(), pairs["labels"].to_pylist()
    ours = accuracies(labelled["answer"].to_pylist(), pairs)
    priors = accuracies(Prior(rest).guess(pairs["question_type"]), pairs)
    by_rule = accuracies([answers[0] if answers else "" for answers in initial], pairs)
    has_rule, method_of = np.array([bool(answers) for answers in initial], bool), np.array(methods)

    def summary(chosen: np.ndarray) -> dict[str, Any]:
        return {"rows": int(chosen.sum()), "accuracy": percent(ours[chosen]), "prior": percent(priors[chosen])}

    band = np.digitize(labelled["confidence"].to_numpy(), _BANDS[1:-1])
    return {
        **summary(np.ones(len(pairs), bool)),
        "by_method": {
            method: summary(method_of == method) | {"rule": percent(by_rule[has_rule & (method_of == method)])}
            for method in sorted(set(methods))
        },
        "by_confidence": {
            f"{low:.1f}-{high:.1f}": summary(band == i) for i, (low, high) in enumerate(pairwise(_BANDS)) if i in band
        },
    }
