"""The card of a corpus. Its YAML is what makes `load_dataset` work."""

from pathlib import Path
from typing import Any

from kddaug_hf.cards.document import CONFIG_DESCRIPTION, render_card
from kddaug_hf.corpus.manifest import audit_rows, augmented_configs, exported_from, is_outdated, shard_name
from kddaug_hf.corpus.schema import PER_IMAGE, REVIEW_CONFIGS, REVIEWS, SET_ASIDE
from kddaug_hf.digests import digest
from kddaug_hf.reviews.precision import review_sentence


def configs_metadata(configs: dict[str, Any], default: str) -> list[dict[str, Any]]:
    """The `configs` key of a dataset card."""
    return [
        {
            "config_name": name,
            # `datasets` keys its cache on this YAML, so without the digest it would serve outdated rows.
            "description": f"{CONFIG_DESCRIPTION} {digest(record['splits'])}",
            "data_files": [
                {"split": split, "path": [shard_name(name, split, index) for index in range(entry["files"])]}
                for split, entry in record["splits"].items()
            ],
            **({"default": True} if name == default else {}),
        }
        for name, record in configs.items()
    ]


def dataset_card(
    manifest: dict[str, Any],
    local: Path,
    remote: Path | None = None,
    repo: str | None = None,
    version: str | None = None,
) -> str:
    """The card for `manifest`, as `repo@version` or as a folder."""
    # Outdated rows may include today's test rows, so `load_dataset` is not told of them.
    configs = {
        name: record for name, record in manifest["configs"].items() if not is_outdated(manifest["configs"], name)
    }
    augmented = augmented_configs(configs)
    labelled = [name for name in augmented if configs[name]["audit"]]
    reviews = {name: review_sentence(configs[name].get("review")) for name in augmented}
    default = augmented[-1] if augmented else next(name for name in configs if name not in REVIEW_CONFIGS)
    metadata = {
        **({"license": manifest["source"]["license"]} if manifest["source"].get("license") else {}),
        "task_categories": ["visual-question-answering"],
        "tags": ["kddaug", *(["model-labelled"] if labelled else [])],
        "configs": configs_metadata(configs, default),
    }
    return render_card(
        "dataset.md.jinja",
        metadata,
        local,
        remote,
        audit_rows=audit_rows,
        exported_from=exported_from,
        configs=configs,
        holds={name: _what_it_holds(name, record) for name, record in configs.items()},
        augmented=augmented,
        labelled=labelled,
        reviewed={name: sentence for name, sentence in reviews.items() if sentence},
        default=default,
        split=next(iter(configs[default]["splits"])),
        per_image=[name for name in configs if name in PER_IMAGE],
        conversations={name: record for name, record in configs.items() if "of" in record},
        source=manifest["source"],
        withheld=manifest.get("withheld", []),
        repo=repo,
        version=version,
    )


def _what_it_holds(name: str, record: dict[str, Any]) -> str:
    if "recipe" in record:
        return "model-labelled rows" if record["audit"] else "template rows"
    if "of" in record:
        unit = "question" if record.get("turns") == "one" else "picture"
        return f"{' and '.join(exported_from(record))} as conversations, one row for each {unit}"
    if name in PER_IMAGE:
        return "one row for each image"
    if name == REVIEWS:
        return "reviewers' decisions"
    if name == SET_ASIDE:
        return "rows that a review removed or changed"
    return "the source's rows"
