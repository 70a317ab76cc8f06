"""Asking of a picture what people asked of pictures like it."""

from collections.abc import Iterator, Mapping
from itertools import batched

import numpy as np
import pyarrow as pa
from datasets import Features, Value

from kddaug_hf.arrays import factorize
from kddaug_hf.corpus.schema import row_table, with_columns
from kddaug_hf.digests import content_digest, digest, hashes
from kddaug_hf.text.questions import question_key
from kddaug_hf.text.sensitive import sensitive_among
from kddaug_hf.transforms.base import Rows, Transform, as_table
from kddaug_hf.transforms.pair_ids import mix, pair_ids

# A labelled picture whose cosine is lower by this much counts e times less.
_TEMPERATURE = 0.1
_BLOCK = 64  # Pictures that share one pass over the labelled ones.


class SimilarQuestions(Transform):
    """Pairs each image with `per_picture` questions of the labelled `rows` that it was not asked already.

    A question is drawn as often as pictures like this one were asked it. `vectors` has a vector for the image of each
    row, and for each image to pair. Questions with choices or a context are never moved, nor by default sensitive ones.
    """

    reads = Features({"image_id": Value("string")})

    def __init__(
        self,
        rows: Rows,
        vectors: Mapping[str, np.ndarray],
        per_picture: int = 16,
        seed: int = 0,
        allow_sensitive: bool = False,
    ) -> None:
        table = row_table(as_table(rows))
        self._sources = table.filter(can_move(table, allow_sensitive))
        self._per_picture = per_picture
        self._seed = seed
        self._already_asked = set(zip(table["image_id"].to_pylist(), _question_keys(table), strict=True))
        self._row_questions, self._keys = factorize(pa.array(_question_keys(self._sources), pa.string()))
        self._key_hashes = hashes(self._keys, seed)

        images = sorted(vectors)
        stacked = np.stack([vectors[image] for image in images]).astype(np.float64)
        centred = stacked - stacked.mean(0)
        self._vectors = centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-12)
        self._position = {image: position for position, image in enumerate(images)}
        self._row_pictures, labelled = factorize(self._sources["image_id"])
        self._labelled_vectors = self._vectors[[self._position[image] for image in labelled]]
        by_question = np.argsort(self._row_questions, kind="stable")
        self._rows_asking = np.split(by_question, np.cumsum(np.bincount(self._row_questions))[:-1])
        asked = table.select(["question_id", "image_id", "question", "question_type", "answer_type"]).to_pydict()
        super().__init__(digest(asked, self._keys, images, content_digest(stacked.tobytes()), per_picture, seed))

    def apply(self, rows: pa.Table) -> pa.Table:
        images, sources, cosines = [], [], []
        for image, row_cosines in self._cosines(rows["image_id"].unique().to_pylist()):
            for question in self._draw_questions(image, row_cosines):
                asking = self._rows_asking[question]
                nearest = asking[row_cosines[asking].argmax()]
                images.append(image)
                sources.append(nearest)
                cosines.append(row_cosines[nearest])
        chosen = self._sources.take(pa.array(sources, pa.int64()))
        pairs = row_table(
            {
                "image_id": images,
                "question": chosen["question"],
                "question_type": chosen["question_type"],
                "answer_type": chosen["answer_type"],
                "method": ["similar"] * len(images),
                "source_question_id": chosen["question_id"],
                "relevance": cosines,
            }
        )
        return with_columns(pairs, question_id=pair_ids(pairs))

    def _cosines(self, images: list[str]) -> Iterator[tuple[str, np.ndarray]]:
        """Each image, with its cosine to the picture of each labelled row."""
        for block in batched(images, _BLOCK, strict=False):
            vectors = self._vectors[[self._position[image] for image in block]]
            for image, cosines in zip(block, vectors @ self._labelled_vectors.T, strict=True):
                yield image, cosines[self._row_pictures]

    def _draw_questions(self, image: str, row_cosines: np.ndarray) -> list[int]:
        """Without replacement: each question waits an exponential time at the rate of its weight, and the first win."""
        weights = np.bincount(self._row_questions, np.exp(row_cosines / _TEMPERATURE), len(self._keys))
        uniform = (mix(self._key_hashes + hashes([image], self._seed + 1)) + 1.0) / 2.0**64
        drawn: list[int] = []
        for question in np.argsort(-np.log(uniform) / weights):
            if len(drawn) == self._per_picture:
                break
            if (image, self._keys[question]) in self._already_asked:
                self.tally.dropped["already asked of the image"] += 1
            else:
                drawn.append(question)
        return drawn


def _question_keys(rows: pa.Table) -> list[str]:
    return [question_key(question) for question in rows["question"].to_pylist()]


def can_move(rows: pa.Table, allow_sensitive: bool) -> pa.Array:
    """Whether each row's question may be asked of another picture.

    Choices and a context belong to their own picture, and a sensitive question must not reach strangers' photos.
    """
    sensitive = set() if allow_sensitive else sensitive_among(rows["question"].to_pylist())
    asked = rows.select(["question", "choices", "context"]).to_pylist()
    stays = [bool(row["choices"] or row["context"] or row["question"] in sensitive) for row in asked]
    return pa.array(np.logical_not(stays), pa.bool_())
