"""Pretrained text encoders from the Hub or a folder."""

from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from transformers import AutoModel, AutoTokenizer

from kddaug_hf.digests import files_digest
from kddaug_hf.errors import KddaugError, first_line


def load_text_encoder(name: str, cure: str) -> tuple[Any, Any]:
    """The tokenizer and the model. `cure` tells the user how to do without them."""
    try:
        model = AutoModel.from_pretrained(name, trust_remote_code=False, dtype=torch.float32)
        return AutoTokenizer.from_pretrained(name, trust_remote_code=False), model.eval()
    except (OSError, ValueError) as error:
        raise KddaugError(f"The model {name} cannot be loaded ({first_line(error)}). {cure}") from error


def revision_of(name: str) -> str:
    """The Hub commit of a model that was just loaded, or a digest of its folder."""
    if Path(name).is_dir():
        return files_digest(sorted(path for path in Path(name).iterdir() if path.is_file()))
    return Path(hf_hub_download(name, "config.json", local_files_only=True)).parent.name
