"""The rules of the `balanced` recipe: the paper's, and ones for existence, colour checks and categories."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

from kddaug_hf.text.answers import normalize
from kddaug_hf.text.forms import Template, asked_color, claim_of, is_narrower, plain_form, sought_noun, topic_of
from kddaug_hf.text.lexicon import COLOR_WORDS, PEOPLE, kin
from kddaug_hf.text.questions import question_key
from kddaug_hf.transforms.base import Rows
from kddaug_hf.transforms.cues import Cues
from kddaug_hf.transforms.detections import Detections
from kddaug_hf.transforms.rules import Rules, human_rows

_AGREEING_IMAGES = 3


class WiderRules(Rules):
    """A rule applies to a question of a plain form, and to any other if it was right on several of its own images."""

    methods = ("color", "number", "what", "exist", "attribute", "yes/no", "absent")
    read_the_question = ("what", "attribute", "yes/no", "absent")

    def __init__(self, rows: Rows, detections: Detections) -> None:
        self.detections, self._forms = detections, dict[tuple[str, str], tuple[str, Template] | None]()
        self._claims, self._sought = dict[str, tuple[str, str] | None](), dict[str, str | None]()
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

    def _claim(self, question: str) -> tuple[str, str] | None:
        """The topic and the answer that a yes/no question puts forward."""
        if question not in self._claims:
            claim = claim_of(question, self.detections.lexicon)
            topic = claim and self.cues.topic_with(claim[1], claim[0])
            self._claims[question] = (topic, claim[1]) if claim and topic else None
        return self._claims[question]

    def sought(self, question: str, nouns: Sequence[str]) -> str | None:
        """The object whose absence answers a yes/no question with "no"."""
        if question not in self._sought:
            self._sought[question] = (
                None if self._claim(question) else sought_noun(question, nouns, self.detections.lexicon)
            )
        return self._sought[question]

    def can_be_absent(self, question: str, method: str, nouns: Sequence[str]) -> bool:
        """Whether the question can be asked of an image that lacks its last noun."""
        if method == "yes/no":
            return self.sought(question, nouns) is not None
        return method in ("exist", "number") and self.form(question, nouns) is not None

    def records(self, rows: Rows) -> list[dict[str, Any]]:
        """A question's last noun is what its rule looks at: its topic, or the object that it seeks."""
        records = human_rows(rows)
        for row in records:
            form, topic = self.form(row["question"], row["nouns"]), self._topic(row)
            if form and (form[0] in ("exist", "attribute")) == (row["method"] == "yes/no"):
                row["method"] = form[0]
            elif row["method"] == "yes/no":
                if claim := self._claim(row["question"]):
                    row["nouns"] = [*(noun for noun in row["nouns"] if noun in PEOPLE), claim[0]]
                elif sought := self.sought(row["question"], row["nouns"]):
                    row["nouns"] = [*(noun for noun in row["nouns"] if noun != sought), sought]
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
        if self.can_be_absent(row["question"], row["method"], row["nouns"]):
            *others, last = row["nouns"]
            if (
                last not in (shown := self.shown(image))
                and self.detections.lacks(image, last)
                and set(others) <= set(shown)
            ):
                return "absent"
        return super().method_on(image, row)

    def contradicted(self, image: str, method: str, noun: str, answer: str) -> bool:
        if method != "absent":
            return super().contradicted(image, method, noun, answer)
        denials = {"exist": "no", "number": "0", "color": ""}
        return any(Rules.contradicted(self, image, asked, noun, denial) for asked, denial in denials.items())

    def applies(self, question: str, method: str, nouns: Sequence[str]) -> bool:
        if method == "absent":
            return True
        proven = self._balance[question_key(question)] >= _AGREEING_IMAGES
        if method == "yes/no" and not self._claim(question):
            return proven and self.sought(question, nouns) is not None
        if method in ("what", "yes/no"):
            return proven or (PEOPLE.issuperset(nouns[:-1]) and not self.fails(question_key(question)))
        if method not in self.methods or len(nouns) != 1 or is_narrower(question, nouns[0]):
            return False
        return proven or self.form(question, nouns) is not None

    def _boxes(self, image: str, noun: str) -> list[str | None]:
        """The attribute of each box that bears `noun` or, for a category, one of its members."""
        found = self.detections[image]
        return found.get(noun) or [box for member in self.cues.members.get(noun, ()) for box in found.get(member, ())]

    def color(self, image: str, noun: str) -> str | None:
        """The colour of most of the noun's boxes that have one."""
        colors = Counter(a for a in self._boxes(image, noun) if a and (normalize(a) in self.colors or a in COLOR_WORDS))
        return next((color for color, count in colors.items() if 2 * count > colors.total()), None)

    def answers(self, image: str, method: str, nouns: Sequence[str], question: str) -> list[str]:
        if method == "what" or (method == "yes/no" and self._claim(question)):
            suggested = list(self.cues[image].get(nouns[-1], ()))
            if len(suggested) == 1 and (claim := method == "yes/no" and self._claim(question)):
                return ["yes" if self.detections.lexicon.noun(normalize(suggested[0])) == claim[1] else "no"]
            return suggested if len(suggested) == 1 else []
        if method in ("exist", "number", "yes/no", "absent") and nouns:
            counts = method == "number" or (self.form(question, nouns) or ("",))[0] == "number"
            if count := len(self._boxes(image, nouns[-1])):
                doubted = self.detections.has_synonym_box(image, nouns[-1]) or self.detections.has_low_score_box(
                    image, nouns[-1]
                )
                return ["yes"] if not counts else [] if doubted else [str(count)]
            return ["0" if counts else "no"] if self.detections.lacks(image, nouns[-1]) else []
        if len(nouns) != 1:
            return []
        color = self.color(image, nouns[0]) if method in ("color", "attribute") else None
        if color and method == "attribute":
            found, asked = (name.replace("grey", "gray") for name in (color, asked_color(question)))
            return ["yes"] if found == asked else [] if kin(found) == kin(asked) else ["no"]
        return [color] if color else []
