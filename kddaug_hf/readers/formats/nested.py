"""One record for each picture, with a list of its questions."""

from collections.abc import Iterator
from functools import lru_cache, partial
from typing import Any

from kddaug_hf.errors import KddaugError
from kddaug_hf.readers.cells import as_records, asks, is_blank, unpacked
from kddaug_hf.readers.columns import Columns, find_name
from kddaug_hf.readers.finding import split_named
from kddaug_hf.readers.formats.base import Reading, Source
from kddaug_hf.readers.tables import Record, Records, Table
from kddaug_hf.settings.importing import ImportSettings


def matches(source: Source) -> bool:
    return any(_inner_lists("", record, source.settings) for record in source.sample)


def read(source: Source) -> Reading:
    return Reading(partial(_records, source.table, source.settings))


def _records(table: Table, settings: ImportSettings) -> Records:
    for place, record in table.records():
        for number, flat in enumerate(_flattened(place, record, settings), 1):
            yield f"{place}, question {number}", flat


def _flattened(place: str, record: Record, settings: ImportSettings) -> Iterator[Record]:
    """Each question's own fields, over those of the records around it."""
    lists = _inner_lists(place, record, settings)
    columns = _columns(tuple(record), settings)
    if not lists:
        has_question = not is_blank(record.get(_question_name(tuple(record), settings) or ""))
        if has_question or not is_blank(record.get(columns.best_answer or "")):  # Not a picture with an empty list.
            yield record
        return
    own = (*lists, columns.id, columns.question_id, *(columns.answers if columns.question in lists else ()))
    shared = {name: value for name, value in record.items() if name not in own}
    for name, inner in lists.items():
        if split := split_named(name):
            shared["split"] = split
        for child in inner:
            for flat in _flattened(place, child, settings):
                merged = shared | flat
                found = _columns(tuple(merged), settings)
                if columns.id and not found.image and not found.image_id:
                    merged["image_id"] = record[columns.id]
                yield merged


def _inner_lists(place: str, record: Record, settings: ImportSettings) -> dict[str, list[Record]]:
    """The fields that hold questions, each as a list of records."""
    question = _question_name(tuple(record), settings)
    cell = unpacked(record[question]) if question else None
    if isinstance(cell, str) and cell:
        return {}
    if question and isinstance(cell, list) and cell and all(isinstance(text, str) for text in cell):
        return {question: _side_by_side(place, record, question, cell, _columns(tuple(record), settings))}
    found = {}
    for name, value in record.items():
        items = _as_list(value)
        if items and all(isinstance(item, dict) for item in items):
            has_questions = any(_question_name(tuple(item), settings) for item in items)
            if has_questions or _inner_lists(place, items[0], settings):
                found[name] = items
    return found


def _as_list(value: Any) -> list[Any] | None:
    """A list of records, of question and answer pairs, or of records keyed by id; or a single record."""
    value = unpacked(value)
    if not isinstance(value, list | dict) or not value:
        return None
    if isinstance(value, dict):
        if all(isinstance(item, dict) for item in value.values()):
            return list(value.values())
        holds_records = any(isinstance(item, list) and item and isinstance(item[0], dict) for item in value.values())
        return [value] if holds_records else as_records(value) or [value]
    if all(isinstance(item, list) and len(item) == 2 for item in value) and asks(value[0][0]):
        return [{"question": question, "answer": answer} for question, answer in value]
    return value


def _side_by_side(place: str, record: Record, name: str, questions: list[str], columns: Columns) -> list[Record]:
    """From a list of questions and a list of their answers."""
    column = columns.best_answer or next(iter(columns.answers), None)
    answers = unpacked(record[column]) if column else None
    if not column or is_blank(answers):
        return [{name: question} for question in questions]
    if len(questions) == 1 and (not isinstance(answers, list) or len(answers) > 1):
        return [{name: questions[0], column: answers}]
    if not isinstance(answers, list) or len(answers) != len(questions):
        if not place:
            return [{name: question} for question in questions]
        raise KddaugError(f"{place}: `{name}` lists {len(questions)} questions, and `{column}` not as many answers.")
    return [{name: question, column: answer} for question, answer in zip(questions, answers, strict=True)]


def _question_name(names: tuple[str, ...], settings: ImportSettings) -> str | None:
    return _columns(names, settings).question or find_name(names, "q")


@lru_cache(maxsize=256)
def _columns(names: tuple[str, ...], settings: ImportSettings) -> Columns:
    return Columns(names, settings)
