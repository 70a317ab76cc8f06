"""Defaults that are the paper's at the paper's size, and scale down with the data."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from kddaug_hf.corpus.schema import ORIGINAL
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.models.engine import Engine
from kddaug_hf.settings.training import FitSettings, TrainSettings

FROM_SCRATCH = ("joint", "alone")  # The schedules with no first phase on the original rows.
# From this many training rows on: hidden size, batch size, learning rate, and rate on augmented rows.
_SIZES = (
    (200_000, 1024, 512, 2e-3, 2e-4),
    (60_000, 512, 256, 3e-3, 2e-4),
    (6_000, 256, 128, 4e-3, 2e-4),
    (0, 128, 64, 4e-3, 5e-4),
)
_EPOCHS, _FEWEST_STEPS, _MOST_EPOCHS = 30, 2_000, 100
_ROWS_PER_IMAGE = 4
_ENGINE_BATCH, _ENGINE_EPOCHS = 64, 20
_FINETUNE_EPOCHS = 5
_AUGMENTED_ROWS_PER_ORIGINAL = 8
_MIXED_ROWS_PER_ORIGINAL = 30


@dataclass(frozen=True)
class Phase:
    """How one run of the training loop goes.

    `short_first` says until which share of the steps only which share of the rows, the shortest, are used.
    With `one_answer`, the plain loss is a softmax's and the optimiser is Adam, as the engine has them.
    """

    name: str
    epochs: float
    batch_size: int
    learning_rate: float
    decay_share: float
    rows_per_image: int
    max_steps: int | None
    seed: int
    short_first: tuple[tuple[float, float], ...] = ()
    one_answer: bool = False

    def steps(self, rows: int) -> int:
        steps = math.ceil(self.epochs * math.ceil(rows / self.batch_size))
        return min(steps, self.max_steps or steps)


class _EnginePlan(NamedTuple):
    learning_rate: float
    rows_per_image: int
    steps: int | None = None
    short_first: tuple[tuple[float, float], ...] = ()


def _engine_plan(model: Engine) -> _EnginePlan:
    if not model.config.compact:
        return _EnginePlan(1e-4, 10)
    if model.config.pixels:  # It must learn to see first.
        return _EnginePlan(2e-3, 8, 8000, ((0.45, 0.15), (0.6, 0.5)))
    return _EnginePlan(3e-3, 4, 3200, ((0.12, 0.15), (0.3, 0.5)))


def _sizes(rows: int) -> tuple[int, int, int, float, float]:
    return next(sizes for sizes in _SIZES if rows >= sizes[0])


def hidden_size(settings: FitSettings, rows: int) -> int:
    return settings.hidden_size or _sizes(rows)[1]


def first_phase(settings: FitSettings, rows: int, name: str = "original", model: object = None) -> Phase:
    """Training from scratch on `rows` rows."""
    _, _, batch_size, rate, _ = _sizes(rows)
    batch_size = settings.batch_size or batch_size
    epochs: float = min(max(_EPOCHS, math.ceil(_FEWEST_STEPS * batch_size / rows)), _MOST_EPOCHS)
    phase = Phase(
        name, epochs, batch_size, rate, settings.decay_share, _ROWS_PER_IMAGE, settings.max_steps, settings.seed
    )
    if isinstance(model, Engine):
        plan, batch_size = _engine_plan(model), settings.batch_size or _ENGINE_BATCH
        epochs = min((plan.steps - 0.5) / math.ceil(rows / batch_size), _MOST_EPOCHS) if plan.steps else _ENGINE_EPOCHS
        phase = replace(
            phase,
            epochs=epochs,
            batch_size=batch_size,
            learning_rate=plan.learning_rate,
            rows_per_image=plan.rows_per_image,
            short_first=plan.short_first,
            one_answer=True,
        )
    given = {name: getattr(settings, name) for name in ("epochs", "learning_rate", "rows_per_image")}
    return replace(phase, **{name: value for name, value in given.items() if value})


def finetune_phase(settings: TrainSettings, original_rows: int, rows: int, mixed: bool = False) -> Phase:
    """Training on `rows` rows, after `original_rows` original ones. With these `mixed` in, it can be bolder."""
    _, _, batch_size, first_rate, rate = _sizes(original_rows)
    epochs: float = _FINETUNE_EPOCHS
    if mixed:
        rate, epochs = settings.learning_rate or first_rate, _MIXED_ROWS_PER_ORIGINAL * original_rows / rows
    elif original_rows < _SIZES[0][0]:
        epochs = min(epochs, _AUGMENTED_ROWS_PER_ORIGINAL * original_rows / rows)
    return Phase(
        "augmented",
        settings.finetune_epochs or epochs,
        settings.batch_size or batch_size,
        settings.finetune_learning_rate or rate,
        settings.decay_share,
        settings.rows_per_image or _ROWS_PER_IMAGE,
        settings.max_steps,
        settings.seed + 1,
    )


def augmented_phase(corpus: Corpus, schedule: str, settings: TrainSettings, model: object) -> tuple[list[str], Phase]:
    """The configs that the phase with augmented rows reads, and how it goes. A control's reads only the original."""
    configs = [ORIGINAL] * (schedule in ("mixed", "joint")) + [str(settings.augmented)]
    rows, original_rows = sum(corpus.require(config)["rows"] for config in configs), corpus.require(ORIGINAL)["rows"]
    if schedule in FROM_SCRATCH or isinstance(model, Engine):
        phase = first_phase(settings, rows, "augmented", model)
    else:
        phase = finetune_phase(settings, original_rows, rows, mixed=schedule == "mixed")
    if not settings.control:
        return configs, phase
    steps = phase.steps(rows)
    epochs = (steps + 0.5) / math.ceil(original_rows / phase.batch_size)
    return [ORIGINAL], replace(phase, name=ORIGINAL, epochs=epochs, max_steps=steps)
