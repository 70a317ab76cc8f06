"""`kddaug predict`: a student's answer to a question about a new picture."""

from pathlib import Path
from typing import Any

import torch

from kddaug_hf.errors import KddaugError
from kddaug_hf.models.detector import recorded_detector
from kddaug_hf.models.storage import StoredModel
from kddaug_hf.pictures import open_picture
from kddaug_hf.settings.base import command
from kddaug_hf.settings.training import PredictSettings
from kddaug_hf.text.questions import words

_SHOWN = 5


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
    student = stored.load(student=settings.student).eval()
    if student.reads == "program":
        raise KddaugError(f"{model} is an execution engine, which takes a program, not a question.")
    if not stored.record.get("detector"):
        raise KddaugError(
            f"{model} was trained on imported features, which cannot be made here for a new picture. "
            "Train it on a corpus of pictures alone."
        )
    features = recorded_detector(stored.record["detector"], settings.detector, settings.precision)(picture).features
    with torch.no_grad():
        logits = student(
            student.tokenize([question]),
            features.half().float()[None],
            torch.ones(1, len(features), dtype=torch.bool),
            torch.zeros(1, dtype=torch.long),
        ).logits[0]
    scores, best = logits.sigmoid().topk(min(_SHOWN, len(logits)))
    labels = [student.config.answers[i] for i in best.tolist()]
    return {"answer": labels[0], "confidence": scores[0].item(), "labels": labels, "scores": scores.tolist()}
