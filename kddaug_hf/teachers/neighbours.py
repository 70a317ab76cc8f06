"""Answering a pair from the labelled pairs that resemble it, by kernel ridge regression on their vectors.

A pair has two vectors: one of its question with its picture, and one of the picture alone. The regression
takes no gradient step, and gives in closed form what it would answer about a picture that it had not seen.
Its scores are then weighed with the untuned model's, which knows answers that few labelled pairs have.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file

from kddaug_hf.teachers.evidence import evidence_for, fit_weights, log_probabilities
from kddaug_hf.text.answers import distinct_answers, normalize

Labels = Sequence[Sequence[tuple[str, float]]]

_SHARPNESS = 2.0  # Two pairs have the similarity exp(sharpness x (cosine - 1)).
_RIDGES = (0.03, 0.1, 0.3, 1.0)  # Noisy answers need a larger one. The best on left-out pictures is chosen.
_VECTOR_SHARES = np.array([0.85, 0.15], np.float32)  # Of the cosine: the pair's vector, and the picture's.
_MOST_ANSWERS = 5
_ARRAYS = ("centre", "vectors", "coefficients", "weights")


class SeenPairs(NamedTuple):
    """Pairs as the untuned model sees them.

    vectors: (pairs, 2, size). first_tokens: (pairs, answers), the log-probability that it starts each known answer.
    """

    questions: list[str]
    vectors: np.ndarray
    first_tokens: np.ndarray


@dataclass(frozen=True)
class Neighbours:
    """centre: (2, size). vectors: (rows, 2 x size), of the labelled pairs. coefficients: (rows, answers).

    `weights` are those of the evidence. `known_share` is how often a new picture's answer is among the `answers`.
    """

    answers: list[str]
    centre: np.ndarray
    vectors: np.ndarray
    coefficients: np.ndarray
    weights: np.ndarray
    known_share: float

    def __call__(self, pairs: SeenPairs) -> list[dict[str, float]]:
        """The likeliest answers of each pair, and their probabilities."""
        scores = _similarities(_unit(pairs.vectors - self.centre), self.vectors) @ self.coefficients
        evidence = evidence_for(self.answers, pairs.questions, scores, pairs.first_tokens)
        return _likeliest(self.known_share * np.exp(log_probabilities(evidence, self.weights)), self.answers)

    def save(self, path: Path) -> None:
        metadata = {"answers": json.dumps(self.answers), "known_share": repr(self.known_share)}
        save_file({name: np.ascontiguousarray(getattr(self, name)) for name in _ARRAYS}, path, metadata)

    @classmethod
    def load(cls, path: Path) -> Self:
        with safe_open(path, "np") as file:
            arrays = {name: file.get_tensor(name) for name in _ARRAYS}
            metadata = file.metadata()
            return cls(json.loads(metadata["answers"]), known_share=float(metadata["known_share"]), **arrays)


def known_answers(labels: Labels) -> list[str]:
    """The distinct answers, each as it was first spelt."""
    return distinct_answers(answer for label in labels for answer, _ in label)


def fit_neighbours(pairs: SeenPairs, labels: Labels, pictures: np.ndarray) -> tuple[Neighbours, list[dict[str, float]]]:
    """Neighbours for labelled pairs, and each pair's answers when all the pairs of its picture are left out.

    labels: each row's answers and their weights. pictures: a number for each row's picture.
    """
    answers = known_answers(labels)
    targets = _targets(labels, answers)
    centre = pairs.vectors.mean(0)
    unit_vectors = _unit(pairs.vectors - centre)
    coefficients, left_out_scores = regress(unit_vectors, targets, pictures)

    is_known = _given_for_another_picture(targets, pictures)
    evidence = evidence_for(answers, pairs.questions, left_out_scores, pairs.first_tokens)
    weights = fit_weights(evidence, targets, is_known)
    # As if one more row had a known answer, so that the share is never 0.
    known_share = float(((targets * is_known).sum() + 1) / (targets.sum() + 1))
    left_out = known_share * np.exp(log_probabilities(evidence, weights, is_known)) * is_known
    return Neighbours(answers, centre, unit_vectors, coefficients, weights, known_share), _likeliest(left_out, answers)


def regress(unit_vectors: np.ndarray, targets: np.ndarray, pictures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The regression's coefficients, and what it predicts for each row without the rows of its picture."""
    similarities = _similarities(unit_vectors, unit_vectors).astype(np.float64)
    least_error = np.inf
    for ridge in _RIDGES:
        inverse = np.linalg.inv(similarities + ridge * np.eye(len(similarities)))
        coefficients = inverse @ targets
        left_out = targets - _left_out_residuals(inverse, coefficients, pictures)
        error = np.square(left_out - targets).sum()
        if error < least_error:
            least_error = error
            best = coefficients.astype(np.float32), left_out
    return best


def _targets(labels: Labels, answers: list[str]) -> np.ndarray:
    """Each row's weight on each of the `answers`: (rows, answers)."""
    columns = {normalize(answer): column for column, answer in enumerate(answers)}
    targets = np.zeros((len(labels), len(answers)))
    for row, label in enumerate(labels):
        for answer, weight in label:
            if normalize(answer) in columns:
                targets[row, columns[normalize(answer)]] += weight
    return targets


def _given_for_another_picture(targets: np.ndarray, pictures: np.ndarray) -> np.ndarray:
    """(rows, answers). Only such an answer would be known if the row's picture were new."""
    is_given = np.zeros((pictures.max() + 1, targets.shape[1]), bool)
    np.logical_or.at(is_given, pictures, targets > 0)
    return (is_given.sum(0) - is_given > 0)[pictures]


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


def _likeliest(probabilities: np.ndarray, answers: list[str]) -> list[dict[str, float]]:
    columns = np.argsort(-probabilities, axis=1, kind="stable")[:, :_MOST_ANSWERS]
    return [
        {answers[column]: float(own[column]) for column in own_columns if own[column] > 0}
        for own_columns, own in zip(columns, probabilities, strict=True)
    ]
