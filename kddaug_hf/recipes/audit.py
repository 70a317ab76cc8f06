"""How often the labelling path is right, on human-answered rows that it was not fitted on."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.accuracy import accuracies, percent
from kddaug_hf.corpus.schema import with_columns
from kddaug_hf.corpus.targets import Prior
from kddaug_hf.transforms import Detections, Label, Rules
from kddaug_hf.transforms.rules import human_rows

_BANDS = (0, 0.3, 0.5, 0.7, 0.9, 1)


def audit(
    rows: pa.Table, held_out: pa.ChunkedArray, detections: Detections, labeller: Callable[[pa.Table], Label]
) -> dict[str, Any]:
    """Label the `held_out` training `rows` as if they were new pairs, with everything fitted on the rest.

    A row counts under the method that would have composed it, or else under `other`, where teachers answer alone.
    """
    tested, rest = rows.filter(held_out), rows.filter(pc.invert(held_out))
    rules = Rules(rest, detections)
    methods, initial = [], []
    for row in human_rows(tested):
        reasonable = row["nouns"] and all(noun in detections[row["image_id"]] for noun in row["nouns"])
        trusted = reasonable and not rules.fails(row["key"])
        answers = rules.answers(row["image_id"], row["method"], row["nouns"], row["key"]) if trusted else []
        methods.append(row["method"] if answers or (reasonable and row["method"] == "yes/no") else "other")
        initial.append(answers)
    labelled = labeller(rest)(
        with_columns(tested, labels=initial, scores=[[1.0] * len(answers) for answers in initial])
    )

    ours = accuracies(labelled["answer"].to_pylist(), tested)
    priors = accuracies(Prior(rest).guess(tested["question_type"]), tested)
    by_rule = accuracies([answers[0] if answers else "" for answers in initial], tested)
    has_rule, method_of = np.array([bool(answers) for answers in initial], bool), np.array(methods)

    def summary(chosen: np.ndarray) -> dict[str, Any]:
        return {"rows": int(chosen.sum()), "accuracy": percent(ours[chosen]), "prior": percent(priors[chosen])}

    band = np.digitize(labelled["confidence"].to_numpy(), _BANDS[1:-1])
    return {
        **summary(np.ones(len(tested), bool)),
        "by_method": {
            method: summary(method_of == method) | {"rule": percent(by_rule[has_rule & (method_of == method)])}
            for method in sorted(set(methods))
        },
        "by_confidence": {
            f"{low:.1f}-{high:.1f}": summary(band == i) for i, (low, high) in enumerate(pairwise(_BANDS)) if i in band
        },
    }
