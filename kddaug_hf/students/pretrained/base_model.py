"""Which pretrained model an adapter belongs to, and finding it again."""

from pathlib import Path

from kddaug_hf.errors import KddaugError
from kddaug_hf.hub.location import split_pinned
from kddaug_hf.models.pretrained import current_revision, revision_of
from kddaug_hf.settings.names import public_name


def describe_base(name: str) -> dict[str, str]:
    """The `name` and `revision` of a model that was just loaded, and its `folder` if it is not from the Hub."""
    revision = revision_of(name)
    if Path(name).is_dir():
        return {"name": public_name(name), "revision": revision, "folder": str(Path(name).resolve())}
    repo, _ = split_pinned(name) or (name, None)
    return {"name": repo, "revision": revision}


def find_base(base: dict[str, str], moved_to: str | None, adapter: str) -> str:
    """What to load for the `base` of an `adapter`: its Hub commit or its folder, unless the user says where it is."""
    if "folder" not in base:
        return moved_to or f"{base['name']}@{base['revision']}"
    place = moved_to or base["folder"]
    if not moved_to and not Path(place).is_dir():
        raise KddaugError(
            f"{adapter} was tuned from the folder {place}, which is not here. Say where it is with --base-model."
        )
    if Path(place).is_dir() and current_revision(place) != base["revision"]:
        raise KddaugError(
            f"{place} has other files than the model that {adapter} was tuned from. Name that one with --base-model."
        )
    return place
