"""Text files whose cells are set apart by commas, semicolons, tabs or bars."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from kddaug_hf.errors import KddaugError
from kddaug_hf.files import open_source
from kddaug_hf.limits import LONGEST_LINE
from kddaug_hf.readers.columns import Columns
from kddaug_hf.readers.finding import stamps
from kddaug_hf.readers.headers import ROWS_BEFORE_HEADER, Header, find_header, named_records, usual_width
from kddaug_hf.readers.tables import Records, Table
from kddaug_hf.settings.importing import ImportSettings
from kddaug_hf.text.questions import NO_TYPE, question_type

_SEPARATORS = "\t|;,"  # Those that are rarest inside text come first, and win a tie.


def delimited_table(path: Path, settings: ImportSettings) -> Table:
    separator, header = _find_separator(path, settings)
    columns = Columns(header.names, settings)
    question = header.names.index(columns.question) if columns.question else None

    def records() -> Records:
        rows = _rows(path, separator, header, question)
        return named_records(rows, header.names, f"put quotes around text with `{separator}`")

    return Table(str(path), None, columns, records, stamps([path]), path, has_header=header.is_written)


def _find_separator(path: Path, settings: ImportSettings) -> tuple[str, Header]:
    """The one that gives a header with questions, or else the one that cuts most lines into equally many cells."""
    with open_source(path, "rt") as file:
        lines = [line[:10_000] for line in islice(file, ROWS_BEFORE_HEADER)]
    readings = []
    for separator in _SEPARATORS:
        rows = [next(csv.reader([line], delimiter=separator, skipinitialspace=separator != "\t"), []) for line in lines]
        rows = [[cell.strip() for cell in cells] for cells in rows]
        header = find_header(str(path), rows, settings)
        count, width = usual_width(rows)
        rank = (1, -header.skipped, len(header.names)) if header.names_questions else (0, width > 1, count)
        readings.append((rank, separator, header))
    _, separator, header = max(readings, key=lambda reading: reading[0])
    return separator, header


def _rows(path: Path, separator: str, header: Header, question: int | None) -> Iterator[tuple[str, list[str]]]:
    with open_source(path, "rt") as file:
        lines = islice(file, header.skipped, None)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != "\t", strict=True)
        while True:
            first_line = reader.line_num + 1
            # A cell may hold a whole picture. The limit is the process's, so it is raised for one row at a time.
            limit = csv.field_size_limit(LONGEST_LINE)
            try:
                row = next(reader, None)
            except csv.Error as error:
                raise KddaugError(f"{path}, line {header.skipped + first_line}: {error}; check its quotes.") from error
            finally:
                csv.field_size_limit(limit)
            if row is None:
                return
            place = f"{path}, line {header.skipped + reader.line_num}"
            cells = [cell.strip() for cell in row]
            spans_lines = reader.line_num > first_line
            if spans_lines and question is not None and _ran_together(cells, separator, len(header.names), question):
                raise KddaugError(f"{place}: a quotation mark on an earlier line is not closed, so rows ran together.")
            yield place, cells


def _ran_together(cells: list[str], separator: str, width: int, question: int) -> bool:
    """Whether a cell holds the rest of its own row, and then a line with a question in that column's place."""
    for position, cell in enumerate(cells):
        first, *others = cell.splitlines() or [""]
        if position + first.count(separator) < width - 1:
            continue
        for line in others:
            parts = line.split(separator)
            if len(parts) < width:
                continue
            if question_type(parts[question]) != NO_TYPE or re.fullmatch(r"\S.*\?", parts[question]):
                return True
    return False
