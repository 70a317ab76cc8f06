"""The paper's rules, which answer colour, number and "what" questions from detections alone."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from kddaug_hf.arrays import text_records
from kddaug_hf.corpus.vocabularies import scaled_count
from kddaug_hf.digests import digest
from kddaug_hf.text.answers import normalize
from kddaug_hf.text.questions import is_counting, question_key
from kddaug_hf.transforms.base import Rows, as_table
from kddaug_hf.transforms.detections import Detections

_PAPER_COLOR_COUNT = 20


def method_of(question_type: str, answer_type: str) -> str:
    """Which of the paper's kinds a question is."""
    if answer_type == "yes/no":
        return "yes/no"
    if "color" in question_type.split():
        return "color"
    return "number" if answer_type == "number" else "what" if question_type == "what" else "other"


def human_rows(rows: Rows) -> list[dict[str, Any]]:
    """Training rows with nouns, as records that also have their question's `key` and `method`.

    A row whose question has choices or a context is not one that `can_move`, since those belong to its own picture.
    """
    columns = ["question_id", "image_id", "question", "question_type", "answer_type", "answer", "nouns"]
    table = as_table(rows)
    records = text_records(table.select(columns))
    for row, can_move in zip(records, _can_move(table).tolist(), strict=True):
        row["key"] = question_key(row["question"])
        row["method"] = method_of(row["question_type"], row["answer_type"])
        row["can_move"] = can_move
    return records


def _can_move(rows: pa.Table) -> np.ndarray:
    can_move = np.ones(len(rows), bool)
    for name in ("choices", "context"):
        if name in rows.column_names and rows[name].null_count < len(rows):
            can_move &= [not value for value in rows[name].to_pylist()]
    return can_move


class Rules:
    """Fitted on training `rows` that have nouns. They answer `methods`, for most of which the nouns are enough."""

    methods: ClassVar[tuple[str, ...]] = ("color", "number", "what")
    read_the_question: ClassVar[tuple[str, ...]] = ("what",)

    def __init__(self, rows: Rows, detections: Detections) -> None:
        self.detections = detections
        records, colors = self.records(rows), Counter[str]()
        self._source_answers: dict[str, dict[str, str]] = defaultdict(dict)
        self._human: dict[tuple[str, str, str], list[str]] = defaultdict(list)
        for row in records:
            answer = normalize(row["answer"], is_counting(row["question"]))
            if row["method"] == "color":
                colors[answer] += 1
            if row["method"] == "what":
                self._source_answers[row["key"]].setdefault(detections.lexicon.noun(answer), row["answer"])
            elif row["method"] in ("color", "number", "exist") and len(row["nouns"]) == 1:
                self._human[row["image_id"], row["method"], row["nouns"][0]].append(answer)
        self.colors = {color for color, n in colors.items() if n >= scaled_count(_PAPER_COLOR_COUNT, len(records))}

        self._balance: Counter[str] = Counter()
        for row in records:
            if row["method"] in self.methods:
                answers = self.answers(row["image_id"], row["method"], row["nouns"], row["question"])
                same = detections.lexicon.noun if row["method"] == "what" else str
                human = normalize(row["answer"], is_counting(row["question"]))
                right = same(human) in (same(normalize(answer)) for answer in answers)
                self._balance[row["key"]] += 1 if right else -1
        self.identity = digest(type(self).__name__, detections.identity, records)

    def records(self, rows: Rows) -> list[dict[str, Any]]:
        """`human_rows`, each under the method that these rules have for it."""
        return human_rows(rows)

    def knows(self, noun: str) -> bool:
        return self.detections.lexicon.knows(noun)

    def shown(self, image: str) -> Collection[str]:
        """The nouns that a question about the image may have."""
        return self.detections[image].keys()

    def fits(self, image: str, row: dict[str, Any]) -> bool:
        """Whether one of the `records` makes a reasonable pair with `image`."""
        return bool(row["nouns"]) and set(row["nouns"]) <= set(self.shown(image))

    def method_on(self, image: str, row: dict[str, Any]) -> str:
        """The method by which one of the `records` would be paired with `image`; `other` if it would not."""
        return row["method"] if self.fits(image, row) else "other"

    def applies(self, question: str, method: str, nouns: Sequence[str]) -> bool:
        """Whether a rule may answer this question on other images."""
        return method in self.methods and len(nouns) == 1 and not self.fails(question_key(question))

    def color(self, image: str, noun: str) -> str | None:
        """The colour of the noun's best box that has one."""
        return next((a for a in self.detections[image].get(noun, ()) if a and normalize(a) in self.colors), None)

    def answers(self, image: str, method: str, nouns: Sequence[str], question: str) -> list[str]:
        """The rule's answers to `question`; none where it has none."""
        found = self.detections[image]
        if len(nouns) != 1:
            return []
        if method == "color":
            return [color] if (color := self.color(image, nouns[0])) else []
        if method == "number":
            return [str(len(found.get(nouns[0], ())))]
        known = self._source_answers.get(question_key(question), {}) if method == "what" else {}
        return [known[noun] for noun in found if noun in known]

    def fails(self, key: str) -> bool:
        """Whether the rule was tried on this question's own images, and was not right on most."""
        return key in self._balance and self._balance[key] <= 0

    def contradicted(self, image: str, method: str, noun: str, answer: str) -> bool:
        """Whether people gave this noun another colour, count or presence in this image."""
        return any(human != normalize(answer) for human in self._human.get((image, method, noun), ()))
