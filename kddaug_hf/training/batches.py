"""Rows as numbers, and the batches drawn from them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count, islice
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from scipy import sparse
from torch import Tensor

from kddaug_hf.arrays import Numbering, list_lengths, rank_within
from kddaug_hf.corpus.features import FeatureStore
from kddaug_hf.corpus.targets import soft_targets, type_ids
from kddaug_hf.models.engine import Engine
from kddaug_hf.models.engine_levels import NONE
from kddaug_hf.models.storage import Student, model_texts
from kddaug_hf.training.defaults import Phase, engine_plan

COLUMNS = ["image_id", "question_type", "labels", "scores"]


@dataclass
class Batch:
    """`inputs` are the model's keywords, `targets` is (rows, answers), and `rows` are positions in the data."""

    inputs: dict[str, Any]
    targets: Tensor
    rows: np.ndarray


class TrainingRows:
    """Question rows encoded for `model`: a few numbers a row, with the features left on disk."""

    def __init__(self, tables: Iterable[pa.Table], model: Student, features: FeatureStore) -> None:
        images, questions = Numbering(), Numbering()
        parts, labels = [], 0
        for table in tables:
            kinds = type_ids(getattr(model.config, "question_types", None) or [], table["question_type"])
            targets = soft_targets(table, model.config.answers)
            parts.append((images(table["image_id"]), questions(model_texts(model, table)), kinds, targets))
            labels += int(list_lengths(table["labels"]).sum())
        *numbers, all_targets = zip(*parts, strict=True)
        self._image, self._question, self._kind = map(np.concatenate, numbers)
        self._targets = sparse.vstack(all_targets, format="csr")
        self._tokens = model.tokenize(list(questions.values))
        self._features, self._positions = features, features.positions(list(images.values))
        self._short_first = engine_plan(model).short_first if isinstance(model, Engine) else ()
        self.labels_without_class = labels - self._targets.nnz

    def __len__(self) -> int:
        return len(self._image)

    def order(
        self, batch_size: int, rows_per_image: int, seed: int, start: int = 0, among: np.ndarray | None = None
    ) -> Iterator[np.ndarray]:
        """The rows of each batch from step `start` on, epoch after epoch, of all rows or of those `among`.

        Rows of one image travel in small groups, so that a batch projects fewer images than it has rows.
        """
        among = np.arange(len(self)) if among is None else among
        steps = -(-len(among) // batch_size)
        for epoch in count(start // steps):
            random = np.random.default_rng([seed, epoch])
            rows = among[random.permutation(len(among))]
            images = self._image[rows].astype(np.int64)
            _, group = np.unique(images * len(self) + rank_within(images) // rows_per_image, return_inverse=True)
            rows = rows[np.argsort(random.permutation(group.max() + 1)[group], kind="stable")]
            yield from np.array_split(rows, steps)[max(0, start - epoch * steps) :]

    def batches(self, phase: Phase, start: int) -> Iterator[np.ndarray]:
        """The rows of each of the phase's steps from `start` on. A compact engine starts on short programs."""
        steps, first = phase.steps(len(self)), 0
        for until, share in (*self._short_first, (1, 1)):
            among, end = None, int(until * steps)
            if share < 1:
                lengths = (self._tokens[..., 0] != NONE).sum(1).numpy()[self._question]
                ranked = np.argsort(lengths + np.random.default_rng(phase.seed).random(len(self)))
                among = ranked[: max(phase.batch_size, int(share * len(self)))]
            order = self.order(phase.batch_size, phase.rows_per_image, phase.seed, max(0, start - first), among)
            yield from islice(order, max(0, end - max(start, first)))
            first = end

    def batch(self, rows: np.ndarray, device: torch.device, dtype: torch.dtype) -> Batch:
        images, image_index = np.unique(self._image[rows], return_inverse=True)
        features, real = self._features.gather(self._positions[images])
        inputs = {
            "input_ids": self._tokens[self._question[rows]],
            "features": features.to(device).to(dtype),
            "region_mask": real[image_index],
            "image_index": torch.from_numpy(image_index),
            "question_type_ids": torch.from_numpy(self._kind[rows]),
        }
        return Batch(inputs, torch.from_numpy(self._targets[rows].toarray()).to(device), rows)
