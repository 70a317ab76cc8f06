"""The files of a model's version on the Hub."""

import json
from collections.abc import Collection
from pathlib import Path

from kddaug_hf.cards.document import CARD
from kddaug_hf.cards.model import model_card
from kddaug_hf.corpus.manifest import read_record, record_bytes
from kddaug_hf.errors import KddaugError
from kddaug_hf.hub.upload import Files, NewVersion
from kddaug_hf.models.files import RECORD, model_files
from kddaug_hf.nesting import load_json
from kddaug_hf.privacy.records import shareable_source, without_local_paths
from kddaug_hf.progress import log


def stored_model_files(folder: Path, new: NewVersion) -> tuple[Files, Collection[str]]:
    """What to send, and what earlier pushes sent. Only files that the training record names can go."""
    record = read_record(folder / RECORD)
    files: Files = {name: _shared_file(folder / name) for name in model_files(record) if name != RECORD}
    record = without_local_paths(record)
    record["data"]["source"] = shareable_source(record["data"]["source"])
    files[RECORD] = record_bytes(record)
    files[CARD] = model_card(record, folder / CARD, new.current(CARD), new.repo, new.version).encode()
    earlier = new.current(RECORD)
    return files, model_files(read_record(earlier)) if earlier else []


def _shared_file(path: Path) -> Path | bytes:
    """The file, or a copy of a configuration file that names a folder of this machine."""
    if not path.is_file():
        raise KddaugError(f"{path} is missing, so the model is not whole.")
    if not path.name.endswith("config.json"):
        return path
    content = load_json(path.read_text(encoding="utf-8"), path)
    shared = without_local_paths(content)
    if shared == content:
        return path
    if base := shared.get("base_model_name_or_path"):
        log.warning("This adapter was tuned from the folder %s, which is not pushed. Its users need a copy.", base)
    return json.dumps(shared, indent=2).encode() + b"\n"
