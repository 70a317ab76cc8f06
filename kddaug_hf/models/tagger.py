"""Loading spaCy's part-of-speech tagger."""

from functools import cache
from importlib.metadata import distributions, version
from typing import Any

from huggingface_hub import snapshot_download
lazy import spacy  # Takes seconds, and a source with its own nouns never needs it.

from kddaug_hf.errors import KddaugError, first_line

MODEL = "en_core_web_sm"
HUB_REVISION = "8fb6f8155286360bf5486fe399e2738d1df7ded2"  # Version 3.7.1 of spacy/en_core_web_sm.


def tagger_version() -> list[str]:
    """The installed versions of spaCy and its pipeline, or the Hub's revision, found without importing either."""
    pipeline = [found.version for found in distributions(name=MODEL)] or [HUB_REVISION]
    return [version("spacy"), *pipeline]


@cache
def load_tagger() -> Any:
    """The installed English pipeline, or else the Hub's copy, with only what tags need."""
    try:
        source = MODEL
        if not spacy.util.is_package(MODEL):
            source = snapshot_download(f"spacy/{MODEL}", revision=HUB_REVISION, ignore_patterns="*.whl")
        return spacy.load(source, exclude=["parser", "senter", "attribute_ruler", "lemmatizer", "ner"])
    except Exception as error:  # The Hub client's errors share no base class.
        raise KddaugError(
            f"Finding nouns needs spaCy's {MODEL}, which is not installed and could not be fetched "
            f"({first_line(error)}). Install it with `python -m spacy download {MODEL}` "
            f"or `conda install -c conda-forge spacy-model-{MODEL}`."
        ) from error
