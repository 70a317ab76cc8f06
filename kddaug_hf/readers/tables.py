"""A stream of records, whichever kind of file it comes from."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from kddaug_hf.errors import KddaugError
from kddaug_hf.readers.columns import Columns

Record = dict[str, Any]
Records = Iterator[tuple[str, Record]]
SAMPLE_SIZE = 50


@dataclass(eq=False)
class Table:
    """`records` gives each record after its place, for messages. `version` changes when they do.

    `path` is the user's own file. A file from the Hub is `downloaded` instead, and its paths are not trusted.
    Once a `reader` has taken the table, each record is one question.
    """

    name: str
    split: str | None
    columns: Columns
    records: Callable[[], Records]
    version: object
    path: Path | None = None
    holds_pictures: bool = False
    downloaded: Path | None = None
    part: str = ""  # The sheet or the JSON key, in a file with several tables.
    has_header: bool = True  # If not, the columns are named 1, 2, 3...
    is_one_record: bool = False  # A JSON file about a single picture.
    reader: str | None = None
    holds_prompts: bool = False  # Its questions and answers were written for a chat model.

    @property
    def has_questions(self) -> bool:
        return bool(self.columns.question)

    @property
    def names_no_split(self) -> bool:
        """Whether it has questions, and neither its name nor a column says which split they are in."""
        return self.has_questions and not self.split and not self.columns.split

    @property
    def title(self) -> str:
        """The name without local folders."""
        if not self.path:
            return self.name
        return f"{self.path.name} ({self.part})" if self.part else self.path.name

    def sample(self) -> list[Record]:
        """The first records. A fault among them is left for whoever reads them all: the file may be no table."""
        found = []
        with suppress(KddaugError):
            for _, record in islice(self.records(), SAMPLE_SIZE):
                found.append(record)
        return found


def numbered(cells: list[Any]) -> Record:
    """A row of a table without a header."""
    return {str(number): cell for number, cell in enumerate(cells, 1)}
