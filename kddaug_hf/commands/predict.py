"""`kddaug predict`: a student's answer to a question about a new picture."""

import math
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from kddaug_hf.corpus.schema import row_table
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.corpus.writer import update_corpus
from kddaug_hf.errors import KddaugError
from kddaug_hf.models.storage import StoredModel
from kddaug_hf.pictures import open_picture
from kddaug_hf.settings.base import command
from kddaug_hf.settings.training import PredictSettings
from kddaug_hf.students.kinds import is_student, load_student
from kddaug_hf.teachers.base import Candidate
from kddaug_hf.teachers.kinds import load_teacher
from kddaug_hf.text.questions import words


@command(PredictSettings)
def predict(model: str | Path, image: str | Path, question: str, *, settings: PredictSettings) -> dict[str, Any]:
    """The best `answer`, its `confidence`, and the best few `labels` and `scores`.

    `model` is one of ours, an untuned pretrained model, or a server as URL#NAME, which may give no scores.
    """
    stored = StoredModel(model)
    if not words(question):
        raise KddaugError("The question has no words.")
    try:
        picture = open_picture(Path(image))
    except KddaugError as error:
        raise KddaugError(f"{image} cannot be read: {error}.") from error
    if settings.student or is_student(stored):
        candidates = load_student(stored, settings).predict(picture, question, settings)
    else:
        candidates = _ask_teacher(str(model), Path(image), question, settings)
    if not candidates:
        raise KddaugError("The model gave no answer to this question.")
    labels = [answer for answer, _ in candidates]
    scores = [None if math.isnan(probability) else probability for _, probability in candidates]
    return {"answer": labels[0], "confidence": scores[0], "labels": labels, "scores": scores}


def _ask_teacher(name: str, image: Path, question: str, settings: PredictSettings) -> list[Candidate]:
    """Teachers look at a corpus, so this makes one of the picture alone."""
    with TemporaryDirectory() as folder:
        with update_corpus(Path(folder)) as update:
            update.replace("images")
            update.split("images").append_row(image_id="picture", image={"bytes": image.read_bytes()})
        corpus = Corpus(folder)
        teacher: Any = load_teacher(name, corpus, settings).teacher
        return teacher.answer(row_table({"image_id": ["picture"], "question": [question]}))[0]
