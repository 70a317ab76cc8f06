"""Telling what people added to a card from what was generated.

A card's closing marker lists a short hash of each generated paragraph and metadata item. Whatever is not
listed there is a person's.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kddaug_hf.digests import digest
from kddaug_hf.errors import KddaugError
from kddaug_hf.files import open_source
from kddaug_hf.nesting import load_yaml

BEGIN = "<!-- kddaug: generated from here on. Text that you add is kept, and moved below this block. -->"
_BLOCK = re.compile(r"<!-- kddaug: generated[^>]*-->(.*?)<!-- kddaug: end([^>]*)-->", re.DOTALL)
_FRONT = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|$)", re.DOTALL)
_PARAGRAPH = re.compile(r"(?:^ *```[^\n]*\n.*?^ *```[^\n]*\n?|^[^\n]*\S[^\n]*\n?)+", re.DOTALL | re.MULTILINE)
# These describe one version's rows or scores, so they would be wrong in the next.
_NEVER_KEPT = ("model-index", "dataset_info")


@dataclass
class Additions:
    """`pushed` marks the metadata that a push copied from a local card, which that card may change again."""

    metadata: dict[str, Any] = field(default_factory=dict)
    above: list[str] = field(default_factory=list)
    below: list[str] = field(default_factory=list)
    pushed: set[str] = field(default_factory=set)


def paragraphs(text: str) -> list[str]:
    """The runs of lines between blank ones. A fenced block is never cut."""
    return [paragraph.rstrip("\n") for paragraph in _PARAGRAPH.findall(text)]


def mark(*item: Any) -> str:
    return digest(item)[:6]


def end_marker(generated: list[str], metadata: dict[str, Any], pushed: dict[str, Any]) -> str:
    marks = [mark(paragraph.split()) for paragraph in generated]
    marks += [
        mark(key, item) for key, value in metadata.items() for item in (value if isinstance(value, list) else [value])
    ]
    return f"<!-- kddaug: end {' '.join([*marks, *(f'+{mark(*item)}' for item in pushed.items())])} -->"


def read_additions(path: Path | None) -> Additions:
    if path is None or not path.is_file():
        return Additions()
    with open_source(path, "rt") as file:
        card = file.read()
    front = _FRONT.match(card)
    try:
        metadata = load_yaml(front[1], path, typed=True) if front else None
    except KddaugError:
        metadata = None
    if front and isinstance(metadata, dict):
        card = card[front.end() :]
    else:  # Broken metadata is kept, as text.
        metadata = {}

    block = _BLOCK.search(card)
    marks = block[2].split() if block else []
    added = Additions(pushed={item[1:] for item in marks if item.startswith("+")})
    for key, value in metadata.items():
        if isinstance(value, list):
            value = [item for item in value if mark(key, item) not in marks]
        if value != [] and key not in _NEVER_KEPT and mark(key, value) not in marks:
            added.metadata[key] = value
    if block is None:
        added.below = paragraphs(card.replace(BEGIN, ""))
    else:
        inside = [paragraph for paragraph in paragraphs(block[1]) if mark(paragraph.split()) not in marks]
        added.above, added.below = paragraphs(card[: block.start()]), inside + paragraphs(card[block.end() :])
    return added


def merge_metadata(metadata: dict[str, Any], added: dict[str, Any]) -> dict[str, Any]:
    """Lists are joined. Any other `added` value replaces the one in `metadata`."""
    merged = dict(metadata)
    for key, value in added.items():
        if isinstance(present := merged.get(key), list):
            value = present + [item for item in (value if isinstance(value, list) else [value]) if item not in present]
        merged[key] = value
    return merged
