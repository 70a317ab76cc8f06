"""`kddaug train`: a student, on original rows and perhaps augmented ones."""

from pathlib import Path
from typing import Any

from kddaug_hf.commands.corpus_argument import open_corpus
from kddaug_hf.models.storage import StoredModel
from kddaug_hf.settings.base import command
from kddaug_hf.settings.training import TrainSettings
from kddaug_hf.training.run import train_student


@command(TrainSettings)
def train(corpus: str | Path, out: str | Path, *, settings: TrainSettings) -> dict[str, Any]:
    """Train a model and save it in the folder `out`. `corpus` may be a source, and `student` a class.

    A run that was interrupted continues from its checkpoint. Returns the rows and seconds of each phase, and
    the model's accuracy on the `validation` split, or None without one.
    """
    phases = train_student(open_corpus(corpus, settings.join), Path(out), settings)
    return {"model": str(out), "phases": phases, "validation": _validation_scores(out)}


def _validation_scores(model: str | Path) -> dict[str, Any] | None:
    """The test split's scores are not shown after each run, so that nobody chooses settings by them."""
    for scores in StoredModel(model).record.get("scores", ()):
        if scores["split"] == "validation" and not scores["bias_branch"]:
            return scores
    return None
