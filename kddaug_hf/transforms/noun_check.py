"""Asking a teacher whether a detected object is really there."""

from collections.abc import Collection, Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.corpus.schema import ROW_SCHEMA
from kddaug_hf.digests import digest
from kddaug_hf.teachers.base import Classifier, Teacher
from kddaug_hf.text.forms import Template
from kddaug_hf.text.questions import question_type
from kddaug_hf.transforms.base import Rows, Transform
from kddaug_hf.transforms.detections import Detections
from kddaug_hf.transforms.label import Label

_ONE, _MANY = Template("Is there a ", " in the picture?", False), Template("Are there ", " in the picture?", True)
_LEAST_CONFIDENCE = 0.5


def existence_question(noun: str) -> str | None:
    """Whether the picture has a `noun`, or None if that cannot be worded."""
    return _ONE.fill(noun) or _MANY.fill(noun)


class NounCheck(Transform):
    """Maps rows with an `image_id` to one row for each of the image's detected `nouns` that the `teachers` confirm."""

    def __init__(
        self, detections: Detections, nouns: Collection[str], teachers: Sequence[Teacher | Classifier], rows: Rows
    ) -> None:
        self._detections, self._nouns, self._label = detections, nouns, Label(teachers, rows, weights="average")
        super().__init__(digest(detections.identity, sorted(nouns), self._label.identity))

    def _doubted(self, images: Iterable[str]) -> list[tuple[str, str]]:
        return [(image, noun) for image in images for noun in self._detections[image] if noun in self._nouns]

    def apply(self, rows: pa.Table) -> pa.Table:
        asked = [
            {"image_id": image, "question": question, "question_type": question_type(question), "nouns": [noun]}
            for image, noun in self._doubted(rows["image_id"].unique().to_pylist())
            if (question := existence_question(noun))
        ]
        answered = self._label(pa.Table.from_pylist(asked, ROW_SCHEMA))
        says_yes = pc.equal(pc.utf8_lower(answered["answer"]), "yes").to_numpy()
        seen = says_yes & (answered["confidence"].to_numpy() >= _LEAST_CONFIDENCE)
        self.tally.drop("the teacher does not see the detected object", answered, ~seen)
        return answered.filter(seen)

    def confirmed(self, outputs: Iterable[pa.Table], images: Iterable[str]) -> Detections:
        """The detections without those that are missing from this transform's `outputs` for these `images`."""
        seen = {
            (row["image_id"], row["nouns"][0])
            for rows in outputs
            for row in rows.select(["image_id", "nouns"]).to_pylist()
        }
        return self._detections.without(set(self._doubted(images)) - seen)
