"""Recognising the columns of a table of questions."""

import re
from collections.abc import Iterable

from kddaug_hf.errors import some
from kddaug_hf.settings.importing import ImportSettings


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


class Columns:
    """Which of `names` holds what, or None. Letter case, spaces and underscores do not matter."""

    def __init__(self, names: Iterable[str], settings: ImportSettings | None = None) -> None:
        self.names, settings = list(names), settings or ImportSettings()
        self.question = self._find(settings.question_column, "question questions questiontext query")
        self.turns = None if self.question else self._find(None, "texts")
        self.image = self._find(
            settings.image_column,
            "image images filename filenames imagepath imagefilename imagefile imagename filepath img imgname "
            "imgpath picture photo file path",
        )
        self.image_id = self._find(None, "imageid imgid")
        self.question_id = self._find(None, "questionid qid questionindex")
        self.id = self._find(None, "id")
        self.best_answer = self._find(settings.answer_column, "multiplechoiceanswer answer")
        self.is_vqa = bool(self._find(None, "multiplechoiceanswer"))  # The name is VQA's own.
        people = None if settings.answer_column else self._find(None, "answers humananswers")
        numbered = [name for name in self.names if re.fullmatch(r"answer\d+", _plain(name))]
        self.answers = [people] if people else [] if settings.answer_column else numbered
        if not self.answers and not self.best_answer and not settings.answer_column:
            self.best_answer = self._find(None, "label")
        self.may_be_choices = bool(
            self.answers and not self.best_answer and self._find(None, "label correct correctanswer")
        )
        self.has_answers = bool(self.answers or self.best_answer or self.turns)
        self.split = self._find(None, "split set partition")
        self.nouns, self.program, self.method, self.question_type, self.answer_type = (
            self._find(None, name) for name in ("nouns", "program", "method", "questiontype", "answertype")
        )

    def _find(self, given: str | None, usual: str) -> str | None:
        if given in self.names:
            return given
        wanted = usual.split() if given is None else [_plain(given)]
        return next((name for plain in wanted for name in self.names if _plain(name) == plain), None)


def no_questions_in(source: str, tables: list[tuple[str, Columns]]) -> str:
    """The message for a source in which no table has questions."""
    if seen := [f"{name} has {some(columns.names, 12)}" for name, columns in tables if columns.names]:
        return f"{source} has no column of questions ({'; '.join(seen[:3])}). Name it with --question-column."
    return (
        f"{source} has no questions file: a CSV, JSON, JSONL or parquet table with the columns image, question and "
        "answer, or one such as v2_OpenEnded_mscoco_train2014_questions.json."
    )
