"""The card of a corpus. Its YAML is what makes `load_dataset` work."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from kddaug_hf.cards.document import render_card
from kddaug_hf.corpus.manifest import audit_rows, augmented_configs
from kddaug_hf.corpus.schema import ORIGINAL, PER_IMAGE
from kddaug_hf.digests import digest


def configs_metadata(configs: dict[str, Any], default: str) -> list[dict[str, Any]]:
    """The `configs` key of a dataset card."""
    return [
        {
            "config_name": name,
            # `datasets` keys its cache on this YAML, so without the digest it would serve outdated rows.
            "description": f"Content digest {digest(record['splits'])}",
            "data_files": [{"split": split, "path": f"{name}/{split}-*.parquet"} for split in record["splits"]],
            **({"default": True} if name == default else {}),
        }
        for name, record in configs.items()
    ]


def dataset_card(
    manifest: dict[str, Any], earlier: Iterable[Path | None], repo: str | None = None, version: str | None = None
) -> str:
    """The card for `manifest`, as `repo@version` or as a folder."""
    configs, augmented = manifest["configs"], augmented_configs(manifest)
    default = [ORIGINAL, *augmented][-1]
    metadata = {
        **({"license": manifest["source"]["license"]} if manifest["source"].get("license") else {}),
        "task_categories": ["visual-question-answering"],
        "tags": ["kddaug", *(["model-labelled"] if augmented else [])],
        "configs": configs_metadata(configs, default),
    }
    return render_card(
        "dataset.md.jinja",
        metadata,
        earlier,
        audit_rows=audit_rows,
        configs=configs,
        augmented=augmented,
        default=default,
        split=next(iter(configs[default]["splits"])),
        per_image=[name for name in configs if name in PER_IMAGE],
        source=manifest["source"],
        withheld=manifest.get("withheld", []),
        repo=repo,
        version=version,
    )
