"""The teachers that a comparison can score."""

from huggingface_hub import try_to_load_from_cache

from kddaug_hf.corpus.manifest import NAME
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.models.storage import StoredModel
from kddaug_hf.settings.names import is_hub_id


def teachers_at_hand(corpus: Corpus, configs: list[str]) -> list[str]:
    """The teachers of `configs` that are stored in the corpus, or are Hub models that this machine has already.

    A corpus may be anyone's, so its word is no reason to download a model, or to send pictures to a server.
    """
    found = []
    for config in configs:
        for record in corpus.configs[config].get("models", ()):
            if "teacher" not in record["role"]:
                continue
            name, revision = record["name"], record.get("revision")
            if NAME.fullmatch(name):
                stored = StoredModel(corpus.folder / name)
                if stored.record and stored.describe()["revision"] == revision:
                    found.append(str(stored.folder.resolve()))
            elif is_hub_id(name) and isinstance(try_to_load_from_cache(name, "config.json", revision=revision), str):
                found.append(f"{name}@{revision}")
    return list(dict.fromkeys(found))
