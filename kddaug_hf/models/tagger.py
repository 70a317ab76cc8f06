"""Loading spaCy's part-of-speech tagger."""

from functools import cache
from importlib.metadata import distributions
from typing import Any

from huggingface_hub import snapshot_download

from kddaug_hf.errors import KddaugError, first_line

MODEL = "en_core_web_sm"


def tagger_version() -> list[str]:
    """The installed versions of spaCy and its pipeline, found without importing either."""
    return [found.version for name in ("spacy", MODEL) for found in distributions(name=name)]


@cache
def load_tagger() -> Any:
    """The installed English pipeline, or else the Hub's copy, with only what tags need."""
    import spacy  # Takes seconds, and a source with its own nouns never needs it.

    try:
        source = MODEL if spacy.util.is_package(MODEL) else snapshot_download(f"spacy/{MODEL}", ignore_patterns="*.whl")
        return spacy.load(source, exclude=["parser", "senter", "attribute_ruler", "lemmatizer", "ner"])
    except Exception as error:  # The Hub client's errors share no base class.
        raise KddaugError(
            f"Finding nouns needs spaCy's {MODEL}, which is not installed and could not be fetched "
            f"({first_line(error)}). Install it with `python -m spacy download {MODEL}` "
            f"or `conda install -c conda-forge spacy-model-{MODEL}`."
        ) from error
