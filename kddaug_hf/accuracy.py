"""VQA accuracy."""

from collections.abc import Sequence

import numpy as np

from kddaug_hf.text.answers import ANSWER_TYPES, leave_one_out_score, normalize, soft_score, trim


def answer_accuracy(prediction: str, human_answers: Sequence[str], official: bool = False) -> float:
    """The soft score of `prediction`. The `official` scorer normalises only where people disagree."""
    form = trim if official and len(set(map(trim, human_answers))) == 1 else normalize
    votes = [form(answer) for answer in human_answers].count(form(prediction))
    return (leave_one_out_score if official else soft_score)(votes, len(human_answers))


def percent(scores: np.ndarray) -> float | None:
    """The mean in percent; None where there is nothing to average."""
    return round(100 * float(scores.mean()), 2) if len(scores) else None


def accuracy_by_type(
    predictions: Sequence[str], human_answers: Sequence[Sequence[str]], types: Sequence[str], official: bool = False
) -> dict[str, float | None]:
    """Accuracy in percent, overall and for each answer type."""
    scores = np.array([answer_accuracy(*row, official) for row in zip(predictions, human_answers, strict=True)])
    kinds = np.array(types)
    return {"overall": percent(scores)} | {kind: percent(scores[kinds == kind]) for kind in ANSWER_TYPES}


def harmonic_mean(in_domain: float, out_of_distribution: float) -> float:
    total = in_domain + out_of_distribution
    return round(2 * in_domain * out_of_distribution / total, 2) if total else 0.0
