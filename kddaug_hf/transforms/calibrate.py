"""Turning a label's own score into the chance that its answer is right."""

import numpy as np
import pyarrow as pa
from scipy.optimize import minimize
from scipy.special import expit, logit

from kddaug_hf.arrays import factorize
from kddaug_hf.corpus.schema import with_columns
from kddaug_hf.digests import digest
from kddaug_hf.text.answers import ANSWER_TYPES, answer_type
from kddaug_hf.transforms.base import Transform

_EXTREME = 1e-3  # A score nearer to 0 or 1 than this says no more.
_SHARED_PENALTY, _TYPE_PENALTY = 0.3, 3.0
_RULE_PRIOR_ROWS = 2


class Calibrate(Transform):
    """Replaces `confidence` by the accuracy of such labels among the `audited` ones, which have these `scores`.

    A rule's label gets its method's accuracy. A teacher's gets a logistic curve of its own score (Platt scaling),
    which may differ a little by the type of answer. With few audited rows, the curve stays near that score.
    """

    def __init__(self, audited: pa.Table, scores: np.ndarray) -> None:
        by_rule = audited["label_source"].to_numpy() == "rule"
        self._curve = _fit_curve(_curve_inputs(audited.filter(~by_rule)), scores[~by_rule])

        # People seldom ask how many there are of what is not there, so such rows only show the detector's misses.
        counts_absent = (audited["method"].to_numpy() == "absent") & (audited["answer_type"].to_numpy() != "yes/no")
        methods, scores = _rule_names(audited)[by_rule & ~counts_absent], scores[by_rule & ~counts_absent]
        self._any_rule = _smoothed(scores, 0.5)
        self._by_rule = {method: _smoothed(scores[methods == method], self._any_rule) for method in set(methods)}
        super().__init__(digest(self._curve.round(6).tolist(), self._any_rule, self._by_rule))

    def apply(self, rows: pa.Table) -> pa.Table:
        codes, methods = factorize(pa.array(_rule_names(rows), pa.string()))
        of_rules = np.array([self._by_rule.get(method, self._any_rule) for method in methods])[codes]
        of_teachers = expit(_curve_inputs(rows) @ self._curve)
        confidence = np.where(rows["label_source"].to_numpy() == "rule", of_rules, of_teachers)
        return with_columns(rows, confidence=confidence.astype(np.float32))


def _rule_names(rows: pa.Table) -> np.ndarray:
    """One rule says whether an object is there, be its answer yes or no."""
    methods = rows["method"].to_numpy()
    return np.where(methods == "absent", "exist", methods)


def _smoothed(scores: np.ndarray, guess: float) -> float:
    return float((scores.sum() + _RULE_PRIOR_ROWS * guess) / (len(scores) + _RULE_PRIOR_ROWS))


def _curve_inputs(rows: pa.Table) -> np.ndarray:
    """(rows, 8): the log-odds of the label's score and a 1, for all rows and then for each type of answer."""
    log_odds = logit(rows["confidence"].to_numpy().astype(np.float64).clip(_EXTREME, 1 - _EXTREME))
    shared = np.stack([log_odds, np.ones(len(rows))], 1)
    codes, answers = factorize(rows["answer"])
    types = np.array([ANSWER_TYPES.index(answer_type(answer)) for answer in answers], int)[codes]
    return np.concatenate([shared, *(shared * (types == index)[:, None] for index in range(len(ANSWER_TYPES)))], 1)


def _fit_curve(inputs: np.ndarray, scores: np.ndarray) -> np.ndarray:
    unchanged = np.eye(inputs.shape[1])[0]
    penalties = np.array([_SHARED_PENALTY] * 2 + [_TYPE_PENALTY] * (inputs.shape[1] - 2))

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits, change = inputs @ weights, weights - unchanged
        loss = (np.logaddexp(0, logits) - scores * logits).sum() + (penalties * change**2).sum()
        return loss, inputs.T @ (expit(logits) - scores) + 2 * penalties * change

    return minimize(loss_and_gradient, unchanged, jac=True, method="L-BFGS-B").x
