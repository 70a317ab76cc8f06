"""The rules of the `balanced` recipe: the paper's, and ones for existence, colour checks and categories."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

from kddaug_hf.text.answers import normalize
from kddaug_hf.text.forms import Template, asked_color, plain_form, topic_of
from kddaug_hf.text.lexicon import COLOR_WORDS, PEOPLE
from kddaug_hf.text.questions import question_key
from kddaug_hf.transforms.base import Rows
from kddaug_hf.transforms.cues import Cues
from kddaug_hf.transforms.detections import Detections
from kddaug_hf.transforms.rules import Rules, human_rows


def _color(name: str) -> str:
    return normalize(name).replace("grey", "gray")


class WiderRules(Rules):
    """A rule applies to a question of a plain form, and to any other if it is right on most of its own images."""

    methods = ("color", "number", "what", "exist", "attribute", "absent")
    read_the_question = ("what", "attribute", "absent")

    def __init__(self, rows: Rows, detections: Detections) -> None:
        self.detections, self._forms = detections, dict[tuple[str, str], tuple[str, Template] | None]()
        answered = [(self._topic(row), row["image_id"], row["answer"]) for row in human_rows(rows)]
        self.cues = Cues(((topic, image, answer) for topic, image, answer in answered if topic), detections)
        super().__init__(rows, detections)

    def _topic(self, row: dict[str, Any]) -> str | None:
        return topic_of(row["question"], self.detections.lexicon) if row["method"] in ("what", "other") else None

    def form(self, question: str, nouns: Sequence[str]) -> tuple[str, Template] | None:
        if len(nouns) != 1:
            return None
        if (question, nouns[0]) not in self._forms:
            self._forms[question, nouns[0]] = plain_form(question, nouns[0], self.detections.lexicon)
        return self._forms[question, nouns[0]]

    def records(self, rows: Rows) -> list[dict[str, Any]]:
        """A question with a known topic has the method `what`, and that topic as its last noun."""
        records = human_rows(rows)
        for row in records:
            form, topic = self.form(row["question"], row["nouns"]), self._topic(row)
            if form and (form[0] in ("exist", "attribute")) == (row["method"] == "yes/no"):
                row["method"] = form[0]
            elif topic in self.cues.topics:
                others = [noun for noun in row["nouns"] if noun != topic and noun != topic.split()[0]]
                row["method"], row["nouns"] = "what", [*others, topic]
            elif row["method"] == "what":
                row["method"] = "other"
        return records

    def knows(self, noun: str) -> bool:
        return super().knows(noun) or noun in self.cues.topics

    def shown(self, image: str) -> Collection[str]:
        return self.detections[image].keys() | self.cues[image].keys()

    def method_on(self, image: str, row: dict[str, Any]) -> str:
        plain = row["method"] in ("exist", "number") and self.form(row["question"], row["nouns"])
        if plain and row["nouns"][0] not in self.shown(image) and self.detections.lacks(image, row["nouns"][0]):
            return "absent"
        return super().method_on(image, row)

    def contradicted(self, image: str, method: str, noun: str, answer: str) -> bool:
        if method != "absent":
            return super().contradicted(image, method, noun, answer)
        denials = {"exist": "no", "number": "0", "color": ""}
        return any(Rules.contradicted(self, image, asked, noun, denial) for asked, denial in denials.items())

    def applies(self, question: str, method: str, nouns: Sequence[str]) -> bool:
        if method == "what":
            plain = PEOPLE.issuperset(nouns[:-1]) and not self.fails(question_key(question))
        elif method in self.methods and len(nouns) == 1:
            plain = self.form(question, nouns) is not None
        else:
            return False
        return plain or self._balance[question_key(question)] > 0

    def _boxes(self, image: str, noun: str) -> list[str | None]:
        """The attribute of each box that bears `noun` or, for a category, one of its members."""
        found = self.detections[image]
        return found.get(noun) or [box for member in self.cues.members.get(noun, ()) for box in found.get(member, ())]

    def color(self, image: str, noun: str) -> str | None:
        """The colour of most of the noun's boxes that have one."""
        colors = Counter(a for a in self._boxes(image, noun) if a and (normalize(a) in self.colors or a in COLOR_WORDS))
        return next((color for color, count in colors.items() if 2 * count > colors.total()), None)

    def answers(self, image: str, method: str, nouns: Sequence[str], question: str) -> list[str]:
        if method == "what":
            suggested = self.cues[image].get(nouns[-1], ())
            return list(suggested) if len(suggested) == 1 else []
        if len(nouns) != 1:
            return []
        if method == "absent":
            method = (self.form(question, nouns) or ("",))[0]
        if method in ("exist", "number"):
            if count := len(self._boxes(image, nouns[0])):
                return ["yes" if method == "exist" else str(count)]
            return ["no" if method == "exist" else "0"] if self.detections.lacks(image, nouns[0]) else []
        color = self.color(image, nouns[0]) if method in ("color", "attribute") else None
        if color and method == "attribute":
            return ["yes" if _color(color) == _color(asked_color(question)) else "no"]
        return [color] if color else []
