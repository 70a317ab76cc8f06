"""`kddaug push`: one version of a corpus or a model on the Hub."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from kddaug_hf.atomic import finish_update, hold_still, scratch_near
from kddaug_hf.corpus.manifest import MANIFEST
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.errors import KddaugError
from kddaug_hf.hub.corpus_version import corpus_files, shared_part
from kddaug_hf.hub.model_version import stored_model_files
from kddaug_hf.hub.upload import Files, NewVersion
from kddaug_hf.models.files import RECORD
from kddaug_hf.progress import log
from kddaug_hf.settings.base import command
from kddaug_hf.settings.sharing import PushSettings, config_names


@command(PushSettings)
def push(folder: str | Path, repo: str, version: str, *, settings: PushSettings) -> dict[str, Any]:
    """Publish the corpus or model in `folder` as `repo@version`."""
    folder = Path(folder)
    without = config_names(settings.without)
    finish_update(folder)
    if (folder / MANIFEST).is_file():
        with hold_still(folder):
            corpus = shared_part(Corpus(folder), without)
            new = NewVersion(repo, "dataset", version, settings.public)
            with scratch_near(corpus.work / "push") as scratch:
                return _publish(new, *corpus_files(corpus, new, scratch))

    if not (folder / RECORD).is_file():
        raise KddaugError(f"{folder} is not a folder that holds a corpus ({MANIFEST}) or a model ({RECORD}).")
    if without:
        raise KddaugError("--without names configs of a corpus, and this is a model.")
    with hold_still(folder):
        new = NewVersion(repo, "model", version, settings.public)
        return _publish(new, *stored_model_files(folder, new))


def _publish(new: NewVersion, files: Files, owned: Collection[str]) -> dict[str, Any]:
    log.info("Pushing %d files to %s.", len(files), new.repo)
    commit = new.publish(files, owned)
    return {
        "repo": new.repo,
        "type": new.repo_type,
        "version": new.version,
        "commit": commit,
        "private": new.private,
        "files": list(files),
    }
