"""How often the labelling path is right, on human-answered rows that it was not fitted on."""

import math
from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.accuracy import accuracies, percent
from kddaug_hf.arrays import list_lengths
from kddaug_hf.corpus.schema import with_columns
from kddaug_hf.corpus.targets import Prior
from kddaug_hf.digests import digest
from kddaug_hf.hardware import processes
from kddaug_hf.teachers.base import Candidate, Teacher
from kddaug_hf.text.answers import ANSWER_TYPES, answer_type
from kddaug_hf.transforms import InitialAnswers, Label, Rules

_BANDS = (0, 0.3, 0.5, 0.7, 0.9, 1)


def ask_once(label: Label, pairs: pa.Table) -> pa.Table:
    """Label the same `pairs` on every process. The first asks the teachers, and the others find the answers cached."""
    with processes().main_process_first():
        return label(pairs)


class AuditedProbabilities:
    """Where `teacher` gives no probability, its accuracy on the `audited` rows with that type of answer stands in."""

    def __init__(self, teacher: Teacher, audited: pa.Table) -> None:
        self._teacher, self._audited, self.needs = teacher, audited, getattr(teacher, "needs", "")
        self.identity = digest(teacher.identity, audited["question_id"].to_pylist())

    @cached_property
    def _accuracy(self) -> dict[str, float]:
        answers = [given[0][0] if given else "" for given in self._teacher.answer(self._audited)]
        scores = accuracies(answers, self._audited)
        kinds = np.array([answer_type(answer) if answer else "" for answer in answers], str)
        # One right and one wrong answer are added, so that a few rows give a value near a half.
        return {kind: float(scores[kinds == kind].sum() + 1) / (sum(kinds == kind) + 2) for kind in ANSWER_TYPES}

    def answer(self, pairs: pa.Table) -> list[list[Candidate]]:
        return [[self._filled(*candidate) for candidate in given] for given in self._teacher.answer(pairs)]

    def _filled(self, answer: str, probability: float) -> Candidate:
        return Candidate(answer, self._accuracy[answer_type(answer)] if math.isnan(probability) else probability)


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
    labelled = ask_once(labeller(rest), pairs)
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
