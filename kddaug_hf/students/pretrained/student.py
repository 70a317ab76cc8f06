"""A pretrained network with a LoRA adapter."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, ClassVar, Self

import pyarrow as pa
import torch
from PIL import Image

from kddaug_hf.corpus.pictures import PictureStore
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.digests import digest
from kddaug_hf.errors import KddaugError
from kddaug_hf.models import blip, prompts
from kddaug_hf.models.answering import OnePicture
from kddaug_hf.models.chat.processing import template_options
from kddaug_hf.models.networks import load_network
from kddaug_hf.models.pretrained import current_revision
from kddaug_hf.models.storage import StoredModel
from kddaug_hf.settings.names import TEACHER, is_hub_id
from kddaug_hf.settings.training import MODELS, ModelSettings, TrainSettings
from kddaug_hf.students.base import Student
from kddaug_hf.students.pretrained.adapter import load_adapter, new_adapter, save_adapter
from kddaug_hf.students.pretrained.base_model import describe_base, find_base
from kddaug_hf.students.pretrained.examples import COLUMNS, PictureExamples
from kddaug_hf.students.pretrained.phases import augmented_tuning_phase, tuning_phase
from kddaug_hf.students.pretrained.teacher import NetworkTeacher
from kddaug_hf.teachers.base import Candidate
from kddaug_hf.training.checkpoint import weights_digest
from kddaug_hf.training.phase import Phase


class PretrainedStudent(Student):
    """BLIP or a chat model. Only its adapter is trained and saved; without one it is the untuned model."""

    kind = "pretrained"
    needs = "images"
    columns: ClassVar[list[str]] = COLUMNS
    is_pretrained = True

    def __init__(self, name: str, precision: str | None, picture_size: int | None) -> None:
        self.answerer = load_network(name, precision, picture_size)
        self.network = self.answerer.module
        self._base = describe_base(name)
        self._picture_size = picture_size
        self._adapted: Any = None

    @classmethod
    def is_named(cls, settings: TrainSettings) -> bool:
        return settings.model is not None and (is_hub_id(settings.model) or Path(settings.model).is_dir())

    @classmethod
    def default_model(cls, corpus: Corpus, settings: TrainSettings) -> str | None:
        if settings.hidden_size or settings.word_vectors or settings.min_answer_count or settings.detector:
            return None  # These describe a model that is trained from scratch.
        # Features that a detector made from the pictures name their `model`; imported ones do not.
        has_imported_features = "features" in corpus.configs and "model" not in corpus.configs["features"]
        if "images" in corpus.configs and "scenes" not in corpus.configs and not has_imported_features:
            return TEACHER
        return None

    @classmethod
    def prepare(cls, corpus: Corpus, settings: TrainSettings) -> None:
        if "images" not in corpus.configs:
            raise KddaugError(
                f"A pretrained model looks at pictures, and {corpus.name} has none. Import them with --images, "
                f"or choose a --model among {', '.join(MODELS)}."
            )
        if settings.model and not settings.init and StoredModel(settings.model).record:
            raise KddaugError(f"{settings.model} is tuned already. Go on from it with --init and --augmented.")

    @classmethod
    def source_revision(cls, settings: TrainSettings) -> str:
        return current_revision(settings.model) if settings.model else ""

    @classmethod
    def new(cls, corpus: Corpus, rows: pa.Table, settings: TrainSettings) -> Self:
        student = cls(str(settings.model), settings.precision, settings.picture_size)
        student._adapted = new_adapter(student.answerer, settings.lora_rank, settings.seed)
        return student

    @classmethod
    def load(cls, stored: StoredModel, settings: ModelSettings) -> Self:
        base = stored.record["base"]
        place = find_base(base, settings.base_model, str(stored.name))
        student = cls(place, settings.precision, settings.picture_size or stored.record["picture_size"])
        student._adapted = load_adapter(student.answerer, stored.folder, str(stored.name))
        return student

    def save(self, folder: Path) -> None:
        save_adapter(self._adapted, folder, self._base)

    @property
    def identity(self) -> str:
        if self._adapted is None:
            return self.answerer.identity
        return digest(self.answerer.identity, weights_digest(self._trained_weights()))

    def describe(self, corpus: Corpus) -> dict[str, Any]:
        is_chat = self.answerer.kind == "chat"
        metadata = {"library_name": "peft"}
        if is_chat:
            metadata["pipeline_tag"] = "image-text-to-text"
        if "folder" not in self._base:
            metadata["base_model"] = self._base["name"]
        return {
            "title": f"{self._base['name'].rpartition('/')[2]} with LoRA",
            "card_metadata": metadata,
            "base": self._base,
            "picture_size": self._picture_size,
            "lora": {
                "rank": self._adapted.peft_config["default"].r,
                "parameters": sum(weights.numel() for weights in self._trained_weights().values()),
            },
            "asking": {
                "network": self.answerer.kind,
                "processor_options": self.answerer.processor_options,
                "template_options": template_options(self.answerer.processor),
                "reply_opening": getattr(self.answerer, "reply_opening", ""),
                "longest_answer": prompts.LONGEST_REPLY if is_chat else blip.LONGEST_ANSWER,
                "request": prompts.SHORT_ANSWER_REQUEST,
                "choice_request": prompts.CHOICE_REQUEST,
            },
        }

    def first_phase(self, settings: TrainSettings, rows: int) -> Phase:
        return tuning_phase(self.answerer.defaults)

    def second_phase(self, settings: TrainSettings, original_rows: int, rows: int) -> Phase:
        new_rows = rows - original_rows if settings.schedule == "mixed" else rows
        return augmented_tuning_phase(self.answerer.defaults, original_rows, new_rows)

    def optimizer(self, learning_rate: float) -> torch.optim.Optimizer:
        return torch.optim.Adam(self._trained_weights().values(), learning_rate, fused=True)

    def examples(self, corpus: Corpus, tables: Iterable[pa.Table], settings: TrainSettings) -> PictureExamples:
        return PictureExamples(self.answerer, PictureStore(corpus), tables)

    def teacher(self, corpus: Corpus, settings: ModelSettings) -> NetworkTeacher:
        return NetworkTeacher(self.answerer, PictureStore(corpus), self.identity)

    def predict(self, picture: Image.Image, question: str, settings: ModelSettings) -> list[Candidate]:
        pair = pa.table({"image_id": [OnePicture.image], "question": [question]})
        return self.answerer.answer(OnePicture(picture), pair)[0]

    def without_adapter(self) -> AbstractContextManager[None]:
        """While this is entered, the network computes what it did before any tuning."""
        return nullcontext() if self._adapted is None else self._adapted.disable_adapter()

    def _trained_weights(self) -> dict[str, torch.Tensor]:
        return {name: weights for name, weights in self.network.named_parameters() if weights.requires_grad}
