"""Pretrained text encoders from the Hub or a folder."""

from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from transformers import AutoModel, AutoTokenizer

from kddaug_hf.digests import files_digest
from kddaug_hf.errors import KddaugError, first_line
from kddaug_hf.hub.location import split_pinned


def load_text_encoder(name: str, cure: str) -> tuple[Any, Any]:
    """The tokenizer and the model. `cure` tells the user how to do without them."""
    repo, revision = split_pinned(name) or (name, None)
    try:
        model = AutoModel.from_pretrained(repo, revision=revision, trust_remote_code=False, dtype=torch.float32)
        return AutoTokenizer.from_pretrained(repo, revision=revision, trust_remote_code=False), model.eval()
    except (OSError, ValueError) as error:
        raise KddaugError(f"The model {name} cannot be loaded ({first_line(error)}). {cure}") from error


def revision_of(name: str) -> str:
    """The Hub commit of a model that was just loaded, or a digest of its folder."""
    if Path(name).is_dir():
        return files_digest(sorted(path for path in Path(name).iterdir() if path.is_file()))
    repo, revision = split_pinned(name) or (name, None)
    return Path(hf_hub_download(repo, "config.json", revision=revision, local_files_only=True)).parent.name
