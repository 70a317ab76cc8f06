"""BLIP's layers, run on packed tokens: many questions or answers in one sequence, with no padding.

The stock modules repeat a picture's keys and values for each of its questions. These functions call the same
linear layers, so LoRA adapters apply, and keep the sequences apart with masks instead.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

KeysAndValues = tuple[Tensor, Tensor]


def split_heads(states: Tensor, heads: int) -> Tensor:
    """(tokens, size) as (heads, tokens, size / heads)."""
    return states.unflatten(1, (heads, -1)).transpose(0, 1).contiguous()


def attend(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None = None) -> Tensor:
    """Attention, as (queries, size). The inputs are split by head; `mask` comes from `attention_mask`."""
    if queries.is_cpu and queries.dtype == torch.bfloat16:
        # On a CPU, plain bfloat16 products are two to six times as fast as the fused kernel.
        scores = (queries * queries.shape[2] ** -0.5) @ keys.transpose(1, 2)
        if mask is not None:
            scores += mask
        mixed = scores.softmax(2) @ values
    else:
        mixed = F.scaled_dot_product_attention(queries[None], keys[None], values[None], mask)[0]
    return mixed.transpose(0, 1).flatten(1)


def attention_mask(visible: Tensor, dtype: torch.dtype) -> Tensor:
    """What to add to the attention scores so that a query sees only its `visible` keys: (queries, keys)."""
    return torch.zeros_like(visible, dtype=dtype).masked_fill(~visible, -torch.inf)


def project_queries(attention: Any, states: Tensor) -> Tensor:
    return split_heads(attention.self.query(states), attention.self.num_attention_heads)


def project_keys_and_values(attention: Any, states: Tensor) -> KeysAndValues:
    heads = attention.self.num_attention_heads
    return split_heads(attention.self.key(states), heads), split_heads(attention.self.value(states), heads)


def encode_pixels(tower: Any, pixels: Tensor) -> Tensor:
    """The vision tower's output for one picture: (1, channels, height, width) to (patches, size)."""
    states = tower.embeddings(pixels)[0]
    for layer in tower.encoder.layers:
        attention = layer.self_attn
        projected = attention.qkv(layer.layer_norm1(states)).chunk(3, 1)
        queries, keys, values = (split_heads(part, attention.num_heads) for part in projected)
        states = states + attention.projection(attend(queries, keys, values))
        states = states + layer.mlp(layer.layer_norm2(states))
    return tower.post_layernorm(states)


def question_layer(layer: Any, states: Tensor, mask: Tensor, pictures: list[KeysAndValues], sizes: list[int]) -> Tensor:
    """One layer of the question encoder. The first `sizes[0]` tokens ask about `pictures[0]`, and so on."""
    queries = project_queries(layer.attention, states)
    keys, values = project_keys_and_values(layer.attention, states)
    states = layer.attention.output(attend(queries, keys, values, mask), states)

    queries_by_picture = project_queries(layer.crossattention, states).split(sizes, 1)
    seen = [attend(asked, *picture) for asked, picture in zip(queries_by_picture, pictures, strict=True)]
    return layer.feed_forward_chunk(layer.crossattention.output(torch.cat(seen), states))


def answer_layer(
    layer: Any,
    states: Tensor,
    answers: KeysAndValues,
    answer_mask: Tensor,
    questions: KeysAndValues,
    question_mask: Tensor,
) -> Tensor:
    """One layer of the answer decoder. `answers` covers the answers' tokens so far, including these."""
    queries = project_queries(layer.attention, states)
    states = layer.attention.output(attend(queries, *answers, answer_mask), states)
    queries = project_queries(layer.crossattention, states)
    seen = attend(queries, *questions, question_mask)
    return layer.feed_forward_chunk(layer.crossattention.output(seen, states))
