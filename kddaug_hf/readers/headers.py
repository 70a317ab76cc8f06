"""Rows of cells, from a text file or a spreadsheet, as records named by their header."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from kddaug_hf.errors import KddaugError
from kddaug_hf.readers.cells import asks
from kddaug_hf.readers.columns import may_head_questions
from kddaug_hf.readers.tables import Records, numbered
from kddaug_hf.settings.importing import ImportSettings

ROWS_BEFORE_HEADER = 20


@dataclass
class Header:
    """The columns' `names`, and how many rows come before the first record."""

    names: list[str]
    skipped: int
    is_written: bool = True
    names_questions: bool = False


def find_header(name: str, rows: list[list[str]], settings: ImportSettings) -> Header:
    """The first of `rows` that names a column of questions. Otherwise the table starts at its first full row."""
    is_headerless = settings.format == "headerless"
    for position, cells in enumerate([] if is_headerless else rows):
        if may_head_questions(cells, settings) and not (settings.question_column or "").isdigit():
            if twice := [cell for cell, count in Counter(cells).items() if cell and count > 1]:
                raise KddaugError(f"{name} has more than one column named `{twice[0]}`.")
            return Header(cells, position + 1, names_questions=True)
    width = usual_width(rows)[1]
    position = next((position for position, cells in enumerate(rows) if _width(cells) >= width), 0)
    cells = rows[position] if rows else []
    if is_headerless or width == 1 or any(map(asks, cells)) or (settings.question_column or "").isdigit():
        widest = max(map(_width, rows[position:]), default=0) if width == 1 else _width(cells)
        return Header(list(numbered([None] * max(width, widest))), position, is_written=False)
    return Header([cell[:40] for cell in cells], position + 1)


def usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """How many of the rows have the commonest number of cells, and that number. Of equals, the wider counts."""
    widths = Counter(width for width in map(_width, rows) if width)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _width(cells: list[str]) -> int:
    return max((number for number, cell in enumerate(cells, 1) if cell), default=0)


def named_records(rows: Iterable[tuple[str, list[Any]]], names: list[str], hint: str) -> Records:
    """Skips empty rows and repeats of the header. `hint` says how to mend a row with too many cells."""
    unnamed = [position for position, name in enumerate(names) if position and not name]  # An index may come first.
    for place, cells in rows:
        if any(cells[len(names) :]) or any(cells[position] for position in unnamed if position < len(cells)):
            raise KddaugError(f"{place} has more cells than the header; {hint}.")
        if any(cells) and cells[: len(names)] != names:
            record = dict(zip(names, cells, strict=False))
            record.pop("", None)
            yield place, record
