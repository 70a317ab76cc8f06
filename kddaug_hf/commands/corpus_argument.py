"""The corpus that a command is given, which may still be a source."""

from pathlib import Path

from huggingface_hub import cached_assets_path

from kddaug_hf.commands.import_corpus import import_corpus
from kddaug_hf.corpus.store import Corpus, is_corpus
from kddaug_hf.digests import digest
from kddaug_hf.hardware import processes
from kddaug_hf.settings.names import is_hub_id


def open_corpus(name: str | Path, join: str | Path | None = None) -> Corpus:
    """The corpus called `name`. A source, local or on the Hub, is imported first, with the default settings.

    That import lives in the Hugging Face assets cache, with its checkpoints, and is redone when the source changes.
    """
    if is_corpus(name) or not (Path(name).exists() or is_hub_id(name)):
        return Corpus(name, join)
    place = name if is_hub_id(name) else Path(name).resolve()
    folder = cached_assets_path("kddaug_hf", "sources", digest(place)) / Path(place).name
    with processes().main_process_first():
        import_corpus(name, folder)
    return Corpus(folder, join)
