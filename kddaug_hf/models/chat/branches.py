"""Which replies are followed besides the greedy one."""

import math

from torch import Tensor

from kddaug_hf.models.answering import MOST_CANDIDATES
from kddaug_hf.models.chat.conversation import Conversation, Reply

LEAST_PROBABILITY = 0.03


def rivals(conversation: Conversation, start: Reply, next_step: Tensor) -> list[Reply]:
    """The likely ways to go on from the `start` of the greedy reply, other than the likeliest.

    Replies part ways only before their first visible character. That may be the second token: many tokenizers
    write a number as a space and then digits. next_step: log-probabilities, (vocabulary,).
    """
    if conversation.decode(start.tokens):
        return []
    best = int(next_step.argmax())  # Of equals `generate` takes the first, which `topk` may not.
    least = math.log(LEAST_PROBABILITY) - sum(start.log_probabilities)
    values, tokens = next_step.topk(MOST_CANDIDATES)
    return [
        Reply([*start.tokens, token], [*start.log_probabilities, value])
        for token, value in zip(tokens.tolist(), values.tolist(), strict=True)
        if token != best and value >= least
    ]
