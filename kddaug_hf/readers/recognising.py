"""Giving each table to the reader of its layout, so that every record is one question under known columns."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from kddaug_hf.errors import KddaugError, some
from kddaug_hf.readers.cells import picture_cell
from kddaug_hf.readers.columns import Columns
from kddaug_hf.readers.finding import image_id
from kddaug_hf.readers.formats import READERS
from kddaug_hf.readers.formats.base import Reading, Source
from kddaug_hf.readers.split_columns import find_split_column
from kddaug_hf.readers.tables import Record, Records, Table
from kddaug_hf.settings.importing import ImportSettings

_FEW_VALUES = 50
_SHORT_VALUE = 60


def recognise(tables: list[Table], settings: ImportSettings, pictures: Callable[[], Iterable[Path]]) -> list[Table]:
    """`tables`, with those that hold questions as their readers give them, and without those that were joined in."""
    picture_names = cache(lambda: _names_of(pictures()))
    beside = [table for table in tables if not table.has_questions]
    recognised = []
    joined = []
    for table in tables:
        source = Source(table, table.sample(), beside, settings, picture_names)
        name = _choose_reader(source)
        if name is None:
            recognised.append(table)
            continue
        reading = READERS[name].read(source)
        if not table.split and (notes := _notes_with_a_split(source.sample)):
            reading.records = partial(_with_inner_split, reading.records, notes)
        recognised.append(_as_read(table, name, reading, settings))
        joined += reading.also_read
    return [table for table in recognised if table not in joined]


def _names_of(pictures: Iterable[Path]) -> set[str]:
    names: set[str] = set()
    for path in pictures:
        stem = image_id(path.stem).lower()
        names.update((stem, f"{path.parent.name.lower()}/{stem}"))
    return names


def _choose_reader(source: Source) -> str | None:
    given = source.settings.format
    if given in READERS and READERS[given].matches(source):
        return given
    found = next((name for name, reader in READERS.items() if reader.matches(source)), None)
    if found and given:
        raise KddaugError(
            f"{source.table.name} is not laid out as --format {given} expects, but as --format {found} does "
            f"(it has {some(source.table.columns.names, 12)})."
        )
    return found


def _notes_with_a_split(sample: list[Record]) -> str | None:
    """The field, such as `metadata`, inside which the records keep their split."""
    fields = (name for record in sample for name, cell in record.items() if isinstance(cell, dict) and "split" in cell)
    return next(fields, None)


def _with_inner_split(records: Callable[[], Records], notes: str) -> Records:
    for place, record in records():
        inner = record.get(notes)
        yield place, record | {f"{notes}.split": inner.get("split") if isinstance(inner, dict) else None}


def _as_read(table: Table, reader: str, reading: Reading, settings: ImportSettings) -> Table:
    version = [table.version, *(other.version for other in reading.also_read)]
    read = replace(table, records=reading.records, version=version, reader=reader, holds_prompts=reading.holds_prompts)
    names, values = _survey(reading.records(), table.columns.names if reading.records is table.records else [])
    named = replace(
        settings,
        question_column=reading.question or settings.question_column,
        answer_column=reading.answer or settings.answer_column,
        image_column=reading.image or settings.image_column,
    )
    read.columns = Columns(names, named, read.sample())
    read.columns.split = find_split_column(read, values, settings.split_column)
    if not values.get(read.columns.language or "", set()) & {"en", "EN"}:
        read.columns.language = None  # It may be the language of a sign in the picture.
    if read.columns.image:
        read.records = partial(_with_pictures, reading.records, read.columns.image)
    return read


def _survey(records: Records, header: list[str]) -> tuple[list[str], dict[str, set[str]]]:
    """The name of every column, and the values of those that have only a few short ones.

    It takes all the records: the test rows, or the first with options, may be the last.
    """
    names = dict.fromkeys(filter(None, header))
    values: dict[str, set[str]] = {name: set() for name in names}
    for number, (_, record) in enumerate(records):
        if not names.keys() >= record.keys():
            values |= {name: {""} if number else set() for name in record if name not in names}
            names |= dict.fromkeys(record)
        for name in tuple(values):
            cell = record.get(name)
            if isinstance(cell, list | dict | bytes):
                del values[name]
                continue
            text = "" if cell is None else str(cell)
            values[name].add(text)
            if len(text) > _SHORT_VALUE or len(values[name]) > _FEW_VALUES:
                del values[name]
    return list(names), values


def _with_pictures(records: Callable[[], Records], column: str) -> Records:
    for place, record in records():
        record[column] = picture_cell(record.get(column))
        yield place, record
