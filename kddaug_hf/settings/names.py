"""The default models, and telling a name on the Hub from a path."""

import re
from pathlib import Path

SENTENCE_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
DETECTOR = "google/owlvit-base-patch32"
CLIP = "openai/clip-vit-base-patch32"
TEACHER = "Salesforce/blip-vqa-base"
BACKBONE = "microsoft/resnet-101"
PIXELS, ATTRIBUTES = "pixels", "attributes"
REPO, VERSION = r"\w[\w.-]*/\w[\w.-]*", r"\w[\w.+-]*"


def is_hub_id(name: str | Path) -> bool:
    """Whether `name` is `org/name` or `org/name@version`, and no such path exists."""
    return bool(re.fullmatch(f"{REPO}(@{VERSION})?", str(name), re.ASCII)) and not Path(name).exists()


def public_name(name: str | Path) -> str:
    """A Hub id as it is, but only the last part of a local path: what is recorded may be published."""
    return str(name) if is_hub_id(name) else Path(name).resolve().name
