"""Dropping pairs whose question speaks of several things where there is one, or of one among many."""

import pyarrow as pa

from kddaug_hf.arrays import list_lengths, text_records
from kddaug_hf.text.forms import template_of
from kddaug_hf.text.inflection import is_plural
from kddaug_hf.text.questions import words
from kddaug_hf.transforms.base import Transform
from kddaug_hf.transforms.detections import Detections

_CROWD = 4


class Agreement(Transform):
    """Checks "the dogs" and "this dog" against the number of boxes, in pairs that have no initial answer."""

    def __init__(self, detections: Detections) -> None:
        self._detections, self._numbers = detections, dict[tuple[str, str], bool | None]()
        super().__init__(detections.identity)

    def _many(self, question: str, noun: str) -> bool | None:
        """Whether the question points to several of `noun` or to one; None if it points to none in particular."""
        if (question, noun) not in self._numbers:
            template = template_of(question, noun, self._detections.lexicon)
            points = template and words(template.before)[-1:] in (["the"], ["this"], ["that"], ["these"], ["those"])
            self._numbers[question, noun] = (
                template.many if template and points and not is_plural(noun.split()[-1]) else None
            )
        return self._numbers[question, noun]

    def _agrees(self, image_id: str, question: str, nouns: list[str]) -> bool:
        for noun in nouns:
            many, boxes = self._many(question, noun), len(self._detections[image_id].get(noun, ()))
            if (many is True and boxes == 1) or (many is False and boxes >= _CROWD):
                return False
        return True

    def apply(self, rows: pa.Table) -> pa.Table:
        agrees = list_lengths(rows["labels"]) > 0
        pairs = text_records(rows.select(["image_id", "question", "nouns"]).filter(~agrees))
        agrees[~agrees] = [self._agrees(**pair) for pair in pairs]
        self.tally.drop("it speaks of several where there is one, or of one in a crowd", rows, ~agrees)
        return rows.filter(agrees)
