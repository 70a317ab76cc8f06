"""The source's questions, of which new rows are copies or rewordings."""

from typing import NamedTuple

from kddaug_hf.corpus.schema import ORIGINAL
from kddaug_hf.corpus.store import Corpus


class SourceQuestion(NamedTuple):
    question: str
    answer: str | None


def source_questions(corpus: Corpus) -> dict[str, SourceQuestion]:
    """The training rows by `question_id`. A re-import may renumber them, so a decision stores only their text."""
    if not corpus.has_training_rows:
        return {}
    rows = corpus.table(ORIGINAL, "train", ["question_id", "question", "answer"]).to_pydict()
    questions = map(SourceQuestion, rows["question"], rows["answer"], strict=True)
    return dict(zip(rows["question_id"], questions, strict=True))
