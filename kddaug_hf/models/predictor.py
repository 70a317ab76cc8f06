"""Running a trained model over many pairs."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from kddaug_hf.arrays import factorize
from kddaug_hf.corpus.features import FeatureStore
from kddaug_hf.corpus.targets import type_ids
from kddaug_hf.digests import digest
from kddaug_hf.hardware import compute_dtype, keep_freed_memory, processes
from kddaug_hf.models.storage import Student, model_digest, model_texts
from kddaug_hf.models.updn import UpDn
from kddaug_hf.progress import bar

BATCH = 2048
_MOST_IMAGES = 256


class StudentPredictor:
    """Any student and the features that it looks at, with one full pass for each pair."""

    batch_size, has_bias_branch = 256, False

    def __init__(self, model: Any, features: FeatureStore, precision: str | None = None) -> None:
        self.dtype, self.model, self.features = compute_dtype(precision), model.eval().to(processes().device), features
        self.answers: list[str] = model.config.answers

    def remember(self, questions: Iterable[str]) -> None:
        """Do now whatever depends on these questions alone."""

    @torch.no_grad()
    def logits(self, pairs: pa.Table) -> Tensor:
        """(1, pairs, answers)."""
        (image_index, images), device = factorize(pairs["image_id"]), processes().device
        features, real = self.features.gather(self.features.positions(images))
        ids = self.model.tokenize(model_texts(self.model, pairs).to_pylist())
        with torch.autocast(device.type, self.dtype, enabled=self.dtype != torch.float32):
            return self.model(
                ids, features.to(device, self.dtype), real[image_index], torch.from_numpy(image_index)
            ).logits[None]

    def predict(self, rows: pa.Table, in_domain: bool = False) -> list[str]:
        """The best answer for each row."""
        self.remember(rows["question"].unique().to_pylist())
        order = np.argsort(factorize(rows["image_id"])[0], kind="stable")
        by_image, best = (
            rows.select(list({"image_id", "question_type", self.model.reads})).take(order),
            np.empty_like(order),
        )
        for start in bar("Answering", range(0, len(rows), self.batch_size)):
            logits = self.logits(by_image.slice(start, self.batch_size))[0 if in_domain else -1]
            best[order[start : start + self.batch_size]] = logits.argmax(1).cpu().numpy()
        return [self.answers[i] for i in best]


class Predictor(StudentPredictor):
    """UpDn, frozen, which can also teach. Each distinct question is encoded once, and each image once a batch."""

    batch_size = BATCH

    def __init__(self, model: UpDn, features: FeatureStore, precision: str | None = None) -> None:
        super().__init__(model.frozen(compute_dtype(precision)), features, precision)
        keep_freed_memory()
        self.has_bias_branch = model.bias_branch is not None
        self.identity = digest(model_digest(model), features.digest, self.dtype)
        self._row: dict[str, int] = {}
        self._encoded = torch.empty(0, 2 * model.config.hidden_size, dtype=self.dtype, device=self.model.device)

    @torch.no_grad()
    def remember(self, questions: Iterable[str]) -> None:
        """Encode the new ones among `questions`, sorted so that a batch shares many prefixes."""
        new, first = sorted(set(questions) - self._row.keys()), len(self._row)
        if first + len(new) > len(self._encoded):
            room = self._encoded.new_empty(max(first + len(new), 2 * first), self._encoded.shape[1])
            room[:first] = self._encoded[:first]
            self._encoded = room
        for start in range(0, len(new), BATCH):
            encoded = self.model.encode_questions(self.model.tokenize(new[start : start + BATCH]))
            self._encoded[first + start : first + start + len(encoded)] = encoded
        self._row.update((question, first + i) for i, question in enumerate(new))

    @torch.no_grad()
    def logits(self, pairs: pa.Table) -> Tensor:
        """(1, pairs, answers); with a bias branch (2, pairs, answers), the in-domain logits first."""
        image_index, images = factorize(pairs["image_id"])
        if len(images) > _MOST_IMAGES:
            half = len(pairs) // 2
            return torch.cat([self.logits(pairs.slice(0, half)), self.logits(pairs.slice(half))], 1)
        question_index, questions = factorize(pairs["question"])
        self.remember(questions)
        rows = np.array([self._row[question] for question in questions])[question_index]
        features, real = self.features.gather(self.features.positions(images))
        known_types = self.model.config.question_types
        output = self.model.answer(
            self._encoded.index_select(0, torch.from_numpy(rows).to(self._encoded.device)),
            features,
            real[image_index],
            torch.from_numpy(image_index),
            torch.from_numpy(type_ids(known_types, pairs["question_type"])) if self.has_bias_branch else None,
        )
        if output.bias_logits is None:
            return output.logits[None]
        return torch.stack([output.logits + output.bias_logits, output.logits])

    def opinion(self, pairs: pa.Table) -> tuple[list[str], Tensor]:
        return self.answers, self.logits(pairs)


def predictor_for(model: Student, features: FeatureStore, precision: str | None = None) -> StudentPredictor:
    if isinstance(model, UpDn):
        return Predictor(model, features, precision)
    return StudentPredictor(model, features, precision)
