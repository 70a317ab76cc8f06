"""A card: YAML metadata and a generated block, merged with whatever people added to earlier cards."""

import html
import re
from pathlib import Path
from typing import Any

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from kddaug_hf.cards.additions import BEGIN, end_marker, mark, merge_metadata, paragraphs, read_additions

CARD = "README.md"
CONFIG_DESCRIPTION = "Content digest"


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


def render_card(
    template: str, metadata: dict[str, Any], local: Path, remote: Path | None = None, /, **values: Any
) -> str:
    """The card that `template` makes of `values`, with what people added to the `local` card and the Hub's."""
    ours, theirs = read_additions(local), read_additions(remote)
    # An edit on the Hub wins over the local card, but a value that an earlier push took from there does not.
    edits = {k: v for k, v in theirs.metadata.items() if k not in ours.metadata or mark(k, v) not in theirs.pushed}
    added = merge_metadata(ours.metadata, edits)
    if "configs" in added:
        added["configs"] = _own_configs(added["configs"], metadata.get("configs", []))
    merged = merge_metadata(metadata, added)

    generated = paragraphs(_TEMPLATES.get_template(template).render(metadata=merged, **values))
    known = {*theirs.above, *theirs.below}
    above, below = ([p for p in notes if p not in known] for notes in (ours.above, ours.below))
    end = end_marker(generated, metadata, ours.metadata if values.get("version") else {})
    body = [*theirs.above, *above, BEGIN, *generated, end, *theirs.below, *below]
    return f"---\n{yaml.safe_dump(merged, sort_keys=False, allow_unicode=True)}---\n\n" + "\n\n".join(body) + "\n"


def _own_configs(added: list[Any], generated: list[dict[str, Any]]) -> list[Any]:
    """The configs that a person defined, as opposed to edited copies of ours."""
    names = [config["config_name"] for config in generated]
    entries = (config for config in added if isinstance(config, dict) and config.get("config_name") not in names)
    return [config for config in entries if not str(config.get("description")).startswith(CONFIG_DESCRIPTION)]
