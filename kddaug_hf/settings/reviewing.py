"""The settings of `review`."""

from dataclasses import dataclass

from kddaug_hf.settings.base import option
from kddaug_hf.settings.common import JoinSettings, SeedSettings

REVIEWER_KINDS = ("person", "model")


@dataclass(frozen=True, kw_only=True)
class PageSettings(SeedSettings, JoinSettings):
    title = "Writing the page"

    augmented: str | None = option(None, "the config to review (default: the newest)", metavar="CONFIG")
    rows: int = option(300, "the most rows that the page holds", least=1, most=5000)
    sample: int = option(100, "how many of them are the random sample, which measures precision", least=0)


@dataclass(frozen=True, kw_only=True)
class ReviewSettings(PageSettings):
    title = "Applying decisions"

    reviewer: str | None = option(None, "who decided (default: the name typed in the page, if any)", metavar="NAME")
    reviewer_kind: str | None = option(
        None, "what the reviewer is; a model's review is called model-labelled", choices=REVIEWER_KINDS
    )
    undo: bool = option(False, "take back the decisions in the file or, without a file, all those of --reviewer")
