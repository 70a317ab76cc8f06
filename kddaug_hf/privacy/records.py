"""What a manifest or a model's files may say of the user's own files and folders."""

from pathlib import PureWindowsPath
from typing import Any

# Not among these: the names of unreadable pictures, and how the source's folders were read.
_SHARED_OF_SOURCE = (
    *("license", "stated_license", "credit", "given", "files", "layout", "from_vqa"),
    *("validation", "shared_pictures", "notes", "derived_from", "left_out", "unlabelled_left_out"),
)


def shareable_source(source: dict[str, Any]) -> dict[str, Any]:
    """The part of a manifest's `source` that a card, or a command on the receiver's side, needs."""
    return {key: value for key, value in source.items() if key in _SHARED_OF_SOURCE}


def without_local_paths(value: Any, key: str = "") -> Any:
    """A JSON `value` in which each full path, such as an adapter's `base_model_name_or_path`, is its last part.

    Only fields that are named as places are looked at, since an answer or a token may look like a path.
    """
    if isinstance(value, dict):
        return {name: without_local_paths(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [without_local_paths(item, key) for item in value]
    if isinstance(value, str) and key.endswith(("path", "folder", "_dir", "_file")):
        path = PureWindowsPath(value)  # It takes both kinds of slash.
        if path.anchor:
            return path.name
    return value
