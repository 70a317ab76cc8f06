"""The default models, and telling a name on the Hub from a path."""

import re
from pathlib import Path

SENTENCE_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
DETECTOR = "google/owlvit-base-patch32"
CLIP = "openai/clip-vit-base-patch32"
TEACHER = "Salesforce/blip-vqa-base"
BACKBONE = "microsoft/resnet-101"
PIXELS = "pixels"
ATTRIBUTES = "attributes"
REPO = r"\w[\w.-]*/\w[\w.-]*"
VERSION = r"\w[\w.+-]*"


def is_hub_id(name: str | Path) -> bool:
    """Whether `name` is `org/name` or `org/name@version`, and no such path exists."""
    return bool(re.fullmatch(f"{REPO}(@{VERSION})?", str(name), re.ASCII)) and not Path(name).exists()


def is_server(name: object) -> bool:
    """Whether `name` is a URL, as in `URL#NAME`."""
    return isinstance(name, str) and name.lstrip().lower().startswith(("http://", "https://"))


def public_name(name: str | Path) -> str:
    """A Hub id as it is, but only the last part of a local path, and only the model's name of `URL#NAME`.

    What is recorded may be published, and must not lead a later command to a server.
    """
    if is_server(name):
        _, mark, model = str(name).rpartition("#")
        return f"{public_name(model)} (on a server)" if mark and model else "a server"
    return str(name) if is_hub_id(name) else Path(name).resolve().name
