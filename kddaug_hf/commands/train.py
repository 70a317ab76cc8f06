"""`kddaug train`: a student, on original rows and perhaps augmented ones."""

from pathlib import Path
from typing import Any

from kddaug_hf.commands.corpus_argument import open_corpus
from kddaug_hf.settings.base import command
from kddaug_hf.settings.training import TrainSettings
from kddaug_hf.training.run import train_student


@command(TrainSettings)
def train(corpus: str | Path, out: str | Path, *, settings: TrainSettings) -> dict[str, Any]:
    """Train a model and save it in the folder `out`. `corpus` may be a source, and `student` a class.

    A run that was interrupted continues from its checkpoint. Returns the rows and seconds of each phase.
    """
    return {"model": str(out), "phases": train_student(open_corpus(corpus, settings.join), Path(out), settings)}
