"""The JSON files that describe a corpus or a model."""

import json
import re
from pathlib import Path
from typing import Any

from kddaug_hf.digests import digest
from kddaug_hf.errors import KddaugError, first_line

FORMAT_VERSION = 1
MANIFEST = "kddaug.json"
NAME = re.compile(r"[A-Za-z0-9][\w-]{0,63}", re.ASCII)


def read_record(path: Path) -> dict[str, Any]:
    """The file's content, if this release knows its format."""
    try:
        record = json.loads(path.read_text(encoding="utf-8-sig"))
        version = record["format_version"]
    except (ValueError, KeyError, TypeError) as error:
        raise KddaugError(f"{path} is damaged ({first_line(error)}).") from error
    if version != FORMAT_VERSION:
        raise KddaugError(
            f"{path} has format version {version}; this release reads {FORMAT_VERSION}. Upgrade kddaug-hf."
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
        counted = isinstance(entry, dict) and all(type(entry.get(name)) is int for name in ("rows", "files"))
        if not counted or "digest" not in entry or not 0 < entry["files"] < 100_000:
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


def imported_configs(configs: dict[str, Any]) -> list[str]:
    """The configs that came from the source, not from a recipe or a model."""
    return [name for name, record in configs.items() if record.keys().isdisjoint(("recipe", "of", "model"))]


def audit_rows(audit: dict[str, Any] | None) -> list[tuple[object, ...]]:
    """An audit as a table: the group, its rows, and the accuracy of the labels, the rule alone and the prior."""
    if audit is None:
        return []
    bands = {f"confidence {band}": group for band, group in audit["by_confidence"].items()}
    groups = {"all": audit, **audit["by_method"], **bands}
    return [(name, g["rows"], g["accuracy"], g.get("rule"), g["prior"]) for name, g in groups.items()]


def is_outdated(configs: dict[str, Any], name: str) -> bool:
    """Whether a config, or the one that it was exported from, was made from another training split."""
    record = configs.get(configs[name].get("of", name), {})
    if (
        "recipe" in record
        and record.get("scenes")
        and seen_by_models(configs).get("scenes", record["scenes"]) != record["scenes"]
    ):
        return True
    made_from = record.get("made_from")
    return made_from is not None and "original" in configs and made_from != configs["original"]["identity"]


def seen_by_models(configs: dict[str, Any]) -> dict[str, str]:
    """Names for the corpus's `pictures`, `scenes` and `training_rows`. A model-made config records those it used."""
    names = {"pictures": digest(configs["images"]["splits"])} if "images" in configs else {}
    names |= {"scenes": digest(configs["scenes"]["splits"])} if "scenes" in configs else {}
    return names | ({"training_rows": configs["original"]["identity"]} if "original" in configs else {})
