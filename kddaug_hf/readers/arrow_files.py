"""Parquet and Arrow files, and the tables of `datasets`."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from datasets import ClassLabel, Features

from kddaug_hf.errors import KddaugError, first_line
from kddaug_hf.readers.columns import Columns
from kddaug_hf.readers.finding import stamps
from kddaug_hf.readers.tables import Records, Table
from kddaug_hf.settings.importing import ImportSettings


def arrow_file_table(path: Path, settings: ImportSettings) -> Table:
    schema = next(_batches(path)).schema
    table = arrow_table(str(path), None, schema, partial(_batches, path), stamps([path]), settings)
    table.path = path
    return table


def arrow_table(
    name: str,
    split: str | None,
    schema: pa.Schema,
    batches: Callable[[], Iterable[Any]],
    version: object,
    settings: ImportSettings,
) -> Table:
    """A table of Arrow `batches`. Class labels, which are stored as numbers, come as their names."""
    features = Features.from_arrow_schema(schema)
    classes = {column: kind.names for column, kind in features.items() if isinstance(kind, ClassLabel)}
    floats = [column.name for column in schema if pa.types.is_floating(column.type)]

    def records() -> Records:
        rows = (record for batch in batches() for record in batch.to_pylist())
        for number, record in enumerate(rows, 1):
            for column in floats:
                record[column] = _from_data_frame(record[column])
            for column, names in classes.items():
                record[column] = names[record[column]] if record[column] in range(len(names)) else None
            yield f"{name}, row {number}", record

    columns = Columns(schema.names, settings)
    embedded = columns.image is not None and pa.types.is_struct(schema.field(columns.image).type)
    holds_pictures = embedded and bool(columns.id or columns.image_id)
    return Table(name, split, columns, records, version, holds_pictures=holds_pictures)


def _from_data_frame(value: float | None) -> float | None:
    """Data frames store a column of whole numbers with gaps as floats and NaN."""
    if value is None or math.isnan(value):
        return None
    return int(value) if value.is_integer() else value


def _batches(path: Path) -> Iterator[pa.Table | pa.RecordBatch]:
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
