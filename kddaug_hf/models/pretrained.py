"""Pretrained transformers models, from the Hub or a folder."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from transformers import AutoConfig, AutoModel, AutoProcessor, AutoTokenizer

from kddaug_hf.digests import files_digest
from kddaug_hf.errors import KddaugError, first_line
from kddaug_hf.hardware import processes
from kddaug_hf.hub.errors import refusal
from kddaug_hf.hub.location import split_pinned
from kddaug_hf.settings.names import public_name


def load_part(auto_class: Any, name: str, hint: str, **keywords: Any) -> Any:
    """What `auto_class` loads from `name`. `hint` tells the user how to do without it."""
    repo, revision = split_pinned(name) or (name, None)
    try:
        return auto_class.from_pretrained(repo, revision=revision, trust_remote_code=False, **keywords)
    except Exception as error:  # Transport errors come from whichever HTTP library the client uses.
        raise KddaugError(
            f"The model {name} cannot be loaded ({refusal(error) or first_line(error)}). {hint}"
        ) from error


def load_frozen(auto_class: Any, name: str, hint: str, dtype: torch.dtype) -> Any:
    """A model for inference, on this process's device. transformers would fill in missing weights at random."""
    model, report = load_part(auto_class, name, hint, dtype=dtype, output_loading_info=True)
    if missing := sorted(report["missing_keys"]):
        raise KddaugError(f"{name} was not trained for this task: it has no weights for {missing[0]}. {hint}")
    return model.eval().requires_grad_(False).to(processes().device)


def load_processor(name: str, hint: str) -> Any:
    processor = load_part(AutoProcessor, name, hint)
    if not hasattr(processor, "image_processor") or not hasattr(processor, "tokenizer"):
        raise KddaugError(f"{name} does not take both pictures and text. {hint}")
    return processor


def load_text_encoder(name: str, hint: str) -> tuple[Any, Any]:
    """The tokenizer and the float32 model. Several steps of a run ask for the same one, so the last is kept."""
    try:
        return _text_encoder(name, revision_of(name) if Path(name).is_dir() else None)
    except KddaugError as error:
        raise KddaugError(f"{error}{hint}") from error


@lru_cache(maxsize=1)
def _text_encoder(name: str, _revision: str | None) -> tuple[Any, Any]:
    model = load_part(AutoModel, name, "", dtype=torch.float32).eval()
    return load_part(AutoTokenizer, name, ""), model


def revision_of(name: str) -> str:
    """The Hub commit of a model whose configuration was just loaded, or a digest of its folder."""
    if Path(name).is_dir():
        return files_digest(sorted(path for path in Path(name).iterdir() if path.is_file()))
    repo, revision = split_pinned(name) or (name, None)
    return Path(hf_hub_download(repo, "config.json", revision=revision, local_files_only=True)).parent.name


def current_revision(name: str) -> str:
    """`revision_of` a model that need not be loaded."""
    load_part(AutoConfig, name, "Check its name.")
    return revision_of(name)


def describe(name: str) -> dict[str, str]:
    """How a manifest names a model that was just loaded."""
    return {"name": public_name(name), "revision": revision_of(name)}
