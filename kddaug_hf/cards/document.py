"""A card: YAML metadata and a generated block, merged with whatever people added to earlier cards."""

import html
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from kddaug_hf.digests import digest

CARD = "README.md"
_BEGIN = "<!-- kddaug: generated from here on. Text that you add is kept, and moved below this block. -->"
_BLOCK = re.compile(r"<!-- kddaug: generated[^>]*-->(.*?)<!-- kddaug: end([^>]*)-->", re.DOTALL)
_FRONT = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|$)", re.DOTALL)
_REPLACED = ("configs", "model-index", "datasets")


class Verbatim(str):
    """Text of our own, which is not escaped."""


def as_text(value: object) -> str:
    """`value` on one line, with nothing that Markdown or HTML would act on."""
    if isinstance(value, Verbatim):
        return value
    if value is None:
        return "-"
    if type(value) is int:
        return f"{value:,}"
    line = re.sub(r"[\\`*_\[\]#|~${}@]|:(?=//)|(?<=www)\.", r"\\\g<0>", re.sub(r"\s+", " ", str(value)))
    return html.escape(line, quote=False)


_TEMPLATES = Environment(
    loader=PackageLoader("kddaug_hf.cards"),
    finalize=as_text,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["verbatim"] = Verbatim


def render_card(template: str, metadata: dict[str, Any], earlier: Iterable[Path | None], **values: Any) -> str:
    """The card that `template` makes of `values`, with the keys and text that people added to `earlier` cards."""
    paragraphs = _paragraphs(_TEMPLATES.get_template(template).render(**values))
    above: list[str] = []
    below: list[str] = []
    for path in earlier:
        if path is not None and path.is_file():
            added, *notes = _additions(path.read_text(encoding="utf-8-sig", errors="replace"))
            tags = [*metadata.get("tags", []), *(added["tags"] if isinstance(added.get("tags"), list) else [])]
            metadata = {
                **metadata,
                **{key: value for key, value in added.items() if key not in (*metadata, *_REPLACED)},
            }
            metadata["tags"] = list(dict.fromkeys(map(str, tags)))
            known = {*above, *below}
            for kept, new in zip((above, below), notes, strict=True):
                kept += [paragraph for paragraph in new if paragraph not in known]
    # The marker lists the generated paragraphs, so that one added between them can be told apart later.
    end = f"<!-- kddaug: end {' '.join(map(_mark, paragraphs))} -->"
    front = yaml.safe_dump(metadata, sort_keys=False, allow_unicode=True)
    return f"---\n{front}---\n\n" + "\n\n".join([*above, _BEGIN, *paragraphs, end, *below]) + "\n"


def _paragraphs(text: str) -> list[str]:
    return [paragraph.strip("\n") for paragraph in re.split(r"\n[ \t]*\n", text) if paragraph.strip()]


def _mark(paragraph: str) -> str:
    return digest(paragraph.split())[:6]


def _additions(card: str) -> tuple[dict[str, Any], list[str], list[str]]:
    """A card's metadata, and the paragraphs that people wrote above the generated block and elsewhere."""
    front = _FRONT.match(card)
    try:
        metadata = yaml.safe_load(front[1]) if front else None
    except yaml.YAMLError:
        metadata = None
    if front and isinstance(metadata, dict):
        card = card[front.end() :]
    else:  # Broken metadata is kept, as text.
        metadata = {}
    block = _BLOCK.search(card)
    if block is None:
        return metadata, [], _paragraphs(card.replace(_BEGIN, ""))
    inside = [paragraph for paragraph in _paragraphs(block[1]) if _mark(paragraph) not in block[2].split()]
    return metadata, _paragraphs(card[: block.start()]), inside + _paragraphs(card[block.end() :])
