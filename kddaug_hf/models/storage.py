"""A model's folder: the student's own files, how it was trained, and its card."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoModel

from kddaug_hf.atomic import require_ours, update_folder
from kddaug_hf.cards.document import CARD
from kddaug_hf.cards.model import model_card
from kddaug_hf.corpus.manifest import read_record, record_bytes
from kddaug_hf.digests import files_digest
from kddaug_hf.errors import KddaugError, first_line
from kddaug_hf.hub.location import Location
from kddaug_hf.models.files import RECORD, model_files


def require_model_folder(folder: Path) -> None:
    """Refuse to save a model over other files."""
    require_ours(folder, RECORD, "model")


def save_model(write_files: Callable[[Path], None], folder: Path, record: dict[str, Any]) -> None:
    """Replace the model in `folder`, all at once."""
    require_model_folder(folder)
    earlier = StoredModel(folder).record
    with update_folder(folder) as stage:
        write_files(stage)
        (stage / CARD).unlink(missing_ok=True)  # A library's own card.
        files = sorted(path.relative_to(stage).as_posix() for path in stage.rglob("*") if path.is_file())
        record = record | {"files": files}
        (stage / RECORD).write_bytes(record_bytes(record))
        (stage / CARD).write_text(model_card(record, folder / CARD), encoding="utf-8")
    for name in set(model_files(earlier)) - set(model_files(record)):
        (folder / name).unlink(missing_ok=True)


class StoredModel:
    """A model in a folder or at `org/name@tag`. `record` says how it was trained, and is empty if that is unknown."""

    def __init__(self, name: str | Path) -> None:
        self.name = name
        self.location = Location(name, "model", [RECORD, "config.json"])
        path = self.location.folder / RECORD
        self.record = read_record(path) if path.is_file() else {}

    @property
    def folder(self) -> Path:
        """Where its files are, downloaded now if need be."""
        self.location.fetch(model_files(self.record))
        return self.location.folder

    def describe(self) -> dict[str, str]:
        """Its name and revision: its Hub commit, or else the digest of its files."""
        place = self.location.record()
        files = [self.folder / name for name in model_files(self.record) if name != RECORD]
        return {"revision": place.pop("commit", "") or files_digest(files), **place}

    def load(self, network_class: Any = AutoModel) -> Any:
        """The network that `save_pretrained` wrote here."""
        try:
            network, report = network_class.from_pretrained(
                self.folder,
                use_safetensors=True,
                trust_remote_code=False,
                dtype=torch.float32,
                output_loading_info=True,
            )
        except (OSError, ValueError, RuntimeError, SafetensorError) as error:
            raise KddaugError(f"The model in {self.name} cannot be loaded ({first_line(error)}).") from error
        if missing := sorted(report["missing_keys"]):
            raise KddaugError(f"{self.name} has no weights for {missing[0]}, so it is damaged or of another class.")
        return network
