"""How one run of the training loop goes."""

import math
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Phase:
    epochs: float
    batch_size: int  # Rows a step, over all processes.
    learning_rate: float
    rows_per_image: int = 4  # Most rows of one image that are drawn into a batch together.
    micro_batch_size: int | None = None  # Most rows that go through the network at once; their gradients add up.
    gradient_norm: float = 0.25  # Larger gradients are scaled down to this.
    warmup_share: float = 0  # First share of the steps, over which the rate rises from zero.
    warmup_steps: int = 0  # The rate rises over at least this many steps, however short the phase is.
    decay_share: float = 0.5  # Last share of the steps, over which it falls to zero.
    uses_muon: bool = False  # In place of the student's own optimizer. Every trained weight must be a matrix.
    max_steps: int | None = None
    name: str = "original"
    seed: int = 0

    def steps(self, rows: int) -> int:
        steps = math.ceil(self.epochs * math.ceil(rows / self.batch_size))
        return min(steps, self.max_steps or steps)

    def rows_seen(self, rows: int) -> int:
        """How many rows its steps take from data of this many, repeats included."""
        return round(self.steps(rows) * rows / math.ceil(rows / self.batch_size))

    def rate_factor(self, step: int, steps: int) -> float:
        """The share of the learning rate that applies at `step` of `steps`."""
        rising = (step + 1) / max(1, self.warmup_share * steps, self.warmup_steps)
        falling = (steps - step) / max(1, self.decay_share * steps)
        return min(1, rising, falling)
