"""What the audit decides for each method: whether its rule knows better, and whether a teacher knows enough."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.accuracy import accuracies
from kddaug_hf.arrays import factorize, list_lengths
from kddaug_hf.corpus.targets import Prior
from kddaug_hf.pipeline.audit import as_new_pairs, ask_once
from kddaug_hf.pipeline.run import Run
from kddaug_hf.pipeline.training_set import TrainingSet
from kddaug_hf.transforms import Detections, Label, Rules

_LEAST_ACCURACY = 70
_RAREST = 0.05
_TEACHER_DOUBT, _RULE_DOUBT = 10, 5  # How many rows' worth of weight a guess has, against the rows that were scored.
_KINDS = {
    "color": "Colour questions",
    "number": "Counting questions",
    "what": "Questions for a kind of thing",
    "exist": "Questions on whether an object is there",
    "attribute": "Questions that check a colour",
    "yes/no": "Other yes/no questions",
    "other": "Other open questions",
}


def better_rules(
    run: Run, kind: type[Rules], detections: Detections, floor: float = 0
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The methods whose rule is used, and the reasons. The audit chooses them, unless the user said all or none.

    A rule must beat the teacher, and be right more often than the share `floor`.
    """
    wanted = run.settings.labels.initial_answers
    if not run.teachers or wanted is not None:
        return (() if wanted is False else kind.methods), ()
    scores = compare_rules(run.data, kind, detections, run.labeller, np.any(run.audit_folds, 0))
    if run.sees_pictures:  # Such a teacher is always asked, and `Screen` keeps the rows on which both agree.
        scores.pop("exist", None)
    methods, reasons = [], []
    for method, (rule, teacher) in scores.items():
        if rule > max(teacher, 100 * floor):
            methods.append(method)
            verdict = "The rule answers them."
        elif rule > teacher:
            verdict = "Both are too weak, so only answers that the teacher is sure of are added."
        else:
            verdict = "The rule is not used."
        reasons.append(
            f"{_KINDS[method]}: the rule is right {rule:.0f}% of the time, the teacher {teacher:.0f}%. {verdict}"
        )
    if "exist" in methods:
        methods.append("absent")
    return tuple(methods), tuple(reasons)


def teachable_methods(run: Run, rules: Rules) -> tuple[tuple[str, ...] | None, tuple[str, ...]]:
    """The methods that a pair trained by default may label, and the reasons. Other teachers label all (None)."""
    if run.settings.labels.names_teachers or run.sees_pictures:
        return (None if run.teachers else ()), ()
    methods, reasons = [], []
    for method, (teacher, prior) in compare_prior(run.data, rules, run.labeller).items():
        if can_teach(teacher, prior):
            methods.append(method)
        verdict = "it may label them" if method in methods else "it is too weak to label them"
        reasons.append(
            f"{_KINDS[method]}: the teacher is right {teacher:.0f}% of the time, "
            f"a guess from the question type {prior:.0f}%. Where no rule answers, {verdict}."
        )
    return tuple(methods), tuple(reasons)


def _weights(rows: pa.Table) -> np.ndarray:
    """New rows have other answer priors, so a row weighs more the rarer its answer is for its question type."""
    kind, answer = factorize(rows["question_type"])[0], factorize(rows["answer"])[0]
    _, cell, same = np.unique(kind * len(rows) + answer, return_inverse=True, return_counts=True)
    return 1 / np.maximum(same[cell] / np.bincount(kind)[kind], _RAREST)


def _expected(scores: np.ndarray, weights: np.ndarray, chosen: np.ndarray, guess: float, doubt: int) -> float:
    """The weighted accuracy on the `chosen` rows in percent, drawn towards `guess` where they are few."""
    seen = 100 * np.average(scores[chosen], weights=weights[chosen]) * chosen.sum() if chosen.any() else 0
    return float((seen + guess * doubt) / (chosen.sum() + doubt))


def _teacher_scores(rows: pa.Table, tested: np.ndarray, label: Label) -> np.ndarray:
    """Each `tested` row's score. A row that the teachers decline scores 0."""
    scores, asked = np.zeros(len(rows)), rows.filter(tested)
    labelled = ask_once(label, asked.drop_columns(["answer", "labels", "scores"]))
    answers = labelled["answer"].take(pc.index_in(asked["question_id"], labelled["question_id"].combine_chunks()))
    scores[tested] = accuracies(answers.fill_null("").to_pylist(), asked)
    return scores


def compare_rules(
    data: TrainingSet,
    kind: type[Rules],
    detections: Detections,
    labeller: Callable[[pa.Table], Label],
    held: np.ndarray,
) -> dict[str, tuple[float, float]]:
    """For each method that has a rule, the accuracy to expect of that rule and of the teachers alone.

    Rules are scored on each half of the images when fitted on the other, and teachers on the `held` rows.
    """
    rows = data.rows_with_nouns
    methods, by_rule, weights = np.full(len(rows), "", object), np.zeros(len(rows)), _weights(rows)
    for tested in data.halves():
        rules = kind(rows.filter(~tested), detections)
        pairs = as_new_pairs(rows.filter(tested), rules)
        method, is_yes_no = pairs["method"].to_numpy(), pairs["answer_type"].to_numpy() == "yes/no"
        # People seldom ask how many there are of what is not there, so such rows only show the detector's misses.
        method = np.where(method == "absent", np.where(is_yes_no, "exist", ""), method)
        methods[tested] = np.where(list_lengths(pairs["labels"]) > 0, method, "")
        by_rule[tested] = accuracies(pc.fill_null(pairs["answer"], "").to_pylist(), pairs)
    by_teacher = _teacher_scores(rows, held, labeller(rows if held.all() else rows.filter(~held)))
    overall = _expected(by_teacher, weights, held, 50, 1)
    return {
        method: (
            _expected(by_rule, weights, methods == method, 50, _RULE_DOUBT),
            _expected(by_teacher, weights, held & (methods == method), overall, _TEACHER_DOUBT),
        )
        for method in kind.methods
        if method != "absent" and (method in methods or method == "exist")
    }


def compare_prior(
    data: TrainingSet, rules: Rules, labeller: Callable[[pa.Table], Label]
) -> dict[str, tuple[float, float]]:
    """For each method, the accuracy to expect of the teachers and of the prior, on audited rows that could be pairs."""
    rows, held = data.rows_with_nouns, data.in_audit
    records, weights, rest = rules.records(rows), _weights(rows), rows.filter(~held)
    methods = np.array([row["method"] for row in records], str)
    tested = np.array(
        [keep and rules.fits(row["image_id"], row) for keep, row in zip(held, records, strict=True)], bool
    )
    by_teacher, by_prior = _teacher_scores(rows, tested, labeller(rest)), np.zeros(len(rows))
    by_prior[tested] = accuracies(Prior(rest).guess(rows["question_type"].filter(tested)), rows.filter(tested))
    return {
        method: (
            _expected(by_teacher, weights, tested & (methods == method), 0, _RULE_DOUBT),
            _expected(by_prior, weights, tested & (methods == method), 0, _RULE_DOUBT),
        )
        for method in sorted(set(methods.tolist()))
    }


def can_teach(accuracy: float, prior: float) -> bool:
    """Whether labels this good add knowledge: they are mostly right, and right where the prior is wrong."""
    return accuracy >= _LEAST_ACCURACY and accuracy - prior >= (100 - prior) / 2 and prior < 90
