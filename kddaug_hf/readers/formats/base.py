"""What a reader is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from kddaug_hf.readers.tables import Record, Records, Table
from kddaug_hf.settings.importing import ImportSettings


@dataclass
class Source:
    """One `table` as it is stored, with a `sample` of its records and the tables without questions `beside` it.

    `picture_names` gives each picture file's name without its ending, in lower case: alone, and after its folder.
    """

    table: Table
    sample: list[Record]
    beside: list[Table]
    settings: ImportSettings
    picture_names: Callable[[], set[str]]


@dataclass
class Reading:
    """`records` of one question each. Their columns are recognised as in any table, unless they are named here.

    `also_read` has the other tables that went into them.
    """

    records: Callable[[], Records]
    question: str | None = None
    answer: str | None = None
    image: str | None = None
    holds_prompts: bool = False
    also_read: list[Table] = field(default_factory=list)


class Reader(Protocol):
    """A module that reads one layout."""

    def matches(self, source: Source) -> bool: ...

    def read(self, source: Source) -> Reading: ...
