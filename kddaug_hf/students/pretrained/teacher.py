"""A pretrained student, answering questions about a corpus's pictures."""

import pyarrow as pa

from kddaug_hf.corpus.pictures import PictureStore
from kddaug_hf.models.answering import Answerer, positions_by_picture
from kddaug_hf.progress import bar
from kddaug_hf.teachers.base import Candidate

_PAIRS_AT_ONCE = 64


class NetworkTeacher:
    needs = "images"

    def __init__(self, network: Answerer, pictures: PictureStore, identity: str) -> None:
        self.identity = identity
        self._network = network
        self._pictures = pictures

    def answer(self, pairs: pa.Table) -> list[list[Candidate]]:
        by_picture = positions_by_picture(pairs)
        self._pictures.require(by_picture)
        chunks: list[list[int]] = [[]]
        for positions in by_picture.values():
            if len(chunks[-1]) >= _PAIRS_AT_ONCE:
                chunks.append([])
            chunks[-1] += positions

        answers: dict[int, list[Candidate]] = {}
        with bar("Answering pairs", total=len(pairs)) as progress:
            for chunk in filter(None, chunks):
                answers |= zip(chunk, self._network.answer(self._pictures, pairs.take(chunk)), strict=True)
                progress.update(len(chunk))
        return [answers[position] for position in range(len(pairs))]
