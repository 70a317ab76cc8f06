"""The phases of a student: its own defaults, changed by the options that the user gave."""

import math
from dataclasses import replace

from kddaug_hf.corpus.schema import ORIGINAL
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.errors import KddaugError
from kddaug_hf.settings.training import FROM_SCRATCH, FitSettings, TrainSettings
from kddaug_hf.students.base import Student
from kddaug_hf.training.phase import Phase

_OPTIONS = ("epochs", "learning_rate", "batch_size", "micro_batch_size", "rows_per_image", "decay_share", "max_steps")


def with_schedule(kind: type[Student], corpus: Corpus, settings: TrainSettings) -> TrainSettings:
    """`settings`, with this kind's schedule for their augmented config if they name no other."""
    if not settings.augmented:
        if settings.init or settings.schedule or settings.control:
            raise KddaugError("--init, --schedule and --control are about augmented rows; name those with --augmented.")
        return settings
    corpus.require_augmented(settings.augmented)
    return replace(settings, schedule=settings.schedule or kind.default_schedule(corpus, settings))


def with_options(phase: Phase, settings: FitSettings) -> Phase:
    given = {name: getattr(settings, name) for name in _OPTIONS if getattr(settings, name) is not None}
    return replace(phase, **given, seed=settings.seed)


def augmented_phase(student: Student, corpus: Corpus, settings: TrainSettings) -> tuple[list[str], Phase]:
    """The configs that the phase with augmented rows reads, and how it goes. A control's reads only the original."""
    configs = [str(settings.augmented)]
    if settings.schedule in ("mixed", "joint"):
        configs.insert(0, ORIGINAL)
    rows = sum(corpus.require(config)["rows"] for config in configs)
    original_rows = corpus.require(ORIGINAL)["rows"]
    phase = None if settings.schedule in FROM_SCRATCH else student.second_phase(settings, original_rows, rows)
    if phase is None:
        phase = with_options(student.first_phase(settings, rows), settings)
    else:  # --epochs and --learning-rate were for the phase before.
        phase = with_options(phase, replace(settings, epochs=None, learning_rate=None))
        phase = replace(phase, seed=settings.seed + 1)
    phase = replace(
        phase,
        epochs=settings.finetune_epochs or phase.epochs,
        learning_rate=settings.finetune_learning_rate or phase.learning_rate,
    )
    if not settings.control:
        return configs, replace(phase, name="augmented")
    steps = phase.steps(rows)
    epochs = (steps + 0.5) / math.ceil(original_rows / phase.batch_size)
    return [ORIGINAL], replace(phase, epochs=epochs, max_steps=steps)
