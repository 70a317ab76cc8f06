"""How often the labelling is right, on human-answered rows that it was not fitted on."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.accuracy import accuracies, best_answers, percent
from kddaug_hf.arrays import list_lengths
from kddaug_hf.corpus.schema import with_columns
from kddaug_hf.corpus.targets import Prior
from kddaug_hf.digests import digest
from kddaug_hf.hardware import processes
from kddaug_hf.reviews.precision import wilson_interval
from kddaug_hf.teachers.base import Candidate, Teacher
from kddaug_hf.text.answers import ANSWER_TYPES, answer_type
from kddaug_hf.transforms import Calibrate, InitialAnswers, Label, Rules

_BANDS = (0, 0.3, 0.5, 0.7, 0.9, 1)


@dataclass(frozen=True)
class Audit:
    """Human rows as they were `labelled`, and for each the score of that label, of the prior, and of its rule.

    A rule's score is NaN where it gave no answer.
    """

    labelled: pa.Table
    scores: np.ndarray
    prior_scores: np.ndarray
    rule_scores: np.ndarray

    def calibrate(self, teachers: bool = True) -> Calibrate:
        """The transform that gives labels their audited accuracy. Without `teachers`, theirs keep their own score."""
        used = (self.labelled["label_source"].to_numpy() == "rule") | teachers
        return Calibrate(self.labelled.filter(used), self.scores[used])

    def summary(self) -> dict[str, Any]:
        """Accuracy in percent, with its 95% interval: overall, by method, and by calibrated confidence."""
        methods, has_rule = self.labelled["method"].to_numpy(), ~np.isnan(self.rule_scores)
        bands = confidence_bands(self.calibrate()(self.labelled)["confidence"].to_numpy())
        by_confidence = {band: self._group(chosen) for band, chosen in bands.items()}
        by_method = {}
        for method in sorted(set(methods)):
            rule = percent(self.rule_scores[has_rule & (methods == method)])
            by_method[method] = self._group(methods == method) | {"rule": rule}
        return self._group(np.ones(len(methods), bool)) | {"by_method": by_method, "by_confidence": by_confidence}

    def _group(self, chosen: np.ndarray) -> dict[str, Any]:
        scores = self.scores[chosen]
        group = {"rows": len(scores), "accuracy": percent(scores), "prior": percent(self.prior_scores[chosen])}
        if not len(scores):
            return group
        low, high = wilson_interval(scores.sum(), len(scores))
        return group | {"low": round(100 * low, 2), "high": round(100 * high, 2)}


def confidence_bands(confidence: np.ndarray) -> dict[str, np.ndarray]:
    """For each band that has rows, such as "0.5-0.7", a mask of them."""
    bands = np.digitize(confidence, _BANDS[1:-1])
    return {
        f"{low:.1f}-{high:.1f}": bands == band for band, (low, high) in enumerate(pairwise(_BANDS)) if band in bands
    }


def audit(
    rows: pa.Table,
    folds: Sequence[np.ndarray],
    fit: Callable[[pa.Table], Rules] | None,
    labeller: Callable[[pa.Table], Label],
) -> Audit:
    """Label each fold of the training `rows` as if they were new pairs, with rules and priors fitted on the rest."""
    labelled, scores, prior_scores, rule_scores = [], [], [], []
    for fold in folds:
        tested, rest = rows.filter(fold), rows.filter(~fold)
        pairs = as_new_pairs(tested, fit(rest)) if fit else without_answers(tested)
        labelled.append(ask_once(labeller(rest), pairs))
        pairs = pairs.filter(pc.is_in(pairs["question_id"], labelled[-1]["question_id"].combine_chunks()))
        scores.append(accuracies(labelled[-1]["answer"].to_pylist(), pairs))
        prior_scores.append(accuracies(Prior(rest).guess(pairs["question_type"]), pairs))
        by_rule = accuracies(pairs["answer"].fill_null("").to_pylist(), pairs)
        rule_scores.append(np.where(list_lengths(pairs["labels"]) > 0, by_rule, np.nan))
    return Audit(pa.concat_tables(labelled), *map(np.concatenate, (scores, prior_scores, rule_scores)))


def ask_once(label: Label, pairs: pa.Table) -> pa.Table:
    """Label the same `pairs` on every process. The first asks the teachers, and the others find the answers cached."""
    with processes().main_process_first():
        return label(pairs)


def without_answers(rows: pa.Table) -> pa.Table:
    """Human `rows` as new pairs that no rule answers."""
    nothing = [None] * len(rows)
    return with_columns(rows, answer=nothing, labels=nothing, scores=nothing, method=["other"] * len(rows))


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


class AuditedProbabilities:
    """Where `teacher` gives no probability, its accuracy on the `audited` rows with that type of answer stands in."""

    def __init__(self, teacher: Teacher, audited: pa.Table) -> None:
        self._teacher, self._audited, self.needs = teacher, audited, getattr(teacher, "needs", "")
        self.identity = digest(teacher.identity, audited["question_id"].to_pylist())

    @cached_property
    def _accuracy(self) -> dict[str, float]:
        answers = best_answers(self._teacher.answer(self._audited))
        scores = accuracies(answers, self._audited)
        kinds = np.array([answer_type(answer) if answer else "" for answer in answers], str)
        # One right and one wrong answer are added, so that a few rows give a value near a half.
        return {kind: float(scores[kinds == kind].sum() + 1) / (sum(kinds == kind) + 2) for kind in ANSWER_TYPES}

    def answer(self, pairs: pa.Table) -> list[list[Candidate]]:
        return [[self._filled(*candidate) for candidate in given] for given in self._teacher.answer(pairs)]

    def _filled(self, answer: str, probability: float) -> Candidate:
        return Candidate(answer, self._accuracy[answer_type(answer)] if math.isnan(probability) else probability)
