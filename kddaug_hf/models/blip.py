"""BLIP's greedy answers to many questions, with each picture encoded once.

The stock modules repeat an image's keys and values for each of its questions, and ignore the mask over a
padded question. This runs their weights on unpadded tokens instead.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

LONGEST_ANSWER = 12


def _heads(states: Tensor, heads: int) -> Tensor:
    """(rows, tokens, size) as (rows, heads, tokens, size / heads)."""
    return states.unflatten(-1, (heads, -1)).transpose(1, 2)


def _attend(queries: Tensor, keys: Tensor, values: Tensor, heads: int, real: Tensor | None = None) -> Tensor:
    """All are (rows, tokens, size). `real`, (rows, tokens), marks the keys that are not padding."""
    mask = None if real is None else real[:, None, None]
    mixed = F.scaled_dot_product_attention(_heads(queries, heads), _heads(keys, heads), _heads(values, heads), mask)
    return mixed.transpose(1, 2).flatten(2)


def _padded(tokens: Tensor, real: Tensor) -> Tensor:
    """Packed (tokens, size) as (rows, longest, size)."""
    padded = tokens.new_zeros(*real.shape, tokens.shape[1])
    padded[real] = tokens
    return padded


def encode_picture(model: Any, pixels: Tensor) -> Tensor:
    """(1, channels, height, width) to (patches, size)."""
    tower = model.vision_model
    states = tower.embeddings(pixels)
    for layer in tower.encoder.layers:
        attention = layer.self_attn
        queries, keys, values = attention.qkv(layer.layer_norm1(states)).chunk(3, -1)
        states = states + attention.projection(_attend(queries, keys, values, attention.num_heads))
        states = states + layer.mlp(layer.layer_norm2(states))
    return tower.post_layernorm(states)[0]


def generate(model: Any, pictures: Sequence[Tensor], questions: Sequence[Sequence[list[int]]]) -> tuple[Tensor, Tensor]:
    """Answer the `questions`, as token ids, about each of the encoded `pictures`.

    Returns the answers' tokens, (questions, LONGEST_ANSWER) padded on the right, and their probabilities.
    """
    lengths = torch.tensor([len(ids) for asked in questions for ids in asked], device=model.device)
    real = torch.arange(int(lengths.max()), device=model.device) < lengths[:, None]
    return _decode(model, _encode_questions(model, pictures, questions, real), real)


def _encode_questions(
    model: Any, pictures: Sequence[Tensor], questions: Sequence[Sequence[list[int]]], real: Tensor
) -> Tensor:
    """The state of every token, packed: (tokens, size)."""
    encoder, heads = model.text_encoder, model.config.text_config.num_attention_heads
    ids = torch.tensor([token for asked in questions for ids in asked for token in ids], device=model.device)
    states = encoder.embeddings(input_ids=ids[None], position_ids=real.nonzero()[None, :, 1])[0]
    sizes = [sum(map(len, asked)) for asked in questions]
    for layer in encoder.encoder.layer:
        own, cross = layer.attention.self, layer.crossattention.self
        queries, keys, values = (_padded(part(states), real) for part in (own.query, own.key, own.value))
        states = layer.attention.output(_attend(queries, keys, values, heads, real)[real], states)
        # Tokens look at a picture independently, so those of all its questions form one sequence.
        seen = [
            _attend(tokens[None], cross.key(picture)[None], cross.value(picture)[None], heads)[0]
            for tokens, picture in zip(cross.query(states).split(sizes), pictures, strict=True)
        ]
        states = layer.feed_forward_chunk(layer.crossattention.output(torch.cat(seen), states))
    return states


def _decode(model: Any, questions: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
    config, decoder, device = model.config.text_config, model.text_decoder, model.device
    heads, layers = config.num_attention_heads, decoder.bert.encoder.layer
    # For each layer: the keys and values of the question, then those of the answer so far.
    memory = [
        [_padded(part(questions), real) for part in (layer.crossattention.self.key, layer.crossattention.self.value)]
        + [questions.new_zeros(len(real), 0, config.hidden_size)] * 2
        for layer in layers
    ]
    answers = torch.full((len(real), LONGEST_ANSWER), config.pad_token_id, device=device)
    log_probability, rows = torch.zeros(len(real), device=device), torch.arange(len(real), device=device)
    tokens = torch.full_like(rows, model.decoder_start_token_id)
    for step in range(LONGEST_ANSWER):
        states = decoder.bert.embeddings(input_ids=tokens[:, None], position_ids=rows.new_full((1, 1), step))
        for layer, kept in zip(layers, memory, strict=True):
            own = layer.attention.self
            kept[2], kept[3] = torch.cat([kept[2], own.key(states)], 1), torch.cat([kept[3], own.value(states)], 1)
            states = layer.attention.output(_attend(own.query(states), kept[2], kept[3], heads), states)
            seen = _attend(layer.crossattention.self.query(states), kept[0], kept[1], heads, real)
            states = layer.feed_forward_chunk(layer.crossattention.output(seen, states))
        best, tokens = decoder.cls(states[:, 0]).float().log_softmax(1).max(1)
        answers[rows, step] = tokens
        log_probability[rows] += best
        unfinished = tokens != config.sep_token_id
        if not unfinished.any():
            break
        if not unfinished.all():
            rows, tokens, real = rows[unfinished], tokens[unfinished], real[unfinished]
            memory = [[part[unfinished] for part in kept] for kept in memory]
    return answers, log_probability.exp()
