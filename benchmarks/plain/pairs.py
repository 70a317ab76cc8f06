"""Making pairs with loops, sorts and whole matrices."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import numpy as np
from torch import Tensor

Row = dict[str, Any]


def nouns_of(pipeline: Any, question: str) -> list[str]:
    """From spaCy's whole `pipeline`, as the authors' code has it. It is only timed: we know more nouns."""
    return [token.lemma_ for token in pipeline(question) if token.pos_ == "NOUN"]


def reasonable_pairs(questions: list[Row], objects: Mapping[str, Collection[str]]) -> Iterator[Row]:
    """Each image with each question whose nouns are all among its `objects`."""
    for image, shown in objects.items():
        for question in questions:
            if all(noun in shown for noun in question["nouns"]):
                yield question | {"image_id": image}


def most_relevant(
    pairs: list[Row], image: Callable[[str], np.ndarray], text: Callable[[str], np.ndarray], share: float
) -> list[Row]:
    """The top `share` of `pairs`, with their `relevance`. `image` and `text` give unit vectors."""
    for pair in pairs:
        cosines = [text(f"a photo of a {noun}").astype(float) @ image(pair["image_id"]) for noun in pair["nouns"]]
        pair["relevance"] = float(np.float32(sum(cosines) / len(cosines)))
    return sorted(pairs, key=lambda pair: -pair["relevance"])[: round(share * len(pairs))]


def nearest(vectors: Tensor, count: int, threshold: float) -> list[list[int]]:
    """For each unit vector, up to `count` others with a cosine over `threshold`, from the matrix of all."""
    values, indices = (vectors @ vectors.T).fill_diagonal_(-1).topk(count)
    return [near[cosines > threshold].tolist() for cosines, near in zip(values, indices, strict=True)]
