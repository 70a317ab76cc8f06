"""Answering a pair from the labelled pairs that resemble it, by kernel ridge regression on their vectors.

It takes no gradient step, and gives in closed form what it would answer about a picture that it had not seen.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Self

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file

from kddaug_hf.text.answers import normalize

# Two pairs with this cosine have the similarity exp(sharpness x (cosine - 1)). The best of each list is chosen.
_SHARPNESSES = (1.0, 2.0, 4.0)
_RIDGES = (0.03, 0.1, 0.3, 1.0)
_MOST_ANSWERS = 5


@dataclass(frozen=True)
class Neighbours:
    """centre: (size,). vectors: (rows, size), of the labelled pairs. coefficients: (rows, answers)."""

    answers: list[str]
    centre: np.ndarray
    vectors: np.ndarray
    coefficients: np.ndarray
    sharpness: float

    def __call__(self, vectors: np.ndarray) -> list[dict[str, float]]:
        """For each pair's vector, the likeliest answers and their probabilities."""
        similarities = _similarities(_unit(vectors - self.centre), self.vectors, self.sharpness)
        return _likeliest(similarities @ self.coefficients, self.answers)

    def save(self, path: Path) -> None:
        arrays = {"centre": self.centre, "vectors": self.vectors, "coefficients": self.coefficients}
        # Metadata with several keys would be written in any order.
        about = json.dumps({"answers": self.answers, "sharpness": self.sharpness})
        save_file({name: np.ascontiguousarray(array) for name, array in arrays.items()}, path, {"about": about})

    @classmethod
    def load(cls, path: Path) -> Self:
        with safe_open(path, "np") as file:
            arrays = {name: file.get_tensor(name) for name in ("centre", "vectors", "coefficients")}
            return cls(**arrays, **json.loads(file.metadata()["about"]))


def fit_neighbours(
    vectors: np.ndarray, labels: Sequence[Sequence[tuple[str, float]]], pictures: np.ndarray
) -> tuple[Neighbours, list[dict[str, float]]]:
    """Neighbours for labelled pairs, and each pair's answers when all the pairs of its picture are left out.

    vectors: (rows, size). labels: each row's answers and their weights. pictures: (rows,), a number for each picture.
    """
    answers, targets = _targets(labels)
    centre = vectors.mean(0)
    unit_vectors = _unit(vectors - centre)
    least_error = np.inf
    for sharpness, ridge in product(_SHARPNESSES, _RIDGES):
        similarities = _similarities(unit_vectors, unit_vectors, sharpness).astype(np.float64)
        inverse = np.linalg.inv(similarities + ridge * np.eye(len(vectors)))
        coefficients = inverse @ targets
        left_out = targets - _left_out_residuals(inverse, coefficients, pictures)
        error = np.square(left_out - targets).sum()
        if error < least_error:
            least_error = error
            best = Neighbours(answers, centre, unit_vectors, coefficients.astype(np.float32), sharpness)
            best_left_out = left_out
    return best, _likeliest(best_left_out, answers)


def _targets(labels: Sequence[Sequence[tuple[str, float]]]) -> tuple[list[str], np.ndarray]:
    """The distinct answers, each as it was first spelt, and each row's weight on each: (rows, answers)."""
    spellings: dict[str, str] = {}
    for label in labels:
        for answer, _ in label:
            spellings.setdefault(normalize(answer), answer)
    columns = {form: column for column, form in enumerate(spellings)}
    targets = np.zeros((len(labels), len(columns)))
    for row, label in enumerate(labels):
        for answer, weight in label:
            targets[row, columns[normalize(answer)]] += weight
    return list(spellings.values()), targets


def _left_out_residuals(inverse: np.ndarray, coefficients: np.ndarray, pictures: np.ndarray) -> np.ndarray:
    """Each row's target, minus what a regression without its picture's rows predicts."""
    residuals = np.empty_like(coefficients)
    for picture in np.unique(pictures):
        rows = np.flatnonzero(pictures == picture)
        residuals[rows] = np.linalg.solve(inverse[np.ix_(rows, rows)], coefficients[rows])
    return residuals


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)


def _similarities(first: np.ndarray, second: np.ndarray, sharpness: float) -> np.ndarray:
    return np.exp(sharpness * (first @ second.T - 1))


def _likeliest(scores: np.ndarray, answers: list[str]) -> list[dict[str, float]]:
    """A regression's scores can be negative or add up to more than 1; probabilities cannot."""
    columns = np.argsort(-scores, axis=1, kind="stable")[:, :_MOST_ANSWERS]
    best = np.take_along_axis(scores, columns, 1).clip(0)
    best /= best.sum(1, keepdims=True).clip(1)
    return [
        {answers[column]: float(score) for column, score in zip(own_columns, own_scores, strict=True) if score > 0}
        for own_columns, own_scores in zip(columns, best, strict=True)
    ]
