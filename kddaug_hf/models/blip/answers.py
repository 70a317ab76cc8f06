"""BLIP's answer decoder: the loss of given answers, and the likeliest answers, for packed questions."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from kddaug_hf.models.blip.layers import KeysAndValues, answer_layer, attention_mask, project_keys_and_values
from kddaug_hf.models.blip.questions import EncodedQuestions, Tokens

LONGEST_ANSWER = 20
# An answer less likely than this is given up, unless it is the greedy one.
_LEAST_PROBABILITY = 0.02


class _Decoder:
    """Runs `text_decoder` on more and more tokens, each of which sees its question and some earlier tokens."""

    def __init__(self, model: Any, questions: EncodedQuestions) -> None:
        self._decoder = model.text_decoder
        self._layers = self._decoder.bert.encoder.layer
        self._question_rows = questions.rows
        self._questions = [project_keys_and_values(layer.crossattention, questions.states) for layer in self._layers]
        self._answers: dict[int, KeysAndValues] = {}
        self._starts = questions.rows.new_full((questions.count,), model.decoder_start_token_id)

    def start(self) -> Tensor:
        """The log-probabilities of each answer's first token: (questions, vocabulary)."""
        rows = torch.arange(len(self._starts), device=self._starts.device)
        return self.extend(self._starts, torch.zeros_like(rows), rows, rows[:, None] == rows)

    def extend(self, tokens: Tensor, positions: Tensor, rows: Tensor, visible: Tensor) -> Tensor:
        """The log-probabilities of what follows each new token: (new tokens, vocabulary).

        `rows` gives each one's question. visible: (new tokens, earlier and new tokens).
        """
        states = self._decoder.bert.embeddings(input_ids=tokens[None], position_ids=positions[None])[0]
        answer_mask = attention_mask(visible, states.dtype)
        question_mask = attention_mask(rows[:, None] == self._question_rows, states.dtype)
        for index, layer in enumerate(self._layers):
            keys, values = project_keys_and_values(layer.attention, states)
            if index in self._answers:
                earlier_keys, earlier_values = self._answers[index]
                keys = torch.cat([earlier_keys, keys], 1)
                values = torch.cat([earlier_values, values], 1)
            self._answers[index] = keys, values
            states = answer_layer(layer, states, (keys, values), answer_mask, self._questions[index], question_mask)
        return self._decoder.cls(states).float().log_softmax(1)


def first_token_scores(model: Any, questions: EncodedQuestions) -> Tensor:
    """The log-probability that each question's answer starts with each token: (questions, vocabulary)."""
    return _Decoder(model, questions).start()


def summed_loss(model: Any, questions: EncodedQuestions, labels: Sequence[Sequence[tuple[Tokens, float]]]) -> Tensor:
    """The sum, over each question's answers, of weight x negative log-likelihood.

    An answer's tokens include the one that ends it. Answers of one question that start alike share those tokens.
    """
    start = model.decoder_start_token_id
    places: dict[tuple[int, Tokens], int] = {}
    weights: dict[tuple[int, int], float] = defaultdict(float)
    for row, answers in enumerate(labels):
        for tokens, weight in answers:
            for length, following in enumerate(tokens):
                place = places.setdefault((row, (start, *tokens[:length])), len(places))
                weights[place, following] += weight
    if not places:
        return questions.states.sum().float() * 0

    visible = torch.zeros(len(places), len(places), dtype=torch.bool)
    for (row, prefix), place in places.items():
        visible[place, [places[row, prefix[:length]] for length in range(1, len(prefix) + 1)]] = True
    device = questions.states.device
    inputs = torch.tensor([(prefix[-1], len(prefix) - 1, row) for row, prefix in places], device=device)
    last_tokens, positions, rows = inputs.T
    log_probabilities = _Decoder(model, questions).extend(last_tokens, positions, rows, visible.to(device))

    scored_places, following_tokens = torch.tensor(list(weights), device=device).T
    scored = log_probabilities[scored_places, following_tokens]
    return -(scored * torch.tensor(list(weights.values()), device=device)).sum()


def likeliest_answers(model: Any, questions: EncodedQuestions, count: int) -> list[list[tuple[Tokens, float]]]:
    """Up to `count` answers to each question, with their probabilities, in the order of their first tokens'.

    Each of the likeliest first tokens is continued greedily, so the first answer is that of greedy decoding.
    """
    device = questions.states.device
    decoder = _Decoder(model, questions)
    best = decoder.start().topk(count)
    is_kept = best.values.exp() >= _LEAST_PROBABILITY
    is_kept[:, 0] = True

    # From here on, a tensor has one entry for each branch, or for each branch that is still `live`.
    branch_rows, ranks = is_kept.nonzero().T
    tokens = best.indices[is_kept]
    totals = best.values[is_kept]
    written: list[list[int]] = [[] for _ in branch_rows]
    live = torch.arange(len(branch_rows), device=device)
    visible = torch.eye(questions.count, dtype=torch.bool, device=device)[branch_rows]
    for position in range(1, LONGEST_ANSWER + 1):
        is_wanted = (ranks == 0) | (totals.exp() >= _LEAST_PROBABILITY)
        goes_on = is_wanted[live] & (tokens != model.config.text_config.sep_token_id)
        live = live[goes_on]
        tokens = tokens[goes_on]
        for branch, token in zip(live.tolist(), tokens.tolist(), strict=True):
            written[branch].append(token)
        if not len(live) or position == LONGEST_ANSWER:
            break
        visible = torch.cat([visible[goes_on], torch.eye(len(live), dtype=torch.bool, device=device)], 1)
        gained, tokens = decoder.extend(tokens, torch.full_like(live, position), branch_rows[live], visible).max(1)
        totals[live] += gained

    answers: list[list[tuple[Tokens, float]]] = [[] for _ in range(questions.count)]
    for row, answer, probability in zip(branch_rows.tolist(), written, totals.exp().tolist(), strict=True):
        if not answers[row] or probability >= _LEAST_PROBABILITY:
            answers[row].append((tuple(answer), probability))
    return answers
