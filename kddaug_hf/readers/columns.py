"""Recognising the columns of a table of questions."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from string import ascii_lowercase
from typing import Any

from kddaug_hf.errors import some
from kddaug_hf.readers.cells import asks, is_blank, most, names_a_picture, unpacked
from kddaug_hf.settings.importing import ImportSettings
lazy from kddaug_hf.readers.split_columns import SplitColumn

# Each line is in order of preference.
QUESTION = "question questions questiontext query"
_MAYBE_QUESTION = "prompt instruction problem text sent input q"  # These count only if their cells ask.
IMAGE = (
    "image images filename filenames imagepath imagefilename imagefile imagename filepath img imgname imgpath "
    "picture photo file path imagebase64 imageurl"
)
_ANSWER = "multiplechoiceanswer answer"
_PEOPLE = "answers humananswers directanswers gtanswers"
_TRUTH = "correctanswer groundtruth gtanswer gt answertext label"
_RIGHT_OPTION = "correctoption correctchoice correctchoiceidx answeridx answerindex answerkey answerlabel correct"
_REPLY = "solution response output completion"
_CHOICES = "choices options multiplechoices answerchoices answeroptions candidates distractors"
_OPTION_PREFIXES = ("option", "choice", "op", "opt", "answer", "")
_NO_OPTIONS = ImportSettings()
_NUMBERED_QUESTION = re.compile(r"(?:question|q)(\d+)")


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def find_name(names: Iterable[str], usual: str) -> str | None:
    """The first of the `usual` names that is among `names`, as it is spelt there."""
    spellings: dict[str, str] = {}
    for name in names:
        spellings.setdefault(plain_name(name), name)
    return next((spellings[plain] for plain in usual.split() if plain in spellings), None)


def question_number(name: str) -> str | None:
    """The 2 of a column such as `q2` or `Question 2`."""
    match = _NUMBERED_QUESTION.fullmatch(plain_name(name))
    return match[1] if match else None


def may_head_questions(names: list[str], settings: ImportSettings) -> bool:
    """Whether this row of cells can be the header of a table of questions."""
    if sum(map(bool, names)) < 2:
        return False
    if Columns(names, settings).question:
        return True
    has_name = find_name(names, _MAYBE_QUESTION) or any(map(question_number, names))
    return bool(has_name) and not settings.question_column and not any(map(asks, names))


class Columns:
    """Which of `names` holds what, or None. Letter case, spaces and underscores do not matter.

    A `sample` of records settles what the names leave open.
    """

    def __init__(
        self, names: Iterable[str], settings: ImportSettings = _NO_OPTIONS, sample: Sequence[dict[str, Any]] = ()
    ) -> None:
        self.names = list(names)
        self.question = self._find(QUESTION, settings.question_column)
        self.image = self._find(IMAGE, settings.image_column)
        self.image_id = self._find("imageid imgid")
        if not self.question and not settings.question_column:
            named = filter(None, map(self._find, _MAYBE_QUESTION.split()))
            self.question = _first_whose_cells(asks, named, sample)
        if not self.image and not self.image_id and not settings.image_column:
            self.image = _first_whose_cells(names_a_picture, self.names, sample)
        self.question_id = self._find("questionid qid qaid questionindex")
        self.id = self._find("id")
        self.row_number = self._find("index")
        self.context = self._find("context hint")
        self.nouns = self._find("nouns")
        self.program = self._find("program")
        self.question_type = self._find("questiontype")
        self.answer_type = self._find("answertype")
        self.language = self._find("qlang lang language")
        self.is_vqa = bool(self._find("multiplechoiceanswer"))  # The name is VQA's own.
        self.split: SplitColumn | None = None

        self.choices: list[str] = []  # One column that lists them, or one column for each.
        self.answers: list[str] = []  # Likewise, for the answers of several people.
        self.best_answer: str | None = None
        self._find_answers(settings.answer_column, sample)

    @property
    def has_answers(self) -> bool:
        return bool(self.answers or self.best_answer)

    def used(self) -> dict[str, list[str]]:
        """The columns that the rows are made from, by role."""
        roles = {
            "question": [self.question],
            "answer": [self.best_answer, *self.answers],
            "choices": list[str | None](self.choices),
            "context": [self.context],
            "picture": [self.image, self.image_id],
            "split": [self.split.name if self.split else None],
        }
        return {role: list(filter(None, names)) for role, names in roles.items() if any(names)}

    def _find(self, usual: str, given: str | None = None) -> str | None:
        if given in self.names:
            return given
        return find_name(self.names, plain_name(given) if given else usual)

    def _find_answers(self, given: str | None, sample: Sequence[dict[str, Any]]) -> None:
        listed = self._find(_PEOPLE)
        people = [listed] if listed else [name for name in self.names if re.fullmatch(r"answer\d+", plain_name(name))]
        key = self._find(f"{_ANSWER} {_RIGHT_OPTION} {_TRUTH}", given)
        if not self.is_vqa:
            self.choices = self._option_columns()
            if not self.choices and key and key not in people and _are_options(people, key, sample):
                self.choices = people
        if given:
            self.best_answer = key
            if key in self.choices or key in people:
                self.choices = []
        elif self.choices:
            self.best_answer = key
            self.answers = [] if key else people
        else:
            self.answers = people
            self.best_answer = self._find(f"{_ANSWER} {_TRUTH}" if people else f"{_ANSWER} {_TRUTH} {_REPLY} a")

    def _option_columns(self) -> list[str]:
        if listed := self._find(_CHOICES):
            return [listed]
        for prefix in _OPTION_PREFIXES:
            runs = [ascii_lowercase]
            if prefix not in ("", "answer"):
                runs += ["0123456789", "123456789"]
            for labels in runs:
                found = []
                for label in labels:
                    if not (name := self._find(prefix + label)):
                        break
                    found.append(name)
                if len(found) > 1:
                    return found
        return []


def _first_whose_cells(
    test: Callable[[Any], bool], names: Iterable[str], sample: Sequence[dict[str, Any]]
) -> str | None:
    for name in names if sample else ():
        if most(test(record[name]) for record in sample if not is_blank(record.get(name))):
            return name
    return None


def _are_options(columns: list[str], key: str, sample: Sequence[dict[str, Any]]) -> bool:
    """Whether columns such as `answer1` and `answer2` hold options, of which `key` picks one, or people's answers."""
    picks = []
    for record in sample if columns else ():
        cells = [unpacked(record.get(name)) for name in columns]
        listed = cells[0] if isinstance(cells[0], list) else cells
        texts = [str(cell).lower() for cell in listed if not is_blank(cell)]
        if len(set(texts)) < len(texts) or any(isinstance(cell, dict) for cell in listed):
            return False  # People agree now and then. Options never do.
        if len(texts) > 1 and not is_blank(record.get(key)):
            picks.append((str(record[key]).lower(), texts))
    if not picks:
        return False
    if all(pick in texts for pick, texts in picks):
        return plain_name(key).startswith("correct")
    names = {plain_name(name) for name in columns}
    return all(re.fullmatch(r"\d|\(?[a-z]\)?", pick) or plain_name(pick) in names for pick, _ in picks)


def no_questions_in(source: str, tables: list[tuple[str, Columns]]) -> str:
    """The message for a source in which no table has questions."""
    if seen := [f"{name} has {some(columns.names, 12)}" for name, columns in tables if columns.names]:
        return f"{source} has no column of questions ({'; '.join(seen[:3])}). Name it with --question-column."
    return (
        f"{source} has no questions file: a CSV, xlsx, JSON, JSONL or parquet table with the columns image, question "
        "and answer, conversations, or a file such as v2_OpenEnded_mscoco_train2014_questions.json."
    )
