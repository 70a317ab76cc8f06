"""Streaming the records of JSON files, and reading their fields."""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

import ijson

from kddaug_hf.errors import KddaugError
from kddaug_hf.files import open_source
from kddaug_hf.nesting import JsonNesting, load_json
from kddaug_hf.readers.cells import as_id, as_text
from kddaug_hf.readers.columns import Columns
from kddaug_hf.readers.finding import split_named, stamps
from kddaug_hf.readers.json_shapes import JsonShape, as_record, checked_bytes, json_shape, json_shapes
from kddaug_hf.readers.tables import SAMPLE_SIZE, Records, Table
from kddaug_hf.settings.importing import ImportSettings


def lower_keys(record: dict[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in record.items()}


def json_tables(path: Path, settings: ImportSettings) -> list[Table]:
    """A table for each collection of records in the file. Its key may give its split."""
    shapes = list(json_shapes(path))
    tables = []
    for shape in shapes:
        part = shape.key if len(shapes) > 1 else ""
        records = partial(_records, path, shape, part)
        names = _names(records(), f"{path.name} {shape.key}") if shape.has_names else list(shape.first)
        table = Table(
            f"{path} ({part})" if part else str(path),
            split_named(shape.key),
            Columns(names, settings),
            records,
            stamps([path]),
            path,
            part=part,
            has_header=shape.has_names,
            is_one_record=shape.is_one_record,
        )
        tables.append(table)
    return tables


def _names(records: Records, title: str) -> list[str]:
    """The fields of the first records. A list of questions or answers may open with any number of empty stubs."""
    may_have_stubs = bool(re.search("question|answer", title, re.IGNORECASE))
    names: dict[str, None] = {}
    for number, (_, record) in enumerate(records, 1):
        names |= dict.fromkeys(record)
        is_stub = may_have_stubs and not any(isinstance(value, str | list | dict) for value in record.values())
        if number >= SAMPLE_SIZE and not is_stub:
            break
    return list(names)


def json_records(path: Path, key: str | None = None) -> Records:
    """Stream the records of a bare JSON list, or of the list under `key`, each after its place for messages.

    Without `key`, they are wherever `json_shape` finds them, and a keyed record gets its key as `id`.
    """
    if key is None:
        shape = json_shape(path)
        shape.has_names = True
    else:
        with open_source(path, "rt") as file:
            event, _ = next(ijson.basic_parse(checked_bytes(file, JsonNesting(path))))
        shape = JsonShape({}, "" if event == "start_array" else key)
    is_empty = True
    for found in _records(path, shape):
        is_empty = False
        yield found
    if is_empty:
        raise KddaugError(f"{path} has no records: expected a list of them, bare or under `{key}`.")


def _records(path: Path, shape: JsonShape, part: str = "") -> Records:
    name = f"{path} ({part})" if part else str(path)
    for place, item in _lines(path) if shape.is_lines else _items(path, shape, name):
        if shape.has_names and not isinstance(item, dict):
            raise KddaugError(f"{place}: expected an object with named fields.")
        yield place, as_record(item)


def _items(path: Path, shape: JsonShape, name: str) -> Iterator[tuple[str, Any]]:
    with open_source(path, "rt") as file:
        stream = checked_bytes(file, JsonNesting(path))
        items: Iterator[Any]
        if shape.keyed:
            items = (_with_id(key, item) for key, item in ijson.kvitems(stream, shape.key) if not _is_note(key, item))
        elif shape.is_by_column:
            items = _by_row(dict(ijson.kvitems(stream, "")))
        elif shape.is_one_record:
            items = ijson.items(stream, "")
        else:
            items = ijson.items(stream, f"{shape.key}.item" if shape.key else "item")
        for number, item in enumerate(items, 1):
            yield f"{name}, record {number}", item


def _by_row(columns: dict[str, Any]) -> Iterator[dict[str, Any]]:
    columns = {name: cells for name, cells in columns.items() if isinstance(cells, dict)}
    for row in dict.fromkeys(row for cells in columns.values() for row in cells):
        yield {name: cells.get(row) for name, cells in columns.items()}


def _is_note(key: str, item: Any) -> bool:
    return key in ("info", "license", "version") and not (isinstance(item, dict) and Columns(item).question)


def _with_id(key: str, item: Any) -> Any:
    if isinstance(item, list):
        return {"id": key, "questions": item}
    return {"id": key} | item if isinstance(item, dict) else item


def _lines(path: Path) -> Iterator[tuple[str, Any]]:
    with open_source(path, "rt") as file:
        for number, line in enumerate(file, 1):
            if line.strip():
                place = f"{path}, line {number}"
                yield place, load_json(line, place, parse_float=Decimal, parse_constant=lambda _: None)


def json_header(path: Path, key: str) -> dict[str, str]:
    """The plain values that come before the list under `key`, by dotted name."""
    header: dict[str, str] = {}
    with open_source(path, "rt") as file:
        for name, event, value in ijson.parse(checked_bytes(file, JsonNesting(path))):
            if (event == "start_array" and name in ("", key, "scenes")) or len(header) > 100:
                break
            if event in ("string", "number"):
                header[name] = str(value)
    return header


def text_field(place: str, record: dict[str, Any], name: str) -> str:
    """A field that must be there, as text."""
    return as_text(place, name, record.get(name))


def id_field(place: str, record: dict[str, Any], name: str) -> str:
    return as_id(place, name, record.get(name))
