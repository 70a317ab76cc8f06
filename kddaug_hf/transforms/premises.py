"""Dropping pairs whose question is about something that the picture lacks."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from kddaug_hf.corpus.schema import row_table
from kddaug_hf.digests import digest, hashes
from kddaug_hf.teachers.base import Teacher
from kddaug_hf.text.answers import normalize
from kddaug_hf.text.lexicon import Lexicon
from kddaug_hf.transforms.base import Transform
from kddaug_hf.transforms.noun_check import existence_question
from kddaug_hf.transforms.nouns import Nouns

_LEAST_PROBABILITY = 0.65  # BLIP seldom gives any answer over 0.8.
_TRIAL_ROWS, _FEWEST_TRIAL_ROWS = 200, 30
# The check is used if it keeps this share of people's own pairs, and so much less of their questions on other pictures.
_LEAST_KEPT, _LEAST_DIFFERENCE = 0.5, 0.3


class Trial(NamedTuple):
    """The share of `rows` people's questions that pass the check on their `own` pictures, and on `other` ones."""

    rows: int
    own: float
    other: float

    @property
    def passed(self) -> bool:
        return self.rows >= _FEWEST_TRIAL_ROWS and self.own >= max(_LEAST_KEPT, self.other + _LEAST_DIFFERENCE)


class Premises(Transform):
    """Keeps a pair if the `teacher` sees each noun that its question takes for granted. Yes/no questions all stay.

    The answers of the labelled `rows` say which names have several words, such as "night stand".
    """

    def __init__(self, teacher: Teacher, rows: pa.Table) -> None:
        self._teacher = teacher
        self._rows = rows
        answers = sorted({normalize(answer) for answer in rows["answer"].to_pylist()})
        self._nouns = Nouns(Lexicon([answer for answer in answers if len(answer.split()) == 2]))
        super().__init__(digest(teacher.identity, self._nouns.identity, _LEAST_PROBABILITY))

    def apply(self, rows: pa.Table) -> pa.Table:
        is_seen = self.probabilities(rows) >= _LEAST_PROBABILITY
        self.tally.drop("the picture lacks what the question is about", rows, ~is_seen)
        return rows.filter(is_seen)

    def trial(self) -> Trial:
        """Try the check on the labelled rows. A model may not know the things in this kind of picture."""
        rows = self._rows.take(
            np.argsort(hashes(self._rows["image_id"].to_pylist()), kind="stable")[: 10 * _TRIAL_ROWS]
        )
        rows = rows.filter(pa.array([bool(checks) for checks in self._checks(rows)], pa.bool_()))
        rows = rows.slice(0, _TRIAL_ROWS)
        if not len(rows):
            return Trial(0, 0, 0)
        other_images = np.roll(rows["image_id"].to_numpy(), len(rows) // 2).tolist()
        moved = rows.drop_columns("image_id").append_column("image_id", pa.array(other_images))
        is_seen = self.probabilities(pa.concat_tables([rows, moved.select(rows.column_names)])) >= _LEAST_PROBABILITY
        return Trial(len(rows), float(is_seen[: len(rows)].mean()), float(is_seen[len(rows) :].mean()))

    def probabilities(self, pairs: pa.Table) -> np.ndarray:
        """For each pair, the teacher's probability that the least likely of its nouns is in the picture."""
        checks = self._checks(pairs)
        distinct = sorted({check for own in checks for check in own})
        asked = row_table({"image_id": [image for image, _ in distinct], "question": [text for _, text in distinct]})
        chance_of_yes = {
            check: sum(probability for answer, probability in candidates if normalize(answer) == "yes")
            for check, candidates in zip(distinct, self._teacher.answer(asked), strict=True)
        }
        return np.array([min((chance_of_yes[check] for check in own), default=1.0) for own in checks])

    def _checks(self, pairs: pa.Table) -> list[list[tuple[str, str]]]:
        """For each pair, its image with a question for each of its nouns."""
        checks = []
        for pair in self._nouns.apply(pairs).select(["image_id", "answer_type", "nouns"]).to_pylist():
            nouns = [] if pair["answer_type"] == "yes/no" else pair["nouns"]
            checks.append([(pair["image_id"], question) for question in map(existence_question, nouns) if question])
        return checks
