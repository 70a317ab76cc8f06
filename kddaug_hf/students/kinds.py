"""The kinds of student, and how one is chosen or recognised."""

import json
from contextlib import suppress
from dataclasses import replace

from kddaug_hf.corpus.store import Corpus
from kddaug_hf.errors import KddaugError
from kddaug_hf.models.storage import StoredModel
from kddaug_hf.pipeline.perception import require_detected
from kddaug_hf.settings.training import MODELS, ModelSettings, TrainSettings
from kddaug_hf.students.base import Student
from kddaug_hf.students.engine.student import EngineStudent
from kddaug_hf.students.fitted import FittedStudent
from kddaug_hf.students.own import OwnStudent
from kddaug_hf.students.pretrained.student import PretrainedStudent
from kddaug_hf.students.updn.student import UpDnStudent
from kddaug_hf.teachers.base import Teacher
from kddaug_hf.training.seen_rows import require_unseen

KINDS: list[type[Student]] = [OwnStudent, EngineStudent, UpDnStudent, FittedStudent, PretrainedStudent]


def with_default_model(corpus: Corpus, settings: TrainSettings) -> TrainSettings:
    """`settings`, with the default `model` for `corpus` if they name no student."""
    if settings.model or settings.student or settings.init:
        return settings
    defaults = (kind.default_model(corpus, settings) for kind in KINDS)
    return replace(settings, model=next(filter(None, defaults), "updn"))


def named_kind(settings: TrainSettings) -> type[Student]:
    """The kind that --model, --student or --init names."""
    named = next((kind for kind in KINDS if kind.is_named(settings)), None)
    if settings.init:
        kind = stored_kind(StoredModel(settings.init), settings)
        if settings.model and kind is not named:
            raise KddaugError(
                f"--init {settings.init} is not a model of the kind that --model {settings.model} trains."
            )
        return kind
    if named is None:
        raise KddaugError(
            f"--model must be one of {', '.join(MODELS)}, or a pretrained model's Hub id or folder, "
            f"not {settings.model!r}."
        )
    return named


def is_student(stored: StoredModel) -> bool:
    """Whether it is one of ours, rather than a pretrained model or nothing at all."""
    return bool(stored.record) or _model_type(stored).startswith("kddaug-")


def stored_kind(stored: StoredModel, settings: ModelSettings) -> type[Student]:
    if settings.student:
        return OwnStudent
    if own_class := stored.record.get("student"):
        raise KddaugError(f"{stored.name} is a {own_class}; name its class with --student module:Class.")
    name = stored.record.get("kind") or _model_type(stored).removeprefix("kddaug-")
    for kind in KINDS:
        if kind.kind == name:
            return kind
    if name and not stored.record:
        raise KddaugError(f"{stored.name} holds a `{name}` model, which `kddaug train` did not make.")
    if name:
        raise KddaugError(f"{stored.name} holds a `{name}` model, which this version of kddaug does not know.")
    raise KddaugError(f"{stored.name} is not a model folder. `kddaug train` makes one; one on the Hub is org/name@tag.")


def _model_type(stored: StoredModel) -> str:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return str(json.loads((stored.location.folder / "config.json").read_bytes())["model_type"])
    return ""


def load_student(stored: StoredModel, settings: ModelSettings) -> Student:
    return stored_kind(stored, settings).load(stored, settings)


def open_teacher(stored: StoredModel, corpus: Corpus, settings: ModelSettings) -> Teacher:
    """A stored student, ready to label new pairs about the images of `corpus`."""
    require_unseen(stored, corpus)
    student = load_student(stored, settings)
    if student.needs == "features":
        require_detected(corpus, "features", settings)
    return student.teacher(corpus, settings)
