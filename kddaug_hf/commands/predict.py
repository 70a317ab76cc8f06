"""`kddaug predict`: a student's answer to a question about a new picture."""

from pathlib import Path
from typing import Any

from kddaug_hf.errors import KddaugError
from kddaug_hf.models.storage import StoredModel
from kddaug_hf.pictures import open_picture
from kddaug_hf.settings.base import command
from kddaug_hf.settings.training import PredictSettings
from kddaug_hf.students.kinds import load_student
from kddaug_hf.text.questions import words


@command(PredictSettings)
def predict(model: str | Path, image: str | Path, question: str, *, settings: PredictSettings) -> dict[str, Any]:
    """The best `answer`, its `confidence`, and the best few `labels` and `scores`."""
    stored = StoredModel(model)
    if not words(question):
        raise KddaugError("The question has no words.")
    try:
        picture = open_picture(Path(image))
    except KddaugError as error:
        raise KddaugError(f"{image} cannot be read: {error}.") from error
    candidates = load_student(stored, settings).predict(picture, question, settings)
    labels = [candidate.answer for candidate in candidates]
    scores = [candidate.probability for candidate in candidates]
    return {"answer": labels[0], "confidence": scores[0], "labels": labels, "scores": scores}
