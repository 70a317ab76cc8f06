"""Training rows as the loop sees them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
from torch import Tensor

from kddaug_hf.arrays import rank_within
from kddaug_hf.training.phase import Phase


class Examples(ABC):
    """Rows, encoded for one student. The loop knows a row only by its position."""

    images: np.ndarray  # For each row, a number that stands for its image.
    identity: object = None  # Whatever else affects the training, besides the rows, the student and the phase.

    @abstractmethod
    def batch(self, rows: np.ndarray) -> Any:
        """What `losses` takes for these rows. A thread makes it while the batch before is in use."""

    @abstractmethod
    def losses(self, batch: Any, random: np.random.Generator) -> Iterator[Tensor]:
        """The mean loss over the batch's rows. Most yield one; the optimiser takes a step after each."""

    def summary(self) -> dict[str, Any]:
        """Figures to report with the phase."""
        return {}

    def __len__(self) -> int:
        return len(self.images)

    def order(self, phase: Phase, start: int) -> Iterator[np.ndarray]:
        """The rows of each step from `start` on, epoch after epoch."""
        return self.shuffled(np.arange(len(self)), phase, start)

    def shuffled(self, among: np.ndarray, phase: Phase, start: int) -> Iterator[np.ndarray]:
        """Batches of the rows `among`. Rows of one image come in groups, which share the work on that image."""
        steps = math.ceil(len(among) / phase.batch_size)
        for epoch in count(start // steps):
            random = np.random.default_rng([phase.seed, epoch])
            rows = among[random.permutation(len(among))]
            images = self.images[rows].astype(np.int64)
            _, group = np.unique(images * len(self) + rank_within(images) // phase.rows_per_image, return_inverse=True)
            rows = rows[np.argsort(random.permutation(group.max() + 1)[group], kind="stable")]
            yield from np.array_split(rows, steps)[max(0, start - epoch * steps) :]
