"""Excel workbooks, with a table on each sheet."""

import datetime
import re
import zipfile
import zlib
from functools import partial
from pathlib import Path
from typing import Any

import openpyxl

from kddaug_hf.errors import KddaugError, first_line
from kddaug_hf.limits import MOST_COLUMNS, most_unpacked
from kddaug_hf.readers.cells import Unreadable
from kddaug_hf.readers.columns import Columns
from kddaug_hf.readers.finding import split_named, stamps
from kddaug_hf.readers.headers import ROWS_BEFORE_HEADER, find_header, named_records
from kddaug_hf.readers.tables import Table
from kddaug_hf.settings.importing import ImportSettings

_AS_TEXT = "Format its column as text, and type the value again."
_NUMBER_FORMAT = re.compile(r'"?([$\u20ac\u00a3]?)"?(#,##)?(0+)(?:\.(0+))?(%?)')


def sheet_tables(path: Path, settings: ImportSettings) -> list[Table]:
    """A sheet's name may give its split."""
    sheets = {title: rows for title, rows in _read_sheets(path).items() if rows}
    tables = []
    for title, rows in sheets.items():
        part = title if len(sheets) > 1 else ""
        name = f"{path} ({part})" if part else str(path)
        first = [[str(cell) for cell in cells] for _, cells in rows[:ROWS_BEFORE_HEADER]]
        header = find_header(name, first, settings)
        placed = [(f"{name}, row {number}", cells) for number, cells in rows[header.skipped :]]
        records = partial(named_records, placed, header.names, "give that column a name")
        columns = Columns(header.names, settings)
        split = split_named(title) if part else None
        tables.append(
            Table(name, split, columns, records, stamps([path]), path, part=part, has_header=header.is_written)
        )
    return tables


def _read_sheets(path: Path) -> dict[str, list[tuple[int, list[Any]]]]:
    """Each sheet's rows that are not empty, after their numbers."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > most_unpacked(path):
                raise KddaugError(f"{path} unpacks to over {most_unpacked(path):,} bytes, past the limit for its size.")
        with path.open("rb") as file:
            workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
            return {sheet.title: _rows(path, sheet) for sheet in workbook.worksheets}
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, TypeError, IndexError, SyntaxError) as error:
        raise KddaugError(
            f"{path} cannot be read as a workbook ({first_line(error)}); it may be damaged, or have a password."
        ) from error


def _rows(path: Path, sheet: Any) -> list[tuple[int, list[Any]]]:
    sheet.reset_dimensions()  # Some programs state too few rows, and the others would be lost.
    rows = []
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells = [_shown(cell) for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if len(cells) > MOST_COLUMNS:
            raise KddaugError(f"{path}, row {number} has a cell past column {MOST_COLUMNS:,}, which is the limit.")
        if cells:
            rows.append((number, cells))
    margin = min((_leading_blanks(cells) for _, cells in rows), default=0)
    return [(number, cells[margin:]) for number, cells in rows] if margin else rows


def _leading_blanks(cells: list[Any]) -> int:
    return next(position for position, cell in enumerate(cells) if cell)


def _shown(cell: Any) -> str | Unreadable:
    """The text that a person sees in the cell."""
    value = cell.value
    if value is None:
        return ""
    if cell.data_type == "e":
        return Unreadable(f"shows the error {value}. {_AS_TEXT}")
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return _shown_number(value, cell.number_format)
    if isinstance(value, datetime.time) and "AM/PM" not in cell.number_format:
        return f"{value.hour}:{value:%M:%S}" if "s" in cell.number_format else f"{value.hour}:{value:%M}"
    if isinstance(value, datetime.datetime) and cell.number_format.replace("\\", "").lower() == "yyyy-mm-dd":
        return f"{value:%Y-%m-%d}"
    return Unreadable(f"holds the date or time {value}, which the spreadsheet may have made of 3-4 or 1/2. {_AS_TEXT}")


def _shown_number(value: float, number_format: str) -> str | Unreadable:
    if "?/" in number_format:
        return Unreadable(f"holds {value} as a fraction. {_AS_TEXT}")
    match = _NUMBER_FORMAT.match(number_format)
    if not match or "E" in number_format:
        return str(value) if isinstance(value, int) else f"{value:.15g}"
    currency, thousands, digits, decimals, percent = match.groups("")
    if percent:
        value *= 100
    text = format(abs(value), f"{',' if thousands else ''}.{len(decimals)}f").zfill(len(digits))
    return f"{'-' if value < 0 else ''}{currency}{text}{percent}"
