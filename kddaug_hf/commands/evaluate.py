"""`kddaug evaluate`: a model's accuracy on a split."""

from pathlib import Path
from typing import Any

from kddaug_hf.accuracy import best_answers
from kddaug_hf.atomic import require_replaceable
from kddaug_hf.commands.corpus_argument import open_corpus
from kddaug_hf.commands.score import corpus_split, require_answers
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.errors import KddaugError
from kddaug_hf.exports.predictions import PREDICTIONS_SIGNATURE, write_predictions
from kddaug_hf.models.storage import StoredModel
from kddaug_hf.settings.base import command
from kddaug_hf.settings.training import EvaluateSettings
from kddaug_hf.students.kinds import is_student, load_student
from kddaug_hf.teachers.base import Teacher
from kddaug_hf.teachers.kinds import load_teacher
from kddaug_hf.training.scoring import ScoredSplit
from kddaug_hf.training.seen_rows import seen_in_split


@command(EvaluateSettings)
def evaluate(model: str | Path | Teacher, corpus: str | Path, *, settings: EvaluateSettings) -> dict[str, Any]:
    """Accuracy in percent, overall, by answer type and on rare answers.

    `model` is anything that can teach: one of ours, an untuned pretrained model, a server as URL#NAME, or an object.
    With `predictions`, the split need not have answers; its accuracies are then None.
    """
    source = open_corpus(corpus, settings.join)
    wanted = settings.split or ("test" if settings.predictions and "test" in source.splits() else None)
    split, rows = corpus_split(source, wanted)
    if settings.predictions:
        require_replaceable(Path(settings.predictions), PREDICTIONS_SIGNATURE)
    else:
        require_answers(split, rows)
    stored = StoredModel(model) if isinstance(model, str | Path) else None
    seen = seen_in_split(stored, source, split) if stored and split != "train" else None
    answers = best_answers(_answerer(model, stored, source, settings).answer(rows))
    if settings.predictions:
        write_predictions(Path(settings.predictions), source, split, rows, answers)
    return ScoredSplit(source, split, settings.official, seen).scores(answers) | {"predictions": settings.predictions}


def _answerer(model: Any, stored: StoredModel | None, corpus: Corpus, settings: EvaluateSettings) -> Any:
    student = None
    if stored and (settings.student or is_student(stored)):
        student = load_student(stored, settings)
    if settings.bias_branch:
        student = student and student.with_bias_branch()
        if student is None:
            raise KddaugError(f"{model} has no bias branch; only `--model lmh` and `--model css` train one.")
    if student:
        return student.teacher(corpus, settings)
    teacher = load_teacher(str(model) if stored else model, corpus, settings).teacher
    if not hasattr(teacher, "answer"):
        raise KddaugError(f"A {type(model).__name__} has only `opinion`; to be scored it needs an `answer` method.")
    return teacher
