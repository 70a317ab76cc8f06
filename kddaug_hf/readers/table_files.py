"""CSV, JSON, JSONL, parquet and Arrow files as streams of records."""

import csv
import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from datasets import ClassLabel, Features

from kddaug_hf.errors import KddaugError, first_line
from kddaug_hf.files import open_source
from kddaug_hf.readers.columns import Columns
from kddaug_hf.readers.finding import split_named, stamps
from kddaug_hf.readers.json_files import JsonShape, json_lists, json_records
from kddaug_hf.settings.importing import ImportSettings
from kddaug_hf.text.questions import NO_TYPE, question_type

TABLE_FILES = r".*\.(csv|tsv|json|jsonl|ndjson|parquet|arrow)"
Records = Iterator[tuple[str, dict[str, Any]]]
_LINES_BEFORE_HEADER = 20


@dataclass(eq=False)
class Table:
    """`records` gives each record after its place, for messages. `version` changes when they do.

    `path` is the user's own file. A file from the Hub is `downloaded` instead, and its paths are not trusted.
    """

    name: str
    split: str | None
    columns: Columns
    records: Callable[[], Records]
    version: object
    path: Path | None = None
    holds_pictures: bool = False
    downloaded: Path | None = None

    @property
    def has_questions(self) -> bool:
        return bool(self.columns.question or self.columns.turns)


def open_tables(path: Path, shape: JsonShape, settings: ImportSettings) -> list[Table]:
    """The file's table or, for a JSON object with a list for each split, its tables."""
    kind, version = path.name.lower().removesuffix(".gz").rpartition(".")[2], stamps([path])
    if kind in ("parquet", "arrow"):
        table = arrow_table(
            str(path), None, next(_arrow_batches(path)).schema, partial(_arrow_batches, path), version, settings
        )
        table.path = path
        return [table]
    if kind in ("xls", "xlsx", "ods"):
        raise KddaugError(f"{path} cannot be read as it is; save it as CSV first.")
    if kind not in ("json", "jsonl", "ndjson"):
        return [_delimited(path, version, settings)]
    if kind == "json" and not shape.first:
        return [Table(str(path), None, Columns((), settings), lambda: iter(()), version, path)]

    tables = []
    for key in filter(split_named, json_lists(path)) if split_named(shape.key) else [None]:
        records, names = partial(json_records, path, key), dict[str, None]()
        for number, (_, record) in enumerate(records(), 1):
            names |= dict.fromkeys(record)
            if number % 1000 == 0 and ((so_far := Columns(names, settings)).has_answers or not so_far.split):
                break
        name = f"{path} ({key})" if key else str(path)
        tables.append(Table(name, key and split_named(key), Columns(names, settings), records, version, path))
    return tables


def arrow_table(
    name: str,
    split: str | None,
    schema: pa.Schema,
    batches: Callable[[], Iterable[Any]],
    version: object,
    settings: ImportSettings,
) -> Table:
    """A table of Arrow `batches`. Class labels, which are stored as numbers, come as their names."""
    classes = {c: kind.names for c, kind in Features.from_arrow_schema(schema).items() if isinstance(kind, ClassLabel)}
    floats = [column.name for column in schema if pa.types.is_floating(column.type)]

    def records() -> Records:
        for number, record in enumerate((record for batch in batches() for record in batch.to_pylist()), 1):
            for column in floats:  # Data frames store a column of whole numbers with gaps so.
                if (value := record[column]) is not None:
                    record[column] = None if math.isnan(value) else int(value) if value.is_integer() else value
            for column, names in classes.items():
                record[column] = names[record[column]] if record[column] in range(len(names)) else None
            yield f"{name}, row {number}", record

    columns = Columns(schema.names, settings)
    embedded = columns.image is not None and pa.types.is_struct(schema.field(columns.image).type)
    return Table(
        name, split, columns, records, version, holds_pictures=embedded and bool(columns.id or columns.image_id)
    )


def _arrow_batches(path: Path) -> Iterator[pa.Table | pa.RecordBatch]:
    """An empty table with the file's schema, then its rows."""
    try:
        if path.suffix.lower() == ".parquet":
            with pq.ParquetFile(path) as file:
                yield file.schema_arrow.empty_table()
                yield from file.iter_batches(256)
        else:
            with pa.ipc.open_stream(pa.memory_map(str(path))) as stream:
                yield stream.schema.empty_table()
                yield from stream
    except (OSError, pa.ArrowInvalid) as error:
        raise KddaugError(f"{path} is damaged ({first_line(error)}); the download may be cut short.") from error


def _delimited(path: Path, version: object, settings: ImportSettings) -> Table:
    """The header is the first line that some separator cuts into a column of questions and others."""
    with open_source(path, "rt") as file:
        start = [line[:10_000] for line in islice(file, _LINES_BEFORE_HEADER)]
    readings = [
        (
            number,
            separator,
            [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])],
        )
        for number, line in enumerate(start, 1)
        for separator in ",;\t|"
    ]
    headers = [r for r in readings if sum(map(bool, r[2])) > 1 and Columns(r[2], settings).question]
    skipped, separator, names = (headers or [max(readings, key=lambda r: len(r[2]), default=(0, ",", []))])[0]
    if headers and (twice := [name for name in names if name and names.count(name) > 1]):
        raise KddaugError(f"{path} has more than one column named `{twice[0]}`.")

    question = Columns(names, settings).question

    def records() -> Records:
        with open_source(path, "rt") as file:
            reader = csv.reader(
                islice(file, skipped, None), delimiter=separator, skipinitialspace=separator != "\t", strict=True
            )
            try:
                for row in reader:
                    place, cells = f"{path}, line {skipped + reader.line_num}", [cell.strip() for cell in row]
                    if any(
                        cell and not name
                        for cell, name in zip(cells[1:], [*names[1:], *[""] * len(cells)], strict=False)
                    ):
                        raise KddaugError(
                            f"{place} has more cells than the header; put quotes around text with `{separator}`."
                        )
                    if question and _ran_together(cells, separator, len(names), names.index(question)):
                        raise KddaugError(
                            f"{place}: a quotation mark on an earlier line is not closed, so rows ran together."
                        )
                    if any(cells) and cells != names:
                        yield place, dict(zip(names, cells, strict=False))
            except csv.Error as error:
                raise KddaugError(f"{path}, line {skipped + reader.line_num}: {error}; check its quotes.") from error

    return Table(
        str(path),
        None,
        Columns([name[:40] if not headers else name for name in names], settings),
        records,
        version,
        path,
    )


def _ran_together(cells: list[str], separator: str, width: int, question: int) -> bool:
    """Whether a cell holds the rest of its own row, and then a line with a question in that column's place."""
    for position, cell in enumerate(cells):
        first, *others = cell.splitlines() or [""]
        for line in others if position + first.count(separator) >= width - 1 else ():
            if len(parts := line.split(separator)) >= width and (
                question_type(parts[question]) != NO_TYPE or re.fullmatch(r"\S.*\?", parts[question])
            ):
                return True
    return False
