"""Questions whose answers, or whose pictures' file names, are in another list and found there by id."""

import re
from collections import defaultdict
from functools import partial
from typing import Any

from kddaug_hf.errors import KddaugError, some
from kddaug_hf.readers.cells import as_id, is_blank
from kddaug_hf.readers.formats.base import Reading, Source
from kddaug_hf.readers.tables import Record, Records, Table

# A file of predictions has the same fields, so the name must say that these are the right answers.
ANSWERS_NAME = re.compile(r"^(?!.*(predict|result|output|submission)).*(answer|annotation|label|truth)", re.IGNORECASE)


def matches(source: Source) -> bool:
    return source.table.has_questions and bool(_answers_table(source) or _pictures_table(source))


def read(source: Source) -> Reading:
    answers = _answers_table(source)
    pictures = _pictures_table(source)
    also_read = [table for table in (answers, pictures) if table]
    return Reading(partial(_records, source.table, answers, pictures), also_read=also_read)


def _answers_table(source: Source) -> Table | None:
    columns = source.table.columns
    if columns.has_answers or not (columns.question_id or columns.id):
        return None
    found = [
        table
        for table in source.beside
        if table.columns.has_answers
        and (table.columns.question_id or table.columns.id)
        and ANSWERS_NAME.match(table.title)
        and table.split == source.table.split
    ]
    if len(found) > 1:
        raise KddaugError(f"{some([table.name for table in found])} may each answer {source.table.name}; keep one.")
    return found[0] if found else None


def _pictures_table(source: Source) -> Table | None:
    columns = source.table.columns
    if columns.image or not columns.image_id:
        return None
    for table in source.beside:
        lists_files = table.columns.image and (table.columns.image_id or table.columns.id) and not table.holds_pictures
        is_in_same_file = table.part and table.version == source.table.version
        is_named_so = "image" in table.title.lower() and table.split in (source.table.split, None)
        if lists_files and (is_in_same_file or (is_named_so and not table.columns.has_answers)):
            return table
    return None


def _records(questions: Table, answers: Table | None, pictures: Table | None) -> Records:
    columns = questions.columns
    question_id = str(columns.question_id or columns.id)
    image_id = str(columns.image_id)
    answered = _answers_by_id(answers) if answers else {}
    files = _files_by_id(pictures) if pictures else {}
    for place, record in questions.records():
        if answers and not is_blank(record.get(question_id)):
            record = answered.get(as_id(place, question_id, record[question_id]), {}) | record
        if pictures and not is_blank(record.get(image_id)):
            record = files.get(as_id(place, image_id, record[image_id]), {}) | record
        yield place, record


def _answers_by_id(table: Table) -> dict[str, Record]:
    """Several records for one question are the answers of several people."""
    columns = table.columns
    key = str(columns.question_id or columns.id)
    found: dict[str, Record] = {}
    people = defaultdict[str, list[Any]](list)
    for place, record in table.records():
        if is_blank(record.get(key)):
            continue
        question = as_id(place, key, record.pop(key))
        record.pop(columns.id or "", None)
        found[question] = record
        if columns.best_answer and not columns.answers:
            people[question].append(record.get(columns.best_answer))
    for question, given in people.items():
        if len(given) > 1:
            found[question] |= {str(columns.best_answer): given}
    return found


def _files_by_id(table: Table) -> dict[str, Record]:
    """Each picture's file name, and its split if it has one."""
    key = str(table.columns.image_id or table.columns.id)
    kept = (table.columns.image, "split")
    return {
        as_id(place, key, record.get(key)): {name: value for name, value in record.items() if name in kept}
        for place, record in table.records()
    }
