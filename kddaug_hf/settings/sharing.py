"""The settings of `push` and `export`."""

from collections.abc import Iterable
from dataclasses import dataclass

from kddaug_hf.settings.base import Settings, option
from kddaug_hf.settings.common import JoinSettings

CONVERSATION_FORMATS = ("trl", "llava", "llamafactory")
FORMATS = (*CONVERSATION_FORMATS, "vqa", "clevr", "csv")


def config_names(texts: Iterable[str]) -> list[str]:
    """The names in texts such as "original,balanced"."""
    return [name.strip() for text in texts for name in text.split(",") if name.strip()]


@dataclass(frozen=True, kw_only=True)
class PushSettings(Settings):
    public: bool = option(False, "make a new repo public, or allow a push to a public one")
    without: tuple[str, ...] = option((), "configs to leave out, such as images,features", metavar="CONFIGS")


@dataclass(frozen=True, kw_only=True)
class ExportSettings(JoinSettings):
    format: str | None = option(
        None,
        "conversations for a trainer, VQA's or CLEVR's JSON, or a spreadsheet (default: trl, or csv for a .csv file)",
        choices=FORMATS,
    )
    turns: str | None = option(
        None,
        "one conversation for each question, or one with all of a picture's (default: one, but all for --as-config; "
        "a repeated export keeps its own)",
        choices=("one", "all"),
    )
    split: str | None = option(None, "the split to export (default: all)")
    as_config: str | None = option(None, "add the conversations to the corpus, under this name", metavar="NAME")
