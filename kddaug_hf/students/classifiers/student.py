"""A student that reads stored features and picks one of a list of answers."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar, Self

import pyarrow as pa
import torch
from PIL import Image

from kddaug_hf.corpus.features import FeatureStore
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.errors import KddaugError
from kddaug_hf.hardware import compute_dtype
from kddaug_hf.models.detector import recorded_detector
from kddaug_hf.models.storage import StoredModel
from kddaug_hf.pipeline.perception import add_regions, require_detected
from kddaug_hf.settings.training import ModelSettings, TrainSettings
from kddaug_hf.students.base import Student
from kddaug_hf.students.classifiers import defaults
from kddaug_hf.students.classifiers.examples import COLUMNS, FeatureExamples
from kddaug_hf.students.classifiers.teacher import ClassifierTeacher, best_candidates, network_digest
from kddaug_hf.students.updn.objectives import plain
from kddaug_hf.teachers.base import Candidate
from kddaug_hf.training.phase import Phase


class ClassifierStudent(Student):
    """Its `network` has a `config`, `texts` and `tokenize`. Unless a kind differs, it trains as a plain UpDn does."""

    needs = "features"
    columns: ClassVar[list[str]] = [*COLUMNS, "question"]
    network: Any

    def __init__(self, network: Any, stored: StoredModel | None = None) -> None:
        self.network = network
        self.name = stored.name if stored else "The model"
        self.detector = stored.record.get("detector") if stored else None  # The model that made its features.

    @classmethod
    def prepare(cls, corpus: Corpus, settings: TrainSettings) -> None:
        require_detected(corpus, "features", settings)

    @classmethod
    def load(cls, stored: StoredModel, settings: ModelSettings) -> Self:
        return cls(stored.load(), stored)

    def save(self, folder: Path) -> None:
        self.network.save_pretrained(folder)

    @property
    def identity(self) -> str:
        return network_digest(self.network)

    def describe(self, corpus: Corpus) -> dict[str, Any]:
        made, config = corpus.configs[self.needs], self.network.config
        return {
            "detector": made["model"] | {"nouns": made.get("vocabulary")} if "model" in made else None,
            "sizes": {
                "feature_size": config.feature_size,
                "hidden_size": config.hidden_size,
                "answers": len(config.answers),
                "parameters": sum(weights.numel() for weights in self.network.parameters()),
                "bias_branch": self.with_bias_branch() is not None,
            },
        }

    def first_phase(self, settings: TrainSettings, rows: int) -> Phase:
        return defaults.first_phase(settings, rows)

    def second_phase(self, settings: TrainSettings, original_rows: int, rows: int) -> Phase | None:
        return defaults.second_phase(settings, original_rows, rows)

    def optimizer(self, learning_rate: float) -> torch.optim.Optimizer:
        return torch.optim.Adamax(self.network.parameters(), learning_rate)

    def examples(self, corpus: Corpus, tables: Iterable[pa.Table], settings: TrainSettings) -> FeatureExamples:
        return FeatureExamples(tables, self.network, self.features(corpus), plain, compute_dtype(settings.precision))

    def teacher(self, corpus: Corpus, settings: ModelSettings) -> ClassifierTeacher:
        self.detect_if_needed(corpus, settings)
        return ClassifierTeacher(self.network, self.features(corpus), settings.precision)

    def features(self, corpus: Corpus) -> FeatureStore:
        """The corpus's features, unless they are of another size or from another model than in training."""
        features, made_by = FeatureStore(corpus, self.needs), corpus.configs[self.needs].get("model")
        if self.detector and made_by and self.detector["revision"] != made_by["revision"]:
            raise KddaugError(
                f"{self.name} was trained on what {self.detector['name']} sees, not on this corpus's {made_by['name']}."
            )
        if (size := self.network.config.feature_size) != features.size:
            raise KddaugError(f"{self.name} was trained on regions of {size} values; this corpus has {features.size}.")
        return features

    def detect_if_needed(self, corpus: Corpus, settings: ModelSettings) -> None:
        """Make features as in training, if the corpus has none, or only those of a model with other nouns."""
        if self.detector and "images" in corpus.configs:
            record = corpus.configs.get("features")
            if not record or (record.get("borrowed") and record["vocabulary"] != self.detector["nouns"]):
                detector = recorded_detector(self.detector, settings.detector, settings.precision)
                add_regions(corpus, detector, ["features"])

    @torch.no_grad()
    def predict(self, picture: Image.Image, question: str, settings: ModelSettings) -> list[Candidate]:
        if not self.detector:
            raise KddaugError(
                f"{self.name} was trained on imported features, which cannot be made here for a new picture. "
                "Train it on a corpus of pictures alone."
            )
        features = recorded_detector(self.detector, settings.detector, settings.precision)(picture).features
        stored_features = features.half().float()[None]  # Rounded as they were in training.
        real = torch.ones(1, len(features), dtype=torch.bool)
        output = self.network.eval()(self.network.tokenize([question]), stored_features, real, torch.tensor([0]))
        return best_candidates(output.logits, output.logits.sigmoid(), self.network.config.answers)[0]
