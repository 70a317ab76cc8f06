"""Running a trained classifier over many pairs."""

from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from kddaug_hf.arrays import factorize
from kddaug_hf.corpus.features import FeatureStore
from kddaug_hf.digests import digest
from kddaug_hf.hardware import compute_dtype, processes
from kddaug_hf.progress import bar
from kddaug_hf.teachers.base import Candidate
from kddaug_hf.training.checkpoint import weights_digest

_CANDIDATES = 5


def network_digest(network: Any) -> str:
    """A short name for its weights and vocabularies."""
    config = network.config
    names = [getattr(config, name, None) for name in ("words", "answers", "question_types", "max_words")]
    modules = [*getattr(config, "binary", ()), *getattr(config, "unary", ())]
    return digest(weights_digest(network.state_dict()), *names, *modules)


def best_candidates(logits: Tensor, probabilities: Tensor, answers: list[str]) -> list[list[Candidate]]:
    """The likeliest `answers` for each row. Both tensors are (rows, answers); large logits all have probability 1."""
    best = logits.topk(min(_CANDIDATES, len(answers))).indices
    rows = zip(best.tolist(), probabilities.gather(1, best).tolist(), strict=True)
    return [[Candidate(answers[index], value) for index, value in zip(*row, strict=True)] for row in rows]


class ClassifierTeacher:
    """A network and the features that it looks at, with one full pass for each pair."""

    batch_size = 256

    def __init__(self, network: Any, features: FeatureStore, precision: str | None = None) -> None:
        self.network, self.features = network.eval().to(processes().device), features
        self.needs, self.dtype = features.config, compute_dtype(precision)
        self.answers: list[str] = network.config.answers
        self.identity = digest(network_digest(network), features.digest, self.dtype)

    @torch.no_grad()
    def logits(self, pairs: pa.Table) -> Tensor:
        """(1, pairs, answers)."""
        image_index, images = factorize(pairs["image_id"])
        features, real = self.features.gather(self.features.positions(images))
        ids = self.network.tokenize(self.network.texts(pairs).to_pylist())
        device = processes().device
        with torch.autocast(device.type, self.dtype, enabled=self.dtype != torch.float32):
            output = self.network(
                ids, features.to(device, self.dtype), real[image_index], torch.from_numpy(image_index)
            )
        return output.logits[None]

    def candidates(self, pairs: pa.Table) -> list[list[Candidate]]:
        """The answers for one batch."""
        logits = self.logits(pairs)[0]
        return best_candidates(logits, logits.sigmoid(), self.answers)

    def answer(self, pairs: pa.Table) -> list[list[Candidate]]:
        order = np.argsort(factorize(pairs["image_id"])[0], kind="stable")  # An image's pairs share its features.
        by_image = pairs.take(order)
        found = []
        for start in bar("Answering", range(0, len(pairs), self.batch_size)):
            found += self.candidates(by_image.slice(start, self.batch_size))
        return [found[position] for position in np.argsort(order)]
