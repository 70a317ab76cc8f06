"""A pretrained student, answering questions about a corpus's pictures."""

import pyarrow as pa

from kddaug_hf.corpus.pictures import PictureStore
from kddaug_hf.models.answering import Answerer, picture_chunks
from kddaug_hf.teachers.base import Candidate


class NetworkTeacher:
    needs = "images"

    def __init__(self, network: Answerer, pictures: PictureStore, identity: str) -> None:
        self.identity = identity
        self._network = network
        self._pictures = pictures

    def answer(self, pairs: pa.Table) -> list[list[Candidate]]:
        self._pictures.require(pairs["image_id"].unique().to_pylist())
        answers: dict[int, list[Candidate]] = {}
        for chunk in picture_chunks(pairs):
            answers |= zip(chunk, self._network.answer(self._pictures, pairs.take(chunk)), strict=True)
        return [answers[position] for position in range(len(pairs))]
