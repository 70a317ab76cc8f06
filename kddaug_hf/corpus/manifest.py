"""The JSON files that describe a corpus or a model."""

import json
import re
from pathlib import Path
from typing import Any

from kddaug_hf.digests import digest
from kddaug_hf.errors import KddaugError, first_line
from kddaug_hf.nesting import load_json

FORMAT_VERSION = 2
MANIFEST = "kddaug.json"
NAME = re.compile(r"[A-Za-z0-9][\w-]{0,63}", re.ASCII)


def read_record(path: Path) -> dict[str, Any]:
    """The file's content, if this release knows its format."""
    try:
        record = load_json(path.read_text(encoding="utf-8-sig"), path)
        version = record["format_version"]
    except (ValueError, KeyError, TypeError) as error:
        raise KddaugError(f"{path} is damaged ({first_line(error)}).") from error
    if version not in range(1, FORMAT_VERSION + 1):
        raise KddaugError(
            f"{path} has format version {version}; this release reads 1 to {FORMAT_VERSION}. Upgrade kddaug-hf."
        )
    return record


def record_bytes(record: dict[str, Any]) -> bytes:
    return json.dumps({"format_version": FORMAT_VERSION, **record}, indent=1, ensure_ascii=False).encode() + b"\n"


def read_manifest(path: Path) -> dict[str, Any]:
    """A corpus's manifest. Its names become paths, so none may lead out of the folder."""
    manifest = read_record(path)
    try:
        names = [name for config, record in manifest["configs"].items() for name in (config, *record["splits"])]
    except (KeyError, TypeError, AttributeError) as error:
        raise KddaugError(f"{path} is damaged: it does not list its configs and their splits.") from error
    if wrong := [name for name in names if not NAME.fullmatch(name)]:
        raise KddaugError(f"{path} is damaged: {wrong[0]!r} cannot name a config or a split.")
    for entry in (entry for record in manifest["configs"].values() for entry in record["splits"].values()):
        has_counts = isinstance(entry, dict) and all(type(entry.get(name)) is int for name in ("rows", "files"))
        if not has_counts or "digest" not in entry or not 0 < entry["files"] < 100_000:
            raise KddaugError(f"{path} is damaged: a split does not give its rows, files and digest.")
    return manifest


def shard_name(config: str, split: str, index: int) -> str:
    return f"{config}/{split}-{index:05d}.parquet"


def data_files(configs: dict[str, Any]) -> list[str]:
    """Every parquet file of these configs, relative to the corpus."""
    splits = [(name, split, entry) for name, record in configs.items() for split, entry in record["splits"].items()]
    return [shard_name(name, split, index) for name, split, entry in splits for index in range(entry["files"])]


def augmented_configs(configs: dict[str, Any]) -> list[str]:
    """The configs that a recipe made, oldest first."""
    return [name for name, record in configs.items() if "recipe" in record]


def current_configs(configs: dict[str, Any]) -> list[str]:
    """The augmented configs that are not outdated, oldest first."""
    return [name for name in augmented_configs(configs) if not is_outdated(configs, name)]


def imported_configs(configs: dict[str, Any]) -> list[str]:
    """The configs that came from the source, not from a recipe, a model or a review."""
    return [
        name
        for name, record in configs.items()
        if record.keys().isdisjoint(("recipe", "of", "model")) and name not in ("reviews", "set_aside")
    ]


def audit_rows(audit: dict[str, Any] | None) -> list[tuple[object, ...]]:
    """An audit as a table: the group, its rows, and the accuracy of the labels, the rule alone and the prior."""
    if audit is None:
        return []
    groups = {"all": audit}
    methods = audit["by_method"]
    if len(methods) > 1 or any(group.get("rule") is not None for group in methods.values()):  # Else it repeats `all`.
        groups |= methods
    for band, group in audit["by_confidence"].items():
        groups[f"confidence {band.replace('-', ' to ')}"] = group
    return [
        (name, group["rows"], group["accuracy"], group.get("rule"), group["prior"]) for name, group in groups.items()
    ]


def exported_from(record: dict[str, Any]) -> list[str]:
    """The configs whose rows a config of conversations holds; none for any other config."""
    return record["of"].split(",") if "of" in record else []


def is_outdated(configs: dict[str, Any], name: str) -> bool:
    """Whether a config, or one that it was exported from, was made from other training rows, scenes or pictures."""
    names = exported_from(configs[name]) or [name]
    return any(_is_outdated(configs, configs[one]) for one in names if one in configs)


def _is_outdated(configs: dict[str, Any], record: dict[str, Any]) -> bool:
    from_scenes = record.get("scenes") if "recipe" in record else None
    if from_scenes and "scenes" in configs and seen_by_models(configs)["scenes"] != from_scenes:
        return True
    if record.get("lost_pictures") or record.get("replaced_pictures"):
        return True
    made_from = record.get("made_from")
    return made_from is not None and "original" in configs and made_from != configs["original"]["identity"]


def splits_before_upgrade(record: dict[str, Any]) -> dict[str, Any]:
    """A config's splits with the digests that they were first written with. An upgrade changes files, not rows."""
    return {
        split: {"rows": entry["rows"], "files": entry["files"], "digest": entry.get("upgraded_from", entry["digest"])}
        for split, entry in record["splits"].items()
    }


def seen_by_models(configs: dict[str, Any]) -> dict[str, str]:
    """Names for the corpus's labelled `pictures`, `unlabelled_pictures`, `scenes` and `training_rows`.

    A config that a model made records those that it used.
    """
    names = {}
    if "images" in configs:
        images = configs["images"]
        names["pictures"] = images.get("identity") or digest(splits_before_upgrade(images))
        if images.get("unlabelled"):
            names["unlabelled_pictures"] = images["unlabelled_identity"]
    if "scenes" in configs:
        names["scenes"] = digest(configs["scenes"]["splits"])
    if "original" in configs:
        names["training_rows"] = configs["original"]["identity"]
    return names
