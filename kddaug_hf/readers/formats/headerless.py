"""Rows or lists without names, such as `p1|Is it wet?|yes` or `["Is it wet?", "yes", 1]`."""

from collections.abc import Callable
from typing import Any

from kddaug_hf.errors import KddaugError
from kddaug_hf.readers.cells import asks, is_blank, most, names_a_picture, picture_cell
from kddaug_hf.readers.finding import image_id, picture_stem
from kddaug_hf.readers.formats.base import Reading, Source


def matches(source: Source) -> bool:
    table = source.table
    return not table.has_header and len(table.columns.names) > 1 and bool(_question(source))


def read(source: Source) -> Reading:
    """The questions ask, the pictures are named as files are, and the answers follow the questions."""
    names = source.table.columns.names
    settings = source.settings
    question = str(_question(source))
    others = [name for name in names if name not in (question, settings.answer_column)]
    image = settings.image_column or _pictures(source, others, question)
    later = [name for name in names[names.index(question) + 1 :] if name != image]
    if len(later) > 1 and not settings.answer_column:
        raise _ambiguous(source, "answers", later, "--answer-column")
    return Reading(source.table.records, question, settings.answer_column or next(iter(later), None), image)


def _question(source: Source) -> str | None:
    if source.settings.question_column in source.table.columns.names:
        return source.settings.question_column
    return next(iter(_columns_where(asks, source, source.table.columns.names)), None)


def _pictures(source: Source, names: list[str], question: str) -> str:
    def holds_one(cell: Any) -> bool:
        return names_a_picture(cell) or isinstance(picture_cell(cell), bytes)

    def is_a_files_name(cell: Any) -> bool:
        return image_id(picture_stem(str(cell))).lower() in source.picture_names()

    found = _columns_where(holds_one, source, names) or _columns_where(is_a_files_name, source, names) or names
    if len(found) > 1:  # A count may happen to name a picture, and the answers follow the questions.
        found = [name for name in found if int(name) != int(question) + 1]
    if len(found) != 1:
        raise _ambiguous(source, "pictures", found, "--image-column")
    return found[0]


def _columns_where(test: Callable[[Any], bool], source: Source, names: list[str]) -> list[str]:
    return [
        name for name in names if most(test(record[name]) for record in source.sample if not is_blank(record.get(name)))
    ]


def _ambiguous(source: Source, what: str, names: list[str], option: str) -> KddaugError:
    return KddaugError(
        f"{source.table.name} has no header, and its {what} may be in column {' or '.join(names)}. "
        f"Add a header, or give the column's number with {option}."
    )
