"""Mixing teachers' predictions into one soft label (KDDAug, section 3.3)."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from kddaug_hf.errors import KddaugError
from kddaug_hf.models.scores import cross_entropy

_LEAST_PROBABILITY = 1e-3


def in_domain_marks(bias_branches: Sequence[bool], marked: Sequence[bool]) -> list[bool]:
    """Whether each teacher is in-domain. A model with a bias branch is two teachers, the first in-domain."""
    pairs = zip(bias_branches, marked, strict=True)
    return [mark for has_branch, given in pairs for mark in ([True, False] if has_branch else [given])]


def dynamic_weights(reference: Tensor, logits: Tensor) -> Tensor:
    """Weigh each teacher by its distance from `reference` (Eq. 2 to 4).

    reference: (pairs, answers). logits: (teachers, pairs, answers). Returns (teachers, pairs).
    """
    distances = cross_entropy(reference, logits).clamp_min(1e-30)
    return distances / distances.sum(0)


def with_fallback(logits: Tensor, bias: Tensor, reference: Tensor) -> Tensor:
    """`logits`, in which the answers that a teacher did not score share what is left of its probability.

    They share it as the question type's `bias` does. So an unsure generator is close to the bias, as an unsure
    classifier is. logits: (teachers, pairs, answers), minus infinity where unscored. The others: (pairs, answers).
    """
    left = (1 - torch.sigmoid(logits).sum(2, keepdim=True)).clamp_min(0)
    least = torch.where(reference > 0, _LEAST_PROBABILITY, 1e-13)
    guess = torch.maximum(left * bias, least).clamp_max(1 - _LEAST_PROBABILITY)
    return torch.where(logits.isneginf(), guess.logit(), logits)


def fixed_weights(choice: str, in_domain: Sequence[bool]) -> list[float] | None:
    """The weights, summing to 1, that `choice` gives these teachers; None if it is `dynamic`."""
    if choice == "dynamic":
        return None
    named = {
        "average": [1.0] * len(in_domain),
        "in-domain": [float(marked) for marked in in_domain],
        "out-of-distribution": [float(not marked) for marked in in_domain],
    }
    try:
        weights = named.get(choice) or [float(number) for number in choice.split(",")]
    except ValueError:
        raise KddaugError(
            f"--teacher-weights must be dynamic, {', '.join(named)} or numbers, not {choice!r}."
        ) from None
    if len(weights) != len(in_domain) or min(weights) < 0 or not 0 < sum(weights) < math.inf:
        raise KddaugError(
            f"--teacher-weights {choice} does not fit {len(in_domain)} teachers, {sum(in_domain)} of them in-domain: "
            "each needs a weight, none negative and one above 0. A model with a bias branch counts as two teachers."
        )
    return [weight / sum(weights) for weight in weights]


def mixed_labels(logits: Tensor, weights: Tensor, in_domain: Tensor, initial: Tensor, has_initial: Tensor) -> Tensor:
    """The weighted sum of the predictions, in which an initial answer replaces the in-domain teachers'.

    logits: (teachers, pairs, answers). weights: (teachers, pairs). in_domain: (teachers,). has_initial: (pairs,).
    initial: (pairs, answers + extra), where the extra answers are known to no teacher. Returns the same shape.
    """
    replaced = in_domain[:, None] & has_initial
    labels = initial * (weights * replaced).sum(0)[:, None]
    for teacher, weight in zip(logits, weights * ~replaced, strict=True):
        labels[:, : teacher.shape[1]].addcmul_(torch.sigmoid(teacher), weight[:, None])
    return labels
