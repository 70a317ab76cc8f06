"""Pretrained text encoders from the Hub or a folder."""

from typing import Any

import torch
from transformers import AutoModel, AutoTokenizer

from kddaug_hf.errors import KddaugError, first_line


def load_text_encoder(name: str, cure: str) -> tuple[Any, Any]:
    """The tokenizer and the model. `cure` tells the user how to do without them."""
    try:
        model = AutoModel.from_pretrained(name, trust_remote_code=False, dtype=torch.float32)
        return AutoTokenizer.from_pretrained(name, trust_remote_code=False), model.eval()
    except (OSError, ValueError) as error:
        raise KddaugError(f"The model {name} cannot be loaded ({first_line(error)}). {cure}") from error


def revision_of(model: Any) -> str | None:
    """The Hub commit that `model` came from."""
    return getattr(model.config, "_commit_hash", None)
