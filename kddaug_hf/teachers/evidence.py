"""Weighing several kinds of evidence for each known answer, by a logistic regression with one weight for each kind."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from kddaug_hf.text.answers import normalize

_LEAST_SCORE = 0.03  # Added to the regression's scores, so that other evidence can lift an answer that it scored 0.
_USUAL_WEIGHTS = np.array([1.5, 0.3, 0.0])  # With few rows, the weights stay near these.
_PENALTY = 1.0


def evidence_for(
    answers: Sequence[str], questions: Sequence[str], scores: np.ndarray, first_tokens: np.ndarray
) -> np.ndarray:
    """(pairs, answers, 3): the neighbours' score, the untuned model's, and whether the question names the answer.

    `scores` are the regression's. `first_tokens` are the log-probabilities that the model starts each answer.
    A named answer is likely in "Which is bigger, A or B?", and unlikely in "What is on the A?"; the rows decide.
    """
    forms = [f" {normalize(answer)} " for answer in answers]
    is_named = np.zeros(scores.shape, bool)
    for row, question in enumerate(questions):
        text = f" {normalize(question)} "
        is_named[row] = [form in text for form in forms]
    return np.stack([np.log(scores.clip(0) + _LEAST_SCORE), first_tokens, is_named], 2, dtype=np.float32)


def log_probabilities(evidence: np.ndarray, weights: np.ndarray, allowed: np.ndarray | bool = True) -> np.ndarray:
    """(pairs, answers), among each pair's `allowed` answers."""
    # A finite floor, since a pair may have no allowed answer.
    return log_softmax(np.where(allowed, evidence @ weights, -1e4), 1)


def fit_weights(evidence: np.ndarray, targets: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """The weights under which the `allowed` ones of the `targets`, (pairs, answers), are likeliest."""
    targets = targets * allowed

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        predicted = log_probabilities(evidence, weights, allowed)
        errors = np.exp(predicted) * targets.sum(1, keepdims=True) - targets
        change = weights - _USUAL_WEIGHTS
        loss = -(targets * predicted).sum() + _PENALTY * change @ change
        return loss, np.einsum("pa,pak->k", errors, evidence) + 2 * _PENALTY * change

    return minimize(loss_and_gradient, _USUAL_WEIGHTS, jac=True, method="L-BFGS-B").x
