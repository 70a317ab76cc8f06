"""Which teachers label a run."""

import math
from typing import NamedTuple

from kddaug_hf.corpus.manifest import imported_configs
from kddaug_hf.corpus.pictures import PictureStore
from kddaug_hf.recipes.audit import audit
from kddaug_hf.recipes.teachers import Appointed, appoint, in_audit, is_pretrained, train_teacher
from kddaug_hf.settings.augmenting import AugmentSettings
from kddaug_hf.settings.names import TEACHER
from kddaug_hf.steps.training_set import TrainingSet
from kddaug_hf.transforms import Label

_FEWEST_AUDITED = 30


class TeacherPlan(NamedTuple):
    """What is known before any model has run. With neither `named` teachers nor `must_train`, the audit chooses."""

    named: list[str]
    must_train: str | None  # Why the pretrained default cannot teach this corpus, unless the user chose.
    trains: bool
    pretrained: list[str]


def teacher_plan(data: TrainingSet, settings: AugmentSettings) -> TeacherPlan:
    named = [*settings.in_domain_teacher, *settings.teacher]
    why = None if settings.names_teachers else _must_train(data)
    pretrained = list(filter(is_pretrained, named)) if settings.names_teachers or why else [TEACHER]
    return TeacherPlan(named, why, settings.train_teacher or bool(why), pretrained)


def _must_train(data: TrainingSet) -> str | None:
    if data.corpus.manifest["source"].get("layout", "vqa") == "vqa":
        return "data in the official VQA layouts never gets a teacher that was trained on VQA, unless you name one"
    if "images" not in data.corpus.configs:
        return "the corpus has no pictures for a pretrained one to look at"
    # Imported features serve every image; those of a detector would need the missing pictures too.
    pictures = PictureStore(data.corpus)
    if "features" in imported_configs(data.corpus.configs) and not all(image in pictures for image in data.images):
        return "some images have no picture for a pretrained one to look at"
    return None


def choose_teachers(data: TrainingSet, settings: AugmentSettings, plan: TeacherPlan) -> tuple[list[Appointed], str]:
    """The teachers, and a sentence that says why."""
    if settings.rules_only:
        return [], "No teacher was used: the rules label alone, as was asked."
    named = [appoint(name, data, settings, in_domain=True) for name in settings.in_domain_teacher]
    named += [appoint(name, data, settings) for name in settings.teacher]
    if settings.train_teacher:
        beside = ", beside the teachers that were named" * bool(named)
        return [*named, train_teacher(data, settings)], f"A teacher pair was trained on the data, as was asked{beside}."
    if named:
        return named, "The teachers were named."
    if plan.must_train:
        return [train_teacher(data, settings)], f"A teacher pair was trained on the data, since {plan.must_train}."

    pretrained = appoint(TEACHER, data, settings)
    name, theirs = pretrained.record["name"], _audit_alone(data, pretrained)
    if theirs["rows"] < _FEWEST_AUDITED:
        return [pretrained], f"{name} teaches: there are too few images to train a teacher, or for a sure audit."
    scored = f"{theirs['accuracy']:.1f}% on {theirs['rows']:,} audited rows"
    if theirs["accuracy"] >= min(90, theirs["prior"] + most_learnable(len(data.rows))):
        return [pretrained], (
            f"{name} teaches: it scored {scored}, against {theirs['prior']:.1f}% for a guess from the question type. "
            f"A pair trained on {len(data.rows):,} rows could not be expected to close that gap, so none was trained."
        )
    trained = train_teacher(data, settings)
    ours = _audit_alone(data, trained)["accuracy"]
    if ours > theirs["accuracy"]:
        return [trained], f"A pair trained on the data teaches: it scored {ours:.1f}%, and {name} {scored}."
    return [pretrained], f"{name} teaches: it scored {scored}, and a pair trained on the data {ours:.1f}%."


def most_learnable(rows: int) -> float:
    """A generous bound, in points, on how far a teacher trained on `rows` rows can beat the question-type prior."""
    return max(0, 25 + 20 * math.log10(rows / 1000))


def _audit_alone(data: TrainingSet, member: Appointed) -> dict[str, float]:
    return audit(data.rows, in_audit(data), None, lambda rows: Label([member.teacher], rows, use_initial_answers=False))
