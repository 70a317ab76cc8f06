"""A model's folder: `save_pretrained` files, how it was trained, and its card."""

from pathlib import Path
from typing import Any

import torch
import xxhash
from safetensors import SafetensorError
from transformers import AutoConfig

from kddaug_hf.atomic import require_ours, update_folder
from kddaug_hf.cards.document import CARD
from kddaug_hf.cards.model import model_card
from kddaug_hf.corpus.manifest import read_record, record_bytes
from kddaug_hf.digests import digest
from kddaug_hf.errors import KddaugError, first_line
from kddaug_hf.hub.location import Location
from kddaug_hf.models.files import MODEL_FILES, RECORD
from kddaug_hf.models.updn import UpDn, UpDnConfig


def require_model_folder(folder: Path) -> None:
    """Refuse to save a model over other files."""
    require_ours(folder, RECORD, "model")


def save_model(model: UpDn, folder: Path, record: dict[str, Any]) -> None:
    require_model_folder(folder)
    with update_folder(folder) as stage:
        model.save_pretrained(stage)
        (stage / RECORD).write_bytes(record_bytes(record))
        (stage / CARD).write_text(model_card(record, folder / CARD), encoding="utf-8")


class StoredModel:
    """A model in a folder or at `org/name@tag`. `record` says how it was trained, and is empty if that is unknown."""

    def __init__(self, name: str | Path) -> None:
        self.name, self.location = name, Location(name, "model", MODEL_FILES)
        path = self.location.folder / RECORD
        self.record = read_record(path) if path.is_file() else {}

    def describe(self, model: UpDn) -> dict[str, str]:
        """The name and revision of the loaded `model`: its Hub commit, or else the digest of its weights."""
        place = self.location.record()
        return {"revision": place.pop("commit", "") or model_digest(model), **place}

    def load(self, feature_size: int | None = None) -> UpDn:
        """The model, which must take regions of `feature_size` values."""
        name, folder = self.name, self.location.folder
        if not (folder / "config.json").is_file():
            raise KddaugError(
                f"{name} is not a model folder. `kddaug train` makes one; one on the Hub is org/name@tag."
            )
        try:
            config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
            if not isinstance(config, UpDnConfig):
                raise KddaugError(f"{name} holds a `{config.model_type}` model; only UpDn models can be used.")
            if feature_size and config.feature_size != feature_size:
                raise KddaugError(
                    f"{name} was trained on regions of {config.feature_size} values; this corpus has {feature_size}."
                )
            return UpDn.from_pretrained(folder, config=config, use_safetensors=True, dtype=torch.float32)
        except (OSError, ValueError, RuntimeError, SafetensorError) as error:
            raise KddaugError(f"The model in {name} cannot be loaded ({first_line(error)}).") from error


def require_same_detector(stored: StoredModel, features: dict[str, Any]) -> None:
    """Two detectors' features can have one size and nothing else in common. `features` is that config's record."""
    theirs, ours = stored.record.get("detector"), features.get("model")
    if theirs and ours and theirs["revision"] != ours["revision"]:
        raise KddaugError(
            f"{stored.name} was trained on features from {theirs['name']}; this corpus has those of another, {ours['name']}."
        )


def load_model(name: str | Path, feature_size: int) -> UpDn:
    return StoredModel(name).load(feature_size)


def model_digest(model: UpDn) -> str:
    """A short name for the model's weights and vocabularies."""
    state = xxhash.xxh3_128()
    for _, tensor in sorted(model.state_dict().items()):
        state.update(tensor.cpu().contiguous().view(-1).view(torch.uint8).numpy())
    config = model.config
    return digest(state.hexdigest(), config.words, config.answers, config.question_types, config.max_words)
