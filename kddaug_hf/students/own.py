"""A user's own `PreTrainedModel` as the student."""

import inspect
import sys
import uuid
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

import pyarrow as pa
import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from kddaug_hf.arrays import count_values
from kddaug_hf.corpus.features import FeatureStore
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.corpus.vocabularies import frequent_answers, question_words, questions_and_answers
from kddaug_hf.digests import digest
from kddaug_hf.errors import KddaugError, first_line
from kddaug_hf.models.scores import StudentOutput
from kddaug_hf.models.storage import StoredModel
from kddaug_hf.settings.training import ModelSettings, TrainSettings
from kddaug_hf.students.classifiers.defaults import hidden_size
from kddaug_hf.students.classifiers.student import ClassifierStudent
from kddaug_hf.students.classifiers.vocabularies import (
    SPECIAL_WORDS,
    QuestionReader,
    all_configs,
    new_classes,
    word_limit,
)
from kddaug_hf.training.randomness import seeded


class OwnStudent(ClassifierStudent):
    kind = "own"

    @classmethod
    def is_named(cls, settings: TrainSettings) -> bool:
        return bool(settings.student)

    @classmethod
    def source_revision(cls, settings: TrainSettings) -> str:
        return _code_revision(student_class(settings.student))

    @classmethod
    def new(cls, corpus: Corpus, rows: pa.Table, settings: TrainSettings) -> Self:
        model_class = student_class(settings.student)
        questions, answers = questions_and_answers(corpus, all_configs(settings))
        classes = frequent_answers(count_values(rows["answer"]), settings.min_answer_count)
        config = model_class.config_class(
            words=[*SPECIAL_WORDS, *question_words(questions)],
            answers=classes + new_classes(classes, answers, settings),
            feature_size=FeatureStore(corpus).size,
            hidden_size=hidden_size(settings, len(rows)),
            max_words=word_limit(rows),
        )
        with seeded(settings.seed):
            return cls(_OwnNetwork(model_class(config)))

    @classmethod
    def load(cls, stored: StoredModel, settings: ModelSettings) -> Self:
        return cls(_OwnNetwork(stored.load(student_class(settings.student))), stored)

    def save(self, folder: Path) -> None:
        self.network.model.save_pretrained(folder)

    @property
    def identity(self) -> str:
        return digest(super().identity, _code_revision(type(self.network.model)))

    def describe(self, corpus: Corpus) -> dict[str, Any]:
        name = type(self.network.model).__name__
        return {"title": name, "student": name, "objective": "updn", **super().describe(corpus)}


def _code_revision(model_class: type) -> str:
    """Changes when the class's module does. Where that has no file, it never repeats."""
    try:
        return digest(inspect.getsource(sys.modules[model_class.__module__]))
    except OSError, TypeError, KeyError:
        return uuid.uuid4().hex


def student_class(student: Any) -> Any:
    """The class itself, or the one that `package.module:Class` names. Only the user's own option is ever imported."""
    try:
        found = resolve_name(student) if isinstance(student, str) else student
    except (ImportError, AttributeError, ValueError) as error:
        raise KddaugError(
            f"--student {student} cannot be imported ({first_line(error)}). Give it as module:Class, with the module "
            "in this folder, installed, or on PYTHONPATH."
        ) from error
    if not (isinstance(found, type) and issubclass(found, PreTrainedModel)) or not getattr(found, "config_class", None):
        raise KddaugError(f"--student {student} is not a PreTrainedModel with a `config_class`.")
    return found


class _OwnNetwork(QuestionReader, nn.Module):
    """Gives `model` each row's `input_ids`, `features` and `region_mask`, and takes its logits."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model, self.config = model, model.config

    def forward(
        self, input_ids: Tensor, features: Tensor, region_mask: Tensor, image_index: Tensor, **_: Any
    ) -> StudentOutput:
        device = self.model.device
        features = features.to(device, torch.float32)[image_index]
        output = self.model(input_ids=input_ids.to(device), features=features, region_mask=region_mask.to(device))
        logits = output if isinstance(output, Tensor) else output["logits"]
        if logits.shape != (wanted := (len(input_ids), len(self.config.answers))):
            raise KddaugError(f"The student gave logits of shape {tuple(logits.shape)}, not (rows, answers): {wanted}.")
        return StudentOutput(logits=logits.float())
