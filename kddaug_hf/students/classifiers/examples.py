"""Rows as numbers, and the batches drawn from them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from scipy import sparse
from torch import Tensor, nn

from kddaug_hf.arrays import Numbering, list_lengths
from kddaug_hf.corpus.features import FeatureStore
from kddaug_hf.corpus.targets import soft_targets, type_ids
from kddaug_hf.hardware import processes
from kddaug_hf.training.examples import Examples

COLUMNS = ["image_id", "question_type", "labels", "scores"]


@dataclass
class Batch:
    """`inputs` are the network's keywords, `targets` is (rows, answers), and `rows` are positions in the data."""

    inputs: dict[str, Any]
    targets: Tensor
    rows: np.ndarray


Objective = Callable[[nn.Module, Batch, np.random.Generator], Iterator[Tensor]]


class FeatureExamples(Examples):
    """Rows encoded for `network`: a few numbers a row, with the features left on disk."""

    def __init__(
        self, tables: Iterable[pa.Table], network: Any, features: FeatureStore, objective: Objective, dtype: torch.dtype
    ) -> None:
        self.network, self.objective, self._dtype = network, objective, dtype
        self._device = processes().device
        images, texts = Numbering(), Numbering()
        parts, self._labels = [], 0
        for table in tables:
            types = type_ids(getattr(network.config, "question_types", None) or [], table["question_type"])
            targets = soft_targets(table, network.config.answers)
            parts.append((images(table["image_id"]), texts(network.texts(table)), types, targets))
            self._labels += int(list_lengths(table["labels"]).sum())
        *numbers, all_targets = zip(*parts, strict=True)
        self.images, self._text, self._type = map(np.concatenate, numbers)
        self._targets = sparse.vstack(all_targets, format="csr")
        self._tokens = network.tokenize(list(texts.values)).numpy()
        self._features, self._positions = features, features.positions(list(images.values))

    def summary(self) -> dict[str, Any]:
        return {"labels_without_class": self._labels - self._targets.nnz}

    def batch(self, rows: np.ndarray) -> Batch:
        """Still on the CPU, but in memory from which a GPU can copy while it computes."""
        images, image_index = np.unique(self.images[rows], return_inverse=True)
        features, real = self._features.gather(self._positions[images])
        targets = torch.from_numpy(self._targets[rows].toarray())
        if self._device.type == "cuda":
            with torch.cuda.device(self._device):  # A new thread starts on the first GPU.
                features, targets = features.pin_memory(), targets.pin_memory()
        inputs = {
            "input_ids": torch.from_numpy(self._tokens[self._text[rows]]),
            "features": features,
            "region_mask": torch.from_numpy(real.numpy()[image_index]),
            "image_index": torch.from_numpy(image_index),
            "question_type_ids": torch.from_numpy(self._type[rows]),
        }
        return Batch(inputs, targets, rows)

    def losses(self, batch: Batch, random: np.random.Generator) -> Iterator[Tensor]:
        # Only the large tensors move. The networks plan their work from the small ones, on the CPU.
        is_pinned = self._device.type == "cuda"  # From other memory, a copy that does not wait may read freed data.
        batch.inputs["features"] = batch.inputs["features"].to(self._device, non_blocking=is_pinned).to(self._dtype)
        batch.targets = batch.targets.to(self._device, non_blocking=is_pinned)
        return self.objective(self.network, batch, random)
