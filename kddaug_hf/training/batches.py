"""Rows as numbers, and the batches drawn from them."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, count, islice, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from scipy import sparse
from torch import Tensor

from kddaug_hf.arrays import Numbering, list_lengths, rank_within
from kddaug_hf.corpus.features import FeatureStore
from kddaug_hf.corpus.targets import soft_targets, type_ids
from kddaug_hf.models.engine_levels import NONE
from kddaug_hf.models.storage import Student, model_texts
from kddaug_hf.training.defaults import Phase

COLUMNS = ["image_id", "question_type", "labels", "scores"]


@dataclass
class Batch:
    """`inputs` are the model's keywords, `targets` is (rows, answers), and `rows` are positions in the data."""

    inputs: dict[str, Any]
    targets: Tensor
    rows: np.ndarray

    def to(self, device: torch.device, dtype: torch.dtype) -> "Batch":
        """With the large tensors on `device`. The models plan their work from the small ones, on the CPU."""
        features = self.inputs["features"].to(device, non_blocking=True).to(dtype)
        return Batch(self.inputs | {"features": features}, self.targets.to(device, non_blocking=True), self.rows)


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
        self._tokens = model.tokenize(list(questions.values)).numpy()
        self._features, self._positions = features, features.positions(list(images.values))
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
        for until, share in (*phase.short_first, (1, 1)):
            among, end = None, int(until * steps)
            if share < 1:
                lengths = (self._tokens[..., 0] != NONE).sum(1)[self._question]
                ranked = np.argsort(lengths + np.random.default_rng(phase.seed).random(len(self)))
                among = ranked[: max(phase.batch_size, int(share * len(self)))]
            order = self.order(phase.batch_size, phase.rows_per_image, phase.seed, max(0, start - first), among)
            yield from islice(order, max(0, end - max(start, first)))
            first = end

    def batch(self, rows: np.ndarray, device: torch.device) -> Batch:
        """Still on the CPU, but in memory from which `device` can copy while it computes."""
        images, image_index = np.unique(self._image[rows], return_inverse=True)
        features, real = self._features.gather(self._positions[images])
        targets = torch.from_numpy(self._targets[rows].toarray())
        if device.type == "cuda":
            with torch.cuda.device(device):  # A new thread starts on the first GPU.
                features, targets = features.pin_memory(), targets.pin_memory()
        inputs = {
            "input_ids": torch.from_numpy(self._tokens[self._question[rows]]),
            "features": features,
            "region_mask": torch.from_numpy(real.numpy()[image_index]),
            "image_index": torch.from_numpy(image_index),
            "question_type_ids": torch.from_numpy(self._kind[rows]),
        }
        return Batch(inputs, targets, rows)

    def load(self, order: Iterable[np.ndarray], device: torch.device, dtype: torch.dtype) -> Iterator[Batch]:
        """The batches with these rows. A thread reads each from the disk while the one before is in use."""
        with ThreadPoolExecutor(1) as reader:
            reads = (reader.submit(self.batch, rows, device) for rows in order)
            for read, _ in pairwise(chain(reads, [None])):
                assert read is not None
                yield read.result().to(device, dtype)
