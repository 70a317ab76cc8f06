"""Answering a pair from the labelled pairs that resemble it, by kernel ridge regression on their vectors.

A pair has two vectors: one of its question with its picture, and one of the picture alone. The regression
takes no gradient step, and gives in closed form what it would answer about a picture that it had not seen.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file

from kddaug_hf.text.answers import normalize

_SHARPNESS = 2.0  # Two pairs have the similarity exp(sharpness x (cosine - 1)).
_RIDGES = (0.03, 0.1, 0.3, 1.0)  # Noisy answers need a larger one. The best on left-out pictures is chosen.
_VECTOR_SHARES = np.array([0.85, 0.15], np.float32)  # Of the cosine: the pair's vector, and the picture's.
_MOST_ANSWERS = 5


@dataclass(frozen=True)
class Neighbours:
    """centre: (2, size). vectors: (rows, 2 x size), of the labelled pairs. coefficients: (rows, answers)."""

    answers: list[str]
    centre: np.ndarray
    vectors: np.ndarray
    coefficients: np.ndarray

    def __call__(self, vectors: np.ndarray) -> list[dict[str, float]]:
        """The likeliest answers of each pair, and their probabilities. vectors: (pairs, 2, size)."""
        similarities = _similarities(_unit(vectors - self.centre), self.vectors)
        return _likeliest(similarities @ self.coefficients, self.answers)

    def save(self, path: Path) -> None:
        arrays = {"centre": self.centre, "vectors": self.vectors, "coefficients": self.coefficients}
        metadata = {"answers": json.dumps(self.answers)}
        save_file({name: np.ascontiguousarray(array) for name, array in arrays.items()}, path, metadata)

    @classmethod
    def load(cls, path: Path) -> Self:
        with safe_open(path, "np") as file:
            arrays = {name: file.get_tensor(name) for name in ("centre", "vectors", "coefficients")}
            return cls(json.loads(file.metadata()["answers"]), **arrays)


def fit_neighbours(
    vectors: np.ndarray, labels: Sequence[Sequence[tuple[str, float]]], pictures: np.ndarray
) -> tuple[Neighbours, list[dict[str, float]]]:
    """Neighbours for labelled pairs, and each pair's answers when all the pairs of its picture are left out.

    vectors: (rows, 2, size). labels: each row's answers and their weights. pictures: a number for each row's picture.
    """
    answers, targets = _targets(labels)
    centre = vectors.mean(0)
    unit_vectors = _unit(vectors - centre)
    similarities = _similarities(unit_vectors, unit_vectors).astype(np.float64)
    least_error = np.inf
    for ridge in _RIDGES:
        inverse = np.linalg.inv(similarities + ridge * np.eye(len(vectors)))
        coefficients = inverse @ targets
        left_out = targets - _left_out_residuals(inverse, coefficients, pictures)
        error = np.square(left_out - targets).sum()
        if error < least_error:
            least_error = error
            best = Neighbours(answers, centre, unit_vectors, coefficients.astype(np.float32))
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
    """Each pair's two vectors, joined into one of length 1."""
    lengths = np.linalg.norm(vectors, axis=2, keepdims=True).clip(1e-12)
    return np.concatenate(np.sqrt(_VECTOR_SHARES)[:, None, None] * (vectors / lengths).swapaxes(0, 1), 1)


def _similarities(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.exp(_SHARPNESS * (first @ second.T - 1))


def _likeliest(scores: np.ndarray, answers: list[str]) -> list[dict[str, float]]:
    """A regression's scores can be negative or add up to more than 1; probabilities cannot."""
    columns = np.argsort(-scores, axis=1, kind="stable")[:, :_MOST_ANSWERS]
    best = np.take_along_axis(scores, columns, 1).clip(0)
    best /= best.sum(1, keepdims=True).clip(1)
    return [
        {answers[column]: float(score) for column, score in zip(own_columns, own_scores, strict=True) if score > 0}
        for own_columns, own_scores in zip(columns, best, strict=True)
    ]
