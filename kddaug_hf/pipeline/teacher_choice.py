"""Loading the teachers that a plan names, and choosing between the default ones."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from kddaug_hf.corpus.pictures import PictureStore
from kddaug_hf.digests import digest
from kddaug_hf.pipeline.audit import AuditedProbabilities, audit
from kddaug_hf.pipeline.plan import Plan, PlannedTeacher, plan_teacher
from kddaug_hf.pipeline.trained_teachers import fit_pretrained, train_pair
from kddaug_hf.pipeline.training_set import TrainingSet
from kddaug_hf.settings.augmenting import AugmentSettings
from kddaug_hf.teachers.base import Classifier, Teacher
from kddaug_hf.teachers.fitting import held_out_answers
from kddaug_hf.teachers.kinds import kind_of, load_teacher
from kddaug_hf.teachers.recorded import RecordedAnswers
from kddaug_hf.transforms import Label

_FEWEST_AUDITED = 30
_CLEAR_LEAD = 5  # Points over the tuned model alone, which has seen fewer pictures than a student will.
_MOST_AUDITED, _PREVIEW_AUDITED = 3000, 100


@dataclass(frozen=True)
class ChosenTeacher:
    """A `teacher` with its place in a run, and its `record` for the manifest. `audited` answers in the audit."""

    teacher: Teacher | Classifier
    audited: Teacher | Classifier
    record: dict[str, Any]
    sees_pictures: bool
    in_domain: bool
    is_untuned: bool
    may_have_seen_audit: bool
    learnt_audit: bool
    beats_student: bool | None = None  # Known only for a fitted teacher with enough audited rows.


def audit_folds(
    teachers: Sequence[PlannedTeacher | ChosenTeacher], data: TrainingSet, settings: AugmentSettings
) -> list[np.ndarray]:
    """Masks of the training rows that audit `teachers`: all if none was fitted, else those of the held-out images."""
    if not all(teacher.is_untuned for teacher in teachers):
        return [data.in_audit]
    wanted = max(settings.max_rows, _PREVIEW_AUDITED) if settings.max_rows else _MOST_AUDITED
    return data.halves(min(wanted, _MOST_AUDITED)) or [data.in_audit]


def load_planned(planned: PlannedTeacher, data: TrainingSet, settings: AugmentSettings) -> ChosenTeacher:
    if planned.needs == "images":
        PictureStore(data.corpus).require(data.images)
    loaded = load_teacher(planned.name, data.corpus, settings.models)
    teacher, role = loaded.teacher, "in-domain teacher" if planned.in_domain else "teacher"
    if not isinstance(teacher, Classifier):
        teacher = AuditedProbabilities(teacher, data.rows.filter(np.any(audit_folds([planned], data, settings), 0)))
    elif teacher.has_bias_branch:
        role = "teacher pair"
    kind = kind_of(planned.name)
    if kind.is_pretrained:
        role = f"pretrained {role}"
    is_unseen = loaded.unseen == digest(data.audit_images)
    return ChosenTeacher(
        teacher=teacher,
        audited=loaded.held_out if is_unseen and loaded.held_out else teacher,
        record={"role": role, **loaded.record},
        sees_pictures=planned.needs == "images",
        in_domain=planned.in_domain,
        is_untuned=planned.is_untuned,
        may_have_seen_audit=not is_unseen,
        learnt_audit=kind.is_saved_model and not is_unseen,
    )


def choose_teachers(
    planned: list[ChosenTeacher], plan: Plan, data: TrainingSet, settings: AugmentSettings
) -> tuple[list[ChosenTeacher], str]:
    """The `planned` teachers and a trained pair, or the better of the two, with a sentence that says why."""
    if plan.fitted_model:
        return _fitted(plan.fitted_model, data, settings)
    if plan.trains_pair:
        return [*planned, _trained_pair(data, settings)], plan.teacher_reason
    if not plan.audit_chooses:
        return planned, plan.teacher_reason

    name, theirs = planned[0].record["name"], _audit_alone(data, planned[0])
    if theirs["rows"] < _FEWEST_AUDITED:
        return planned, f"{name} teaches: there are too few images to train a teacher, or for a sure audit."
    scored = f"{theirs['accuracy']:.1f}% on {theirs['rows']:,} audited rows"
    if theirs["accuracy"] >= min(90, theirs["prior"] + most_learnable(len(data.rows))):
        return planned, (
            f"{name} teaches: it scored {scored}, against {theirs['prior']:.1f}% for a guess from the question type. "
            f"A pair trained on {len(data.rows):,} rows could not be expected to close that gap, so none was trained."
        )
    trained = _trained_pair(data, settings)
    ours = _audit_alone(data, trained)["accuracy"]
    if ours > theirs["accuracy"]:
        return [trained], f"A pair trained on the data teaches: it scored {ours:.1f}%, and {name} {scored}."
    return planned, f"{name} teaches: it scored {scored}, and a pair trained on the data {ours:.1f}%."


def most_learnable(rows: int) -> float:
    """A generous bound, in points, on how far a teacher trained on `rows` rows can beat the question-type prior."""
    return max(0, 25 + 20 * math.log10(rows / 1000))


def _fitted(model: str, data: TrainingSet, settings: AugmentSettings) -> tuple[list[ChosenTeacher], str]:
    """The fitted teacher, and how it compares with its tuned model alone, which is much like the default student."""
    folder = fit_pretrained(model, data, settings)
    chosen = load_planned(plan_teacher(str(folder.resolve())), data, settings)
    answers = held_out_answers(folder)
    tuned = RecordedAnswers("tuned", answers.question_ids, answers.tuned)
    ours, alone = _audit_alone(data, chosen), _audit_alone(data, replace(chosen, audited=tuned))
    reason = f"The teacher is {model}, tuned on your rows and mixed with the answers to similar labelled pairs."
    if min(ours["rows"], alone["rows"]) < _FEWEST_AUDITED:
        return [chosen], f"{reason} There are too few rows to tell how good it is."
    reason += (
        f" On {ours['rows']:,} held-out rows it is right {ours['accuracy']:.0f}% of the time ({ours['low']:.0f}% to "
        f"{ours['high']:.0f}%), and the tuned model alone {alone['accuracy']:.0f}%."
    )
    beats_student = ours["accuracy"] >= alone["accuracy"] + _CLEAR_LEAD
    if not beats_student:
        reason += " So no teacher clearly beats the student, and training on new rows may make it worse."
    return [replace(chosen, beats_student=beats_student)], reason


def _trained_pair(data: TrainingSet, settings: AugmentSettings) -> ChosenTeacher:
    folder = train_pair(data, settings)
    return load_planned(plan_teacher(str(folder.resolve())), data, settings)


def _audit_alone(data: TrainingSet, chosen: ChosenTeacher) -> dict[str, float]:
    return audit(data.rows, [data.in_audit], None, partial(Label, [chosen.audited])).summary()
