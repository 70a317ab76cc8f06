"""A model's folder: `save_pretrained` files, how it was trained, and its card."""

from pathlib import Path
from typing import Any

import torch
import xxhash
from safetensors import SafetensorError
from transformers import AutoConfig

from kddaug_hf.atomic import finish_update, require_ours, update_folder
from kddaug_hf.corpus.store import read_record, write_record
from kddaug_hf.digests import digest
from kddaug_hf.errors import KddaugError, first_line
from kddaug_hf.models.updn import UpDn, UpDnConfig

RECORD = "training.json"


def require_model_folder(folder: Path) -> None:
    """Refuse to save a model over other files."""
    require_ours(folder, RECORD, "model")


def save_model(model: UpDn, folder: Path, record: dict[str, Any]) -> None:
    require_model_folder(folder)
    with update_folder(folder) as stage:
        model.save_pretrained(stage)
        write_record(stage / RECORD, record)


def model_record(folder: str | Path) -> dict[str, Any]:
    """How the model was trained; empty if that is not known."""
    finish_update(Path(folder))
    return read_record(Path(folder) / RECORD) if (Path(folder) / RECORD).is_file() else {}


def load_model(folder: str | Path, feature_size: int) -> UpDn:
    """The model in `folder`, which must take regions of `feature_size` values."""
    model_record(folder)
    if not (Path(folder) / "config.json").is_file():
        raise KddaugError(f"{folder} is not a model folder: it has no config.json. `kddaug train` makes one.")
    try:
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        if not isinstance(config, UpDnConfig):
            raise KddaugError(f"{folder} holds a `{config.model_type}` model; only UpDn models can be used.")
        if config.feature_size != feature_size:
            raise KddaugError(
                f"{folder} was trained on regions of {config.feature_size} values; this corpus has {feature_size}."
            )
        return UpDn.from_pretrained(folder, config=config, use_safetensors=True, dtype=torch.float32)
    except (OSError, ValueError, SafetensorError) as error:
        raise KddaugError(f"The model in {folder} cannot be loaded ({first_line(error)}).") from error


def model_digest(model: UpDn) -> str:
    """A short name for the model's weights and vocabularies."""
    state = xxhash.xxh3_128()
    for _, tensor in sorted(model.state_dict().items()):
        state.update(tensor.cpu().contiguous().view(-1).view(torch.uint8).numpy())
    config = model.config
    return digest(state.hexdigest(), config.words, config.answers, config.question_types, config.max_words)
