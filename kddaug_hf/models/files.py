"""The files of a model's folder, besides its card."""

from pathlib import PureWindowsPath
from typing import Any

from kddaug_hf.errors import KddaugError

RECORD = "training.json"
_VERSION_1_FILES = ["config.json", "model.safetensors"]


def model_files(record: dict[str, Any]) -> list[str]:
    """The files that a model's training `record` lists, and the record's own. None may lead out of the folder."""
    names = record.get("files", _VERSION_1_FILES)
    for name in names:
        path = PureWindowsPath(name)  # It takes both kinds of slash.
        if path.anchor or ".." in path.parts:
            raise KddaugError(f"The model's {RECORD} lists {name}, which is outside its folder.")
    return [*names, RECORD]
