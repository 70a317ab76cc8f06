"""Reading the JSON file that the review page saves."""

import json
from pathlib import Path
from typing import Any

from kddaug_hf.errors import KddaugError
from kddaug_hf.files import open_source
from kddaug_hf.nesting import load_json
from kddaug_hf.reviews.decisions import Action
from kddaug_hf.reviews.returned import ReturnedFile, ReturnedRow, typed_answer, typed_name
from kddaug_hf.reviews.row_keys import read_key
from kddaug_hf.settings.reviewing import REVIEWER_KINDS

FILE_FORMAT = "kddaug-review-1"
_MOST_BYTES = 200_000_000
_ACTIONS = [action for action in Action if action is not Action.SAMPLED]


def read_page_file(path: Path) -> ReturnedFile:
    if path.stat().st_size > _MOST_BYTES:
        raise KddaugError(f"{path} has over {_MOST_BYTES:,} bytes, so the review page did not save it.")
    with open_source(path, "rt") as file:
        content = load_json(file.read(), path)
    try:
        json.dumps(content, ensure_ascii=False).encode()
    except UnicodeError as error:
        raise KddaugError(f"{path} is damaged: its text holds half of a character.") from error
    if not isinstance(content, dict) or content.get("format") != FILE_FORMAT:
        raise KddaugError(f"{path} was not saved by the review page: its `format` is not {FILE_FORMAT}.")
    name = str(path)
    kind = _field(content, "reviewer_kind", str, name) or None
    if kind not in (None, *REVIEWER_KINDS):
        raise KddaugError(f"{path} is damaged: `reviewer_kind` must be {' or '.join(REVIEWER_KINDS)}.")
    records = _field(content, "rows", list, name) or []
    rows = [_row(record, f"{path}, row {number}") for number, record in enumerate(records, 1)]
    return ReturnedFile(name, rows, typed_name(_field(content, "reviewer", str, name), name), kind)


def _row(record: object, place: str) -> ReturnedRow:
    if not isinstance(record, dict):
        raise KddaugError(f"{place} is damaged: it is not an object.")
    question = _field(record, "question", str, place) or ""
    key = read_key(_field(record, "row_key", str, place) or "", question, place)
    decision = _field(record, "decision", str, place)
    if decision not in (None, *_ACTIONS):
        raise KddaugError(f"{place}: {str(decision)[:60]!r} is not a decision; those are {', '.join(_ACTIONS)}.")
    answer = None
    if decision == Action.FIX:
        answer = typed_answer(_field(record, "answer", str, place) or "", place)
    choices = _field(record, "choices", list, place)
    if not all(isinstance(choice, str) for choice in choices or ()):
        raise KddaugError(f"{place} is damaged: its `choices` are not all text.")
    return ReturnedRow(
        place=place,
        key=key,
        question=question,
        source_question=_field(record, "source_question", str, place),
        action=Action(decision) if decision else None,
        answer=answer,
        choices=choices,
        context=_field(record, "context", str, place),
        sample=_field(record, "sample", str, place),
        settles=bool(_field(record, "settles", bool, place)),
    )


def _field(record: dict[str, Any], name: str, kind: type, place: str) -> Any:
    """The field's value, or None if it has none."""
    value = record.get(name)
    if value is not None and not isinstance(value, kind):
        raise KddaugError(f"{place} is damaged: its `{name}` is of the wrong type.")
    return value
