"""All that a chat model needs of a picture, computed once."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers.utils import ModelOutput

from kddaug_hf.models.answering import Pictures
from kddaug_hf.models.chat.conversation import SAMPLE_PROMPT, Conversation, Question

_TEXT_INPUTS = ("input_ids", "attention_mask", "token_type_ids", "mm_token_type_ids")


def text_tokens(model: Any, conversation: Conversation, prompt: str) -> list[int]:
    """The tokens of a conversation that come after its picture."""
    tokens = conversation.tokens(conversation.text(prompt))
    return tokens[tokens.index(model.config.image_token_id) + 1 :]


@torch.no_grad()
def encode_picture(model: Any, conversation: Conversation, pictures: Pictures, image: str) -> dict[str, Tensor]:
    """The start of any conversation about a picture, up to where `text_tokens` go on.

    Returns `tokens`, (tokens,); their `positions`, (tokens, axes); and `features`, (layers, picture tokens, size).
    The first layer replaces the picture's tokens. Qwen3-VL has more, which it adds inside the language model.
    """
    inputs = conversation.inputs(pictures, Question(image, SAMPLE_PROMPT)).to(device=model.device, dtype=model.dtype)
    tokens = inputs["input_ids"]
    length = tokens.shape[1] - len(text_tokens(model, conversation, SAMPLE_PROMPT))

    if hasattr(model.model, "get_rope_index"):
        positions, _ = model.model.get_rope_index(
            tokens, mm_token_type_ids=inputs["mm_token_type_ids"], image_grid_thw=inputs["image_grid_thw"]
        )
        positions = positions[:, 0].T
    else:
        positions = torch.arange(tokens.shape[1])[:, None]

    picture_inputs = {name: values for name, values in inputs.items() if name not in _TEXT_INPUTS}
    was_training = model.training
    try:
        # The result is kept, so it must be the same whether or not training is under way.
        with torch.autocast(model.device.type, enabled=False):
            output = model.eval().get_image_features(**picture_inputs, return_dict=True)
    finally:
        model.train(was_training)
    layers = [output.pooler_output, *output.get("deepstack_features", [])]
    features = torch.stack([torch.cat(list(layer)) for layer in layers])
    return {"tokens": tokens[0, :length], "positions": positions[:length], "features": features}


def encoder_outputs(pictures: Sequence[dict[str, Tensor]], device: torch.device) -> dict[str, ModelOutput]:
    """Encoded pictures as the models take them, under the keyword `mm_encoder_outputs`."""
    layers = list(zip(*(picture["features"].to(device) for picture in pictures), strict=True))
    return {"image": ModelOutput(pooler_output=list(layers[0]), deepstack_features=layers[1:])}
