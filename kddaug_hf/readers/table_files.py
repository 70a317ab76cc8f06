"""CSV, JSON, JSONL, parquet and Arrow files as streams of records."""

import csv
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from datasets import ClassLabel, Features

from kddaug_hf.errors import KddaugError, first_line
from kddaug_hf.readers.columns import Columns
from kddaug_hf.readers.files import json_records, json_shape, open_source
from kddaug_hf.readers.finding import stamps
from kddaug_hf.settings import ImportSettings

TABLE_FILES = r".*\.(csv|tsv|json|jsonl|ndjson|parquet|arrow)"
Records = Iterator[tuple[str, dict[str, Any]]]
_LINES_BEFORE_HEADER = 20


@dataclass
class Table:
    """`records` gives each record after its place, for messages. `version` changes when they do."""

    name: str
    split: str
    columns: Columns
    records: Callable[[], Records]
    version: object
    path: Path | None = None
    holds_pictures: bool = False


def open_table(path: Path, split: str, settings: ImportSettings) -> Table:
    kind = path.name.lower().removesuffix(".gz").rpartition(".")[2]
    version = stamps([path])
    if kind in ("parquet", "arrow"):
        schema = next(_arrow_batches(path)).schema
        table = arrow_table(str(path), split, schema, lambda: _arrow_batches(path), version, settings)
        table.path = path
        return table
    if kind in ("xls", "xlsx", "ods", "zip"):
        raise KddaugError(
            f"{path} cannot be read as it is; {'unpack it' if kind == 'zip' else 'save it as CSV'} first."
        )
    if kind not in ("json", "jsonl", "ndjson"):
        return _delimited(path, split, version, settings)

    def records() -> Records:
        return _json_lines(path) if kind != "json" or json_shape(path).is_lines else json_records(path)

    is_empty = kind == "json" and not json_shape(path).first
    names = dict.fromkeys(name for _, record in islice(records(), 0 if is_empty else 1000) for name in record)
    return Table(str(path), split, Columns(names, settings), records, version, path)


def arrow_table(
    name: str,
    split: str,
    schema: pa.Schema,
    batches: Callable[[], Iterable[Any]],
    version: object,
    settings: ImportSettings,
) -> Table:
    """A table of Arrow `batches`. Class labels, which are stored as numbers, come as their names."""
    classes = {c: kind.names for c, kind in Features.from_arrow_schema(schema).items() if isinstance(kind, ClassLabel)}

    def records() -> Records:
        for number, record in enumerate((record for batch in batches() for record in batch.to_pylist()), 1):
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


def _json_lines(path: Path) -> Records:
    with open_source(path, "rt") as file:
        for number, line in enumerate(file, 1):
            if line.strip():
                try:
                    record = json.loads(line, parse_float=Decimal, parse_constant=lambda _: None)
                except (ValueError, RecursionError) as error:
                    raise KddaugError(f"{path}, line {number} is not valid JSON ({first_line(error)}).") from error
                if not isinstance(record, dict):
                    raise KddaugError(f"{path}, line {number}: expected an object with named fields.")
                yield f"{path}, line {number}", record


def _delimited(path: Path, split: str, version: object, settings: ImportSettings) -> Table:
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
                    if any(cells) and cells != names:
                        yield place, dict(zip(names, cells, strict=False))
            except csv.Error as error:
                raise KddaugError(f"{path}, line {skipped + reader.line_num}: {error}; check its quotes.") from error

    return Table(
        str(path),
        split,
        Columns([name[:40] if not headers else name for name in names], settings),
        records,
        version,
        path,
    )
