"""A fitted teacher as a stored model, which `evaluate`, `predict` and `--teacher` take."""

from typing import Self

import pyarrow as pa
from PIL import Image
from safetensors import SafetensorError

from kddaug_hf.corpus.pictures import PictureStore
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.digests import digest
from kddaug_hf.errors import KddaugError, first_line
from kddaug_hf.models.answering import OnePicture
from kddaug_hf.models.storage import StoredModel
from kddaug_hf.settings.training import ModelSettings, TrainSettings
from kddaug_hf.students.pretrained.student import PretrainedStudent
from kddaug_hf.students.pretrained.teacher import NetworkTeacher
from kddaug_hf.teachers.base import Candidate
from kddaug_hf.teachers.fitted import FittedAnswerer
from kddaug_hf.teachers.neighbours import Neighbours

NEIGHBOURS = "neighbours.safetensors"


class FittedStudent(PretrainedStudent):
    """A tuned BLIP whose answers are mixed with the neighbours'. Only `fit_teacher` makes one."""

    kind = "fitted"
    is_pretrained = False
    _fitted: FittedAnswerer
    _files_digest: str

    @classmethod
    def is_named(cls, settings: TrainSettings) -> bool:
        return False

    @classmethod
    def default_model(cls, corpus: Corpus, settings: TrainSettings) -> None:
        return None

    @classmethod
    def prepare(cls, corpus: Corpus, settings: TrainSettings) -> None:
        raise KddaugError(f"{settings.init} is a fitted teacher, which cannot be trained further. Leave out --init.")

    @classmethod
    def load(cls, stored: StoredModel, settings: ModelSettings) -> Self:
        student = super().load(stored, settings)
        try:
            neighbours = Neighbours.load(stored.folder / NEIGHBOURS)
        except (OSError, SafetensorError) as error:
            raise KddaugError(f"{NEIGHBOURS} in {stored.name} is missing or damaged ({first_line(error)}).") from error
        student._fitted = FittedAnswerer(student, neighbours, stored.record["neighbour_weight"])
        student._files_digest = digest(stored.describe()["revision"], stored.record["neighbour_weight"])
        return student

    @property
    def identity(self) -> str:
        return digest(self.answerer.identity, self._files_digest)

    def teacher(self, corpus: Corpus, settings: ModelSettings) -> NetworkTeacher:
        return NetworkTeacher(self._fitted, PictureStore(corpus), self.identity)

    def predict(self, picture: Image.Image, question: str, settings: ModelSettings) -> list[Candidate]:
        pair = pa.table({"image_id": [OnePicture.image], "question": [question]})
        return self._fitted.answer(OnePicture(picture), pair)[0]
