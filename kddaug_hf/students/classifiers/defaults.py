"""Defaults that are the paper's at the paper's size, and scale down with the data."""

import math
from typing import NamedTuple

from kddaug_hf.settings.training import FitSettings, TrainSettings
from kddaug_hf.training.phase import Phase


class _Size(NamedTuple):
    fewest_rows: int
    hidden_size: int
    batch_size: int
    learning_rate: float
    finetune_rate: float


_SIZES = (
    _Size(200_000, 1024, 512, 2e-3, 2e-4),
    _Size(60_000, 512, 256, 3e-3, 2e-4),
    _Size(6_000, 256, 128, 4e-3, 2e-4),
    _Size(0, 128, 64, 4e-3, 5e-4),
)
_EPOCHS, _FEWEST_STEPS, MOST_EPOCHS = 30, 2_000, 100
_FINETUNE_EPOCHS = 5
_AUGMENTED_ROWS_PER_ORIGINAL = 8
_MIXED_ROWS_PER_ORIGINAL = 30


def _size(rows: int) -> _Size:
    return next(size for size in _SIZES if rows >= size.fewest_rows)


def hidden_size(settings: FitSettings, rows: int) -> int:
    return settings.hidden_size or _size(rows).hidden_size


def first_phase(settings: FitSettings, rows: int) -> Phase:
    """Training from scratch on `rows` rows."""
    batch_size = settings.batch_size or _size(rows).batch_size
    epochs = min(max(_EPOCHS, math.ceil(_FEWEST_STEPS * batch_size / rows)), MOST_EPOCHS)
    return Phase(epochs=epochs, batch_size=batch_size, learning_rate=_size(rows).learning_rate)


def second_phase(settings: TrainSettings, original_rows: int, rows: int) -> Phase:
    """Training on `rows` rows, after `original_rows` original ones. With those mixed in, it can take a higher rate."""
    size = _size(original_rows)
    if settings.schedule == "mixed":
        epochs = _MIXED_ROWS_PER_ORIGINAL * original_rows / rows
        rate = settings.learning_rate or size.learning_rate
        return Phase(epochs=epochs, batch_size=size.batch_size, learning_rate=rate)
    epochs = _FINETUNE_EPOCHS
    if original_rows < _SIZES[0].fewest_rows:
        epochs = min(epochs, _AUGMENTED_ROWS_PER_ORIGINAL * original_rows / rows)
    return Phase(epochs=epochs, batch_size=size.batch_size, learning_rate=size.finetune_rate)
