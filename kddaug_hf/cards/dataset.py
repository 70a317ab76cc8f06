"""The card of a corpus. Its YAML is what makes `load_dataset` work."""

from pathlib import Path
from typing import Any

import yaml

from kddaug_hf.corpus.schema import ORIGINAL
from kddaug_hf.corpus.store import augmented_configs
from kddaug_hf.digests import digest


def write_dataset_card(path: Path, manifest: dict[str, Any], previous: Path) -> None:
    """Write the card for `manifest`, keeping the text of the `previous` one."""
    default = [ORIGINAL, *augmented_configs(manifest)][-1]
    configs = [
        {
            "config_name": name,
            # `datasets` keys its cache on this YAML, so without the digest it would serve outdated rows.
            "description": f"Content digest {digest(record['splits'])}",
            "data_files": [{"split": split, "path": f"{name}/{split}-*.parquet"} for split in record["splits"]],
            **({"default": True} if name == default else {}),
        }
        for name, record in manifest["configs"].items()
    ]
    text = previous.read_text(encoding="utf-8").split("---\n", 2)[-1] if previous.exists() else "# A VQA corpus\n"
    path.write_text(f"---\n{yaml.safe_dump({'configs': configs}, sort_keys=False)}---\n{text}", encoding="utf-8")
