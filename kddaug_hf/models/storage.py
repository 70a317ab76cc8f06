"""A model's folder: `save_pretrained` files, how it was trained, and its card."""

from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa
import torch
import xxhash
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModel

from kddaug_hf.atomic import require_ours, update_folder
from kddaug_hf.cards.document import CARD
from kddaug_hf.cards.model import model_card
from kddaug_hf.corpus.manifest import read_record, record_bytes
from kddaug_hf.digests import digest
from kddaug_hf.errors import KddaugError, first_line
from kddaug_hf.hub.location import Location
from kddaug_hf.models.engine import Engine, EngineConfig
from kddaug_hf.models.files import MODEL_FILES, RECORD
from kddaug_hf.models.own_student import OwnStudent, student_class
from kddaug_hf.models.updn import UpDn, UpDnConfig
from kddaug_hf.scenes.programs import program_texts

Student: TypeAlias = UpDn | Engine | OwnStudent


def require_model_folder(folder: Path) -> None:
    """Refuse to save a model over other files."""
    require_ours(folder, RECORD, "model")


def save_model(model: Student, folder: Path, record: dict[str, Any]) -> None:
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

    def describe(self, model: Student) -> dict[str, str]:
        """The name and revision of the loaded `model`: its Hub commit, or else the digest of its weights."""
        place = self.location.record()
        return {"revision": place.pop("commit", "") or model_digest(model), **place}

    def load(self, student: str | type | None = None) -> Student:
        """The model. A user's own needs its `student` class."""
        name, folder = self.name, self.location.folder
        if not (folder / "config.json").is_file():
            raise KddaugError(
                f"{name} is not a model folder. `kddaug train` makes one; one on the Hub is org/name@tag."
            )
        if self.record.get("student") and not student:
            raise KddaugError(f"{name} is a {self.record['student']}; name that class with --student module:Class.")
        try:
            own = student_class(student) if student else None
            config = (own.config_class if own else AutoConfig).from_pretrained(folder, trust_remote_code=False)
            if not own and not isinstance(config, UpDnConfig | EngineConfig):
                raise KddaugError(f"{name} holds a `{config.model_type}` model, which `kddaug train` did not make.")
            model, report = (own or AutoModel).from_pretrained(
                folder, config=config, use_safetensors=True, dtype=torch.float32, output_loading_info=True
            )
        except (OSError, ValueError, RuntimeError, SafetensorError) as error:
            raise KddaugError(f"The model in {name} cannot be loaded ({first_line(error)}).") from error
        if missing := sorted(report["missing_keys"]):
            raise KddaugError(f"{name} has no weights for {missing[0]}, so it is damaged or of another class.")
        return OwnStudent(model) if own else model


def require_fit(stored: StoredModel, model: Student, size: int, record: dict[str, Any]) -> None:
    """Refuse features of another `size`, or from another model than in training. `record` is their config's."""
    theirs, ours = stored.record.get("detector"), record.get("model")
    if theirs and ours and theirs["revision"] != ours["revision"]:
        raise KddaugError(
            f"{stored.name} was trained on what {theirs['name']} sees, not on this corpus's {ours['name']}."
        )
    if model.config.feature_size != size:
        raise KddaugError(
            f"{stored.name} was trained on regions of {model.config.feature_size} values; this corpus has {size}."
        )


def model_digest(model: Student) -> str:
    """A short name for the model's weights and vocabularies."""
    state = xxhash.xxh3_128()
    for _, tensor in sorted(model.state_dict().items()):
        state.update(tensor.cpu().contiguous().view(-1).view(torch.uint8).numpy())
    config = model.config
    names = [getattr(config, name, None) for name in ("words", "answers", "question_types", "max_words")]
    return digest(state.hexdigest(), *names, *getattr(config, "binary", ()), *getattr(config, "unary", ()))


def model_texts(model: Student, rows: pa.Table) -> pa.Array | pa.ChunkedArray:
    """What `model.tokenize` takes for each row."""
    return program_texts(rows["program"]) if model.reads == "program" else rows["question"]
