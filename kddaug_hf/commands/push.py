"""`kddaug push`: one version of a corpus or a model on the Hub."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from kddaug_hf.atomic import finish_update, hold_still
from kddaug_hf.cards.document import CARD
from kddaug_hf.cards.model import model_card
from kddaug_hf.corpus.card import dataset_card
from kddaug_hf.corpus.manifest import MANIFEST, augmented_configs, data_files, read_manifest, read_record, record_bytes
from kddaug_hf.corpus.schema import ORIGINAL, SOURCE_CONFIGS
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.digests import files_digest
from kddaug_hf.errors import KddaugError, some
from kddaug_hf.hub.upload import NewVersion
from kddaug_hf.models.files import MODEL_FILES, RECORD
from kddaug_hf.progress import log
from kddaug_hf.report.page import REPORT, render_report
from kddaug_hf.settings.base import command
from kddaug_hf.settings.names import PIXELS
from kddaug_hf.settings.sharing import PushSettings

Files = dict[str, Path | bytes]


@command(PushSettings)
def push(folder: str | Path, repo: str, version: str, *, settings: PushSettings) -> dict[str, Any]:
    """Publish the corpus or model in `folder` as `repo@version`."""
    folder = Path(folder)
    without = {name.strip() for names in settings.without for name in names.split(",")} - {""}
    finish_update(folder)
    kind = "dataset" if (folder / MANIFEST).is_file() else "model"
    if kind == "model" and not (folder / RECORD).is_file():
        raise KddaugError(f"{folder} is not a folder that holds a corpus ({MANIFEST}) or a model ({RECORD}).")
    if kind == "model" and without:
        raise KddaugError("--without names configs of a corpus, and this is a model.")

    with hold_still(folder):
        corpus = _shared_part(Corpus(folder), without) if kind == "dataset" else None
        new = NewVersion(repo, kind, version, settings.public)
        files, owned = _corpus_files(corpus, new) if corpus else _model_files(folder, new)
        log.info("Pushing %d files to %s.", len(files), repo)
        commit = new.publish(files, owned)
    return {
        "repo": repo,
        "type": kind,
        "version": version,
        "commit": commit,
        "private": new.private,
        "files": list(files),
    }


def _shared_part(corpus: Corpus, without: set[str]) -> Corpus:
    """`corpus`, made to forget the configs that stay behind."""
    if unknown := sorted(without - corpus.configs.keys() - SOURCE_CONFIGS):
        raise KddaugError(
            f"--without: {corpus.name} has no config {some(unknown)} (it has {', '.join(corpus.configs)})."
        )
    if "images" in without and corpus.configs.get("grid", {}).get("model", {}).get("name") == PIXELS:
        without.add("grid")  # It is the pictures, only smaller.
    # Conversations hold both the pixels and the rows that they were made of.
    without |= {
        name for name, record in corpus.configs.items() if "of" in record and {"images", record["of"]} & without
    }
    for config in corpus.configs.keys() - without:
        corpus.require_current(config)
    withheld = {*corpus.manifest.get("withheld", ()), *(without & corpus.configs.keys() & SOURCE_CONFIGS)}
    corpus.configs = {name: record for name, record in corpus.configs.items() if name not in without}
    corpus.manifest = {**corpus.manifest, "configs": corpus.configs, "withheld": sorted(withheld)}
    if corpus.configs.keys().isdisjoint((ORIGINAL, "scenes")) and not augmented_configs(corpus.configs):
        raise KddaugError("--without leaves no questions to share.")
    return corpus


def _corpus_files(corpus: Corpus, new: NewVersion) -> tuple[Files, Collection[str]]:
    """What to send, and what earlier pushes sent. Only files that the manifest names can go."""
    for config in corpus.configs:
        for split in corpus.splits(config):
            if files_digest(corpus.files(config, split)) != corpus.digest(config, split):
                raise KddaugError(f"The {split} files of `{config}` in {corpus.name} changed since they were written.")
    files: Files = {name: corpus.folder / name for name in data_files(corpus.configs)}
    files[MANIFEST] = record_bytes(corpus.manifest)
    files[CARD] = dataset_card(corpus.manifest, corpus.folder / CARD, new.current(CARD), new.repo, new.version).encode()
    if augmented_configs(corpus.configs):
        files[REPORT] = render_report(corpus).encode()  # The local page may show pictures that stay behind.
    earlier = new.current(MANIFEST)
    return files, [MANIFEST, REPORT, *data_files(read_manifest(earlier)["configs"])] if earlier else []


def _model_files(folder: Path, new: NewVersion) -> tuple[Files, Collection[str]]:
    files: Files = {name: folder / name for name in MODEL_FILES}
    files[CARD] = model_card(
        read_record(folder / RECORD), folder / CARD, new.current(CARD), new.repo, new.version
    ).encode()
    return files, MODEL_FILES if RECORD in new.files else []
