"""What a kind of student provides. To add one, subclass `Student` and list it in `kinds.py`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar, Self

import pyarrow as pa
from PIL import Image
from torch import nn
from torch.optim import Adam, Optimizer

from kddaug_hf.corpus.store import Corpus
from kddaug_hf.errors import KddaugError
from kddaug_hf.models.storage import StoredModel
from kddaug_hf.settings.training import ModelSettings, TrainSettings
from kddaug_hf.teachers.base import Candidate, Teacher
from kddaug_hf.training.examples import Examples
from kddaug_hf.training.phase import Phase


class Student(ABC):
    """A network, and all that is particular to training and using one of its kind."""

    kind: ClassVar[str]  # Stored with each model, and the name of its card's template.
    needs: ClassVar[str]  # The config that it looks at: "images", "features" or "grid".
    columns: ClassVar[list[str] | None] = None  # The columns of the rows that it trains on, if not all.
    is_pretrained: ClassVar[bool] = False  # Whether the model that --model names can answer before any training.
    network: nn.Module  # Its parameters that require gradients are trained, and only they go into checkpoints.

    # Choosing a kind.

    @classmethod
    @abstractmethod
    def is_named(cls, settings: TrainSettings) -> bool:
        """Whether the settings ask for this kind. Kinds are asked in the order of their list."""

    @classmethod
    def default_model(cls, corpus: Corpus, settings: TrainSettings) -> str | None:
        """The value of --model, if this kind is the default for `corpus`."""
        return None

    @classmethod
    def default_schedule(cls, corpus: Corpus, settings: TrainSettings) -> str:
        """How it learns the rows of `settings.augmented`, unless --schedule is given."""
        return corpus.configs[str(settings.augmented)]["schedule"]

    @classmethod
    def prepare(cls, corpus: Corpus, settings: TrainSettings) -> None:
        """Refuse settings that this kind cannot follow, and give the corpus the config that it `needs`."""
        corpus.require(cls.needs)

    @classmethod
    def source_revision(cls, settings: TrainSettings) -> str:
        """Changes when what a new student starts from does, such as pretrained weights or word vectors."""
        return ""

    # Making and storing one.

    @classmethod
    @abstractmethod
    def new(cls, corpus: Corpus, rows: pa.Table, settings: TrainSettings) -> Self:
        """A student that is about to learn `rows`. It draws random weights under `seeded(settings.seed)`."""

    @classmethod
    @abstractmethod
    def load(cls, stored: StoredModel, settings: ModelSettings) -> Self:
        """What `save` wrote to `stored.folder`, ready to answer or to be trained further."""

    @abstractmethod
    def save(self, folder: Path) -> None: ...

    @property
    @abstractmethod
    def identity(self) -> str:
        """Changes whenever the student's answers could, so also with every step of training."""

    def describe(self, corpus: Corpus) -> dict[str, Any]:
        """Its part of `training.json`: a `title`, any `card_metadata`, and what `load` and its card's template read."""
        return {"title": self.kind}

    # Training it.

    @abstractmethod
    def first_phase(self, settings: TrainSettings, rows: int) -> Phase:
        """The defaults for a new student on this many rows. Options that the user gave replace them afterwards."""

    def second_phase(self, settings: TrainSettings, original_rows: int, rows: int) -> Phase | None:
        """The defaults for going on with `rows` rows, by `settings.schedule`. None means those of a first phase."""
        return None

    def for_new_rows(self, corpus: Corpus, configs: list[str], settings: TrainSettings) -> Self:
        """The student that goes on with the rows of `configs`, if that takes another vocabulary or loss."""
        return self

    def optimizer(self, learning_rate: float) -> Optimizer:
        """Its groups may have different rates; the loop scales them all alike."""
        trained = [weights for weights in self.network.parameters() if weights.requires_grad]
        return Adam(trained, learning_rate, fused=True)

    @abstractmethod
    def examples(self, corpus: Corpus, tables: Iterable[pa.Table], settings: TrainSettings) -> Examples:
        """The rows of `tables`, ready for the training loop."""

    # Asking it.

    @abstractmethod
    def teacher(self, corpus: Corpus, settings: ModelSettings) -> Teacher:
        """The student as it is now, answering questions about the images of `corpus`. This is also how it is scored."""

    def with_bias_branch(self) -> Self | None:
        """The same student, answering with the language prior that it learnt to set aside. None if it has none."""
        return None

    def predict(self, picture: Image.Image, question: str, settings: ModelSettings) -> list[Candidate]:
        """Its best answers to a question about a picture that is in no corpus."""
        raise KddaugError(f"A model of the kind `{self.kind}` cannot answer a question about a new picture.")
