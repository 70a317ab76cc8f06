"""Running a trained UpDn over many pairs."""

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
from kddaug_hf.hardware import compute_dtype
from kddaug_hf.models.fast_products import fast_products
from kddaug_hf.students.classifiers.teacher import ClassifierTeacher, best_candidates
from kddaug_hf.students.updn.network import UpDn
from kddaug_hf.students.updn.sparse_inputs import SparseInputLinear
from kddaug_hf.teachers.base import Candidate

BATCH = 2048
_MOST_IMAGES = 256
_LEAST_SPARSE_WEIGHTS = 500_000  # In a smaller layer, finding the zeros costs as much as skipping them saves.


class Predictor(ClassifierTeacher):
    """UpDn, frozen, as a teacher. Each distinct question is encoded once, and each image once a batch.

    With `in_domain`, `answer` uses the bias branch. `opinion` always gives the logits with it and without.
    """

    batch_size = BATCH

    def __init__(
        self, model: UpDn, features: FeatureStore, precision: str | None = None, in_domain: bool = False
    ) -> None:
        super().__init__(model.frozen(compute_dtype(precision)), features, precision)
        self.has_bias_branch, self.in_domain = model.bias_branch is not None, in_domain
        self.identity = digest(self.identity, in_domain)
        if self.network.device.type == "cpu" and self.dtype == torch.float32:
            _skip_zeros(self.network)
        self._row: dict[str, int] = {}
        self._encoded = torch.empty(0, 2 * model.config.hidden_size, dtype=self.dtype, device=self.network.device)

    @torch.no_grad()
    def remember(self, questions: Iterable[str]) -> None:
        """Encode the new ones among `questions`, sorted so that a batch shares many prefixes."""
        new, first = sorted(set(questions) - self._row.keys()), len(self._row)
        if first + len(new) > len(self._encoded):
            room = self._encoded.new_empty(max(first + len(new), 2 * first), self._encoded.shape[1])
            room[:first] = self._encoded[:first]
            self._encoded = room
        for start in range(0, len(new), BATCH):
            ids = self.network.tokenize(new[start : start + BATCH])
            with fast_products(self._encoded.device, self.dtype):
                encoded = self.network.encode_questions(ids)
            self._encoded[first + start : first + start + len(encoded)] = encoded
        self._row.update((question, first + i) for i, question in enumerate(new))

    @torch.no_grad()
    def logits(self, pairs: pa.Table) -> Tensor:
        """(1, pairs, answers); with a bias branch (2, pairs, answers), the in-domain logits first."""
        image_index, images = factorize(pairs["image_id"])
        if len(images) > _MOST_IMAGES:
            half = len(pairs) // 2
            return torch.cat([self.logits(pairs.slice(0, half)), self.logits(pairs.slice(half))], 1)
        self.remember(pairs["question"].unique().to_pylist())
        # An image with more pairs than regions is cheaper to project before pooling, and any other after it.
        regions = self.features.region_counts(self.features.positions(images))
        is_busy = (np.bincount(image_index) > regions)[image_index]
        views = 2 if self.has_bias_branch else 1
        logits = torch.empty(views, len(pairs), len(self.answers), device=self._encoded.device)
        for part in (is_busy, ~is_busy):
            if part.any():
                output = self._answer(pairs.filter(part))
                rows = torch.from_numpy(np.flatnonzero(part)).to(logits.device)
                logits[-1].index_copy_(0, rows, output.logits)
                if output.bias_logits is not None:
                    logits[0].index_copy_(0, rows, output.bias_logits.add_(output.logits))
        return logits

    def _answer(self, pairs: pa.Table) -> Any:
        image_index, images = factorize(pairs["image_id"])
        question_index, questions = factorize(pairs["question"])
        rows = np.array([self._row[question] for question in questions])[question_index]
        features, real = self.features.gather(self.features.positions(images))
        known_types = self.network.config.question_types
        with fast_products(self._encoded.device, self.dtype):
            return self.network.answer(
                self._encoded.index_select(0, torch.from_numpy(rows).to(self._encoded.device)),
                features,
                real[image_index],
                torch.from_numpy(image_index),
                torch.from_numpy(type_ids(known_types, pairs["question_type"])) if self.has_bias_branch else None,
            )

    def opinion(self, pairs: pa.Table) -> tuple[list[str], Tensor]:
        return self.answers, self.logits(pairs)

    def candidates(self, pairs: pa.Table) -> list[list[Candidate]]:
        logits = self.logits(pairs)[0 if self.in_domain else -1]
        return best_candidates(logits, logits.sigmoid(), self.answers)

    def answer(self, pairs: pa.Table) -> list[list[Candidate]]:
        self.remember(pairs["question"].unique().to_pylist())
        return super().answer(pairs)


def _skip_zeros(network: UpDn) -> None:
    for name in ("classifier_hidden", "classifier"):
        layer = getattr(network, name)
        if layer.weight.numel() >= _LEAST_SPARSE_WEIGHTS:
            setattr(network, name, SparseInputLinear(layer))
