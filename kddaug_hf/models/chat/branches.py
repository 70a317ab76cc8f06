"""Which replies are followed besides the likeliest."""

import math

from torch import Tensor

from kddaug_hf.models.answering import MOST_CANDIDATES

LEAST_PROBABILITY = 0.03


def first_tokens(log_probabilities: Tensor) -> list[tuple[int, float]]:
    """The likeliest first token of a reply, then its likely rivals, each with its log-probability.

    log_probabilities: (vocabulary,).
    """
    best = int(log_probabilities.argmax())  # Of equals `generate` takes the first, which `topk` may not.
    values, tokens = log_probabilities.topk(MOST_CANDIDATES)
    rivals = [
        (token, value)
        for token, value in zip(tokens.tolist(), values.tolist(), strict=True)
        if token != best and value >= math.log(LEAST_PROBABILITY)
    ]
    return [(best, float(values[0])), *rivals][:MOST_CANDIDATES]
