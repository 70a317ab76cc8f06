"""Running a trained UpDn over many pairs."""

from collections.abc import Iterable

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
from kddaug_hf.teachers.base import Candidate

BATCH = 2048
_MOST_IMAGES = 256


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
        question_index, questions = factorize(pairs["question"])
        self.remember(questions)
        rows = np.array([self._row[question] for question in questions])[question_index]
        features, real = self.features.gather(self.features.positions(images))
        known_types = self.network.config.question_types
        with fast_products(self._encoded.device, self.dtype):
            output = self.network.answer(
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

    def candidates(self, pairs: pa.Table) -> list[list[Candidate]]:
        logits = self.logits(pairs)[0 if self.in_domain else -1]
        return best_candidates(logits, logits.sigmoid(), self.answers)

    def answer(self, pairs: pa.Table) -> list[list[Candidate]]:
        self.remember(pairs["question"].unique().to_pylist())
        return super().answer(pairs)
