"""The settings of `push` and `export`."""

from dataclasses import dataclass

from kddaug_hf.settings.base import Settings, option
from kddaug_hf.settings.common import JoinSettings

FORMATS = ("trl", "vqa", "clevr", "csv")


@dataclass(frozen=True, kw_only=True)
class PushSettings(Settings):
    public: bool = option(False, "make a new repo public, or allow a push to a public one")
    without: tuple[str, ...] = option((), "configs to leave out, such as images,features", metavar="CONFIGS")


@dataclass(frozen=True, kw_only=True)
class ExportSettings(JoinSettings):
    format: str | None = option(
        None,
        "TRL's vision conversations, VQA's or CLEVR's JSON, or a spreadsheet (default: trl, or csv for a .csv file)",
        choices=FORMATS,
    )
    split: str | None = option(None, "the split to export (default: all)")
    as_config: str | None = option(None, "add the conversations to the corpus, under this name", metavar="NAME")
