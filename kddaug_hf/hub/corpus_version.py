"""The files of a corpus's version on the Hub."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from kddaug_hf.cards.document import CARD
from kddaug_hf.corpus.card import dataset_card
from kddaug_hf.corpus.manifest import (
    FORMAT_VERSION,
    MANIFEST,
    augmented_configs,
    data_files,
    exported_from,
    read_manifest,
    record_bytes,
    shard_name,
)
from kddaug_hf.corpus.schema import ORIGINAL, REVIEW_CONFIGS, REVIEWS, SET_ASIDE, SOURCE_CONFIGS, schema_of
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.corpus.upgrade import columns_to_upgrade
from kddaug_hf.digests import files_digest
from kddaug_hf.errors import KddaugError, some
from kddaug_hf.hub.upload import Files, NewVersion
from kddaug_hf.limits import require_space
from kddaug_hf.privacy.records import shareable_source
from kddaug_hf.privacy.tables import PICTURE_COLUMNS, with_clean_pictures
from kddaug_hf.progress import bar
from kddaug_hf.report.page import REPORT, render_report
from kddaug_hf.settings.names import PIXELS


def shared_part(corpus: Corpus, without: Collection[str]) -> Corpus:
    """`corpus`, made to forget the configs that stay behind and what it knows of the user's own files."""
    if unknown := sorted(set(without) - corpus.configs.keys() - SOURCE_CONFIGS - REVIEW_CONFIGS.keys()):
        raise KddaugError(
            f"--without: {corpus.name} has no config {some(unknown)} (it has {', '.join(corpus.configs)})."
        )
    behind = _with_their_copies(corpus.configs, without)
    configs = {name: record for name, record in corpus.configs.items() if name not in behind}
    for config in configs:
        corpus.require_current(config)
    if configs.keys().isdisjoint((ORIGINAL, "scenes")) and not augmented_configs(configs):
        raise KddaugError("--without leaves no questions to share.")
    if REVIEWS in behind:
        configs = {name: _without_reviewers(record) for name, record in configs.items()}
    if REVIEWS in behind or ORIGINAL in behind:
        configs = {name: _without_dropped_rows(record) for name, record in configs.items()}

    withheld = {*corpus.manifest.get("withheld", ()), *(behind & corpus.configs.keys() & SOURCE_CONFIGS)}
    corpus.configs = configs
    corpus.manifest = {
        "format_version": FORMAT_VERSION,
        "source": shareable_source(corpus.manifest["source"]),
        "configs": configs,
        "withheld": sorted(withheld),
    }
    return corpus


def _with_their_copies(configs: dict[str, Any], without: Collection[str]) -> set[str]:
    """The configs named in `without`, and those that hold some of the same pixels or rows."""
    behind = set(without)
    if "images" in behind and configs.get("grid", {}).get("model", {}).get("name") == PIXELS:
        behind.add("grid")
    if not behind.isdisjoint([REVIEWS, *augmented_configs(configs)]):
        behind.add(SET_ASIDE)
    for name, record in configs.items():
        if exported_from(record) and not behind.isdisjoint(["images", *exported_from(record)]):
            behind.add(name)
    return behind


def _without_reviewers(record: dict[str, Any]) -> dict[str, Any]:
    if not record.get("review"):
        return record
    unnamed = [reviewer | {"name": None} for reviewer in record["review"]["reviewers"]]
    return record | {"review": record["review"] | {"reviewers": unnamed}}


def _without_dropped_rows(record: dict[str, Any]) -> dict[str, Any]:
    """A step's examples of what it dropped may be the source's own rows, or those that a reviewer rejected."""
    if "steps" not in record:
        return record
    return record | {"steps": [step | {"examples": {}} for step in record["steps"]]}


def corpus_files(corpus: Corpus, new: NewVersion, scratch: Path) -> tuple[Files, Collection[str]]:
    """What to send, and what earlier pushes sent. Only files that the manifest names can go."""
    for config in corpus.configs:
        corpus.require_intact(config)
    files: Files = {}
    configs = {}
    for config, record in corpus.configs.items():
        splits = {}
        for split, entry in record["splits"].items():
            stored = corpus.files(config, split)
            paths = [_shared_file(corpus, config, path, scratch) for path in stored]
            files |= {shard_name(config, split, index): path for index, path in enumerate(paths)}
            if paths != stored:
                # The rows are the same, so whatever was made from them still counts as current.
                entry = entry | {"digest": files_digest(paths), "upgraded_from": corpus.digest(config, split)}
            splits[split] = entry
        configs[config] = record | {"splits": splits}

    manifest = corpus.manifest | {"configs": configs}
    files[MANIFEST] = record_bytes(manifest)
    files[CARD] = dataset_card(manifest, corpus.folder / CARD, new.current(CARD), new.repo, new.version).encode()
    if augmented_configs(configs):
        files[REPORT] = render_report(corpus).encode()  # The local page may show pictures that stay behind.
    earlier = new.current(MANIFEST)
    return files, [MANIFEST, REPORT, *data_files(read_manifest(earlier)["configs"])] if earlier else []


def _shared_file(corpus: Corpus, config: str, path: Path, scratch: Path) -> Path:
    """The stored file, or else a copy in `scratch` that has clean pictures and today's format.

    A file always gives the same copy, so the Hub knows it again and it is not sent twice.
    """
    record = corpus.configs[config]
    schema = schema_of(config, record)
    has_pictures = not set(PICTURE_COLUMNS).isdisjoint(schema.names)
    is_old = columns_to_upgrade(config, record, pq.read_schema(path), None) is not None
    if not has_pictures and not is_old:
        return path

    copy = scratch / config / path.name
    copy.parent.mkdir(parents=True, exist_ok=True)
    require_space(scratch, path.stat().st_size, "Preparing the push")
    # Pictures hardly compress, and left as they are, the Hub's Xet storage finds them again in a changed file.
    options = {"compression": "none", "use_dictionary": False} if has_pictures else {"compression": "zstd"}
    with pq.ParquetFile(path) as stored, pq.ParquetWriter(copy, schema, **options) as writer:
        for group in bar(f"Preparing {config}", range(stored.num_row_groups)):
            rows = stored.read_row_group(group)
            if is_old:
                rows = corpus.upgraded(config, rows)
            if has_pictures:
                rows = with_clean_pictures(rows)
            writer.write_table(pa.concat_tables([schema.empty_table(), rows], promote_options="default").cast(schema))
    return copy
