"""Several questions in one row, under numbered columns such as q1, answer1, q2, answer2."""

from functools import partial

from kddaug_hf.readers.cells import is_blank
from kddaug_hf.readers.columns import find_name, question_number
from kddaug_hf.readers.formats.base import Reading, Source
from kddaug_hf.readers.tables import Records, Table


def matches(source: Source) -> bool:
    columns = source.table.columns
    return not columns.question and any(map(question_number, columns.names))


def read(source: Source) -> Reading:
    names = source.table.columns.names
    pairs = {name: answer_to(name, names) for name in names if question_number(name)}
    question = ", ".join(pairs)
    answer = ", ".join(filter(None, pairs.values()))
    return Reading(partial(_records, source.table, pairs, question, answer), question, answer or None)


def answer_to(question: str, names: list[str]) -> str | None:
    """The column whose number is that of the column `question`."""
    number = question_number(question)
    return find_name(names, f"answer{number} answers{number} a{number}") if number else None


def _records(table: Table, pairs: dict[str, str | None], question: str, answer: str) -> Records:
    own = {*pairs, *pairs.values(), table.columns.id, table.columns.question_id}
    for place, record in table.records():
        shared = {name: cell for name, cell in record.items() if name not in own}
        for asked, answered in pairs.items():
            cells = {question: record.get(asked)}
            if answer:
                cells[answer] = record.get(answered or "")
            if not all(map(is_blank, cells.values())):
                yield f"{place}, {asked}", shared | cells
