"""Label Studio's tasks: the picture and the questions in `data`, and what each person filled in under `annotations`."""

from collections import defaultdict
from functools import partial
from typing import Any

from kddaug_hf.errors import KddaugError
from kddaug_hf.readers.cells import asks
from kddaug_hf.readers.columns import QUESTION, find_name, question_number
from kddaug_hf.readers.formats.base import Reading, Source
from kddaug_hf.readers.formats.wide import answer_to
from kddaug_hf.readers.tables import Record, Records, Table


def matches(source: Source) -> bool:
    return any(
        isinstance(task.get("data"), dict) and isinstance(task.get("annotations"), list) for task in source.sample
    )


def read(source: Source) -> Reading:
    return Reading(partial(_records, source.table), "question")


def _records(table: Table) -> Records:
    for place, task in table.records():
        try:
            data = dict(task["data"])
            filled, targets = _filled_in(task)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise KddaugError(f"{place}: expected `data`, and `annotations` with a `result` each.") from error
        questions = {name: text for name, text in data.items() if _is_question(name) or asks(text)}
        questions |= {name: texts[0] for name, texts in filled.items() if _is_question(name) and texts}
        fields = [name for name in filled if name not in questions]
        shared = {name: value for name, value in data.items() if name not in questions and name != "id"}
        for name, question in questions.items():
            field = _answer_field(place, name, fields, targets, is_alone=len(questions) == 1)
            yield f"{place}, {name}", shared | {"question": question, "answers": filled.get(field or "")}


def _is_question(name: str) -> bool:
    return bool(question_number(name) or find_name([name], QUESTION))


def _filled_in(task: Record) -> tuple[dict[str, list[Any]], dict[str, str]]:
    """What people put in each field, and what each field is about. A model's `predictions` are not read."""
    filled: dict[str, list[Any]] = defaultdict(list)
    targets = {}
    for annotation in task.get("annotations") or ():
        for result in () if annotation.get("was_cancelled") else annotation["result"]:
            value = result.get("value") or {}
            given = next((value[kind] for kind in ("text", "choices", "number") if kind in value), None)
            if given is not None and "x" not in value and "start" not in value:  # Not a label on a box or on a word.
                filled[result["from_name"]] += given if isinstance(given, list) else [given]
                targets[result["from_name"]] = result.get("to_name")
    return filled, targets


def _answer_field(place: str, question: str, fields: list[str], targets: dict[str, str], is_alone: bool) -> str | None:
    if numbered := answer_to(question, fields):
        return numbered
    found = [name for name in fields if targets[name] == question or is_alone]
    if len(found) > 1:
        if named := find_name(found, "answer answers"):
            return named
        raise KddaugError(f"{place}: {' and '.join(found)} may each answer `{question}`; name one of them `answer`.")
    return found[0] if found else None
