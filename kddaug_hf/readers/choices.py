"""Multiple choice: a record's options, and which of them its key picks."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from kddaug_hf.errors import KddaugError
from kddaug_hf.readers.cells import as_id, as_text, is_blank, most, unpacked
from kddaug_hf.readers.columns import Columns, plain_name
from kddaug_hf.readers.prompts import parse_prompt
from kddaug_hf.readers.tables import Record, Table
from kddaug_hf.text.answers import normalize

Options = Sequence[str | None]  # None stands for an empty column, whose letter is skipped.

_LETTER = re.compile(r"(?:(?:option|choice|answer)[ _]?)?\(?([a-z])[.):]*", re.IGNORECASE)
_LETTER_AND_TEXT = re.compile(r"\(?([A-Z])[.):,]\s*(.+)", re.DOTALL)
_STATED_LETTER = re.compile(r"(?i:\banswer(?: is:?|:)) \(?([A-Z])(?:[.):,]|$)")
_NUMBER = re.compile(r"(?:(?:option|choice|answer)[ _]?)?(-?\d{1,9})", re.IGNORECASE)
_KEYS_SEEN = 5000


@dataclass(frozen=True)
class KeyStyle:
    """How a source says which option is right.

    `first_number` is that of the first option, if keys are numbers. If `letters_first`, the key B is the second option
    even where another one reads B. Some sources list only the `wrong_options`, and give the answer beside them.
    """

    first_number: int | None = None
    letters_first: bool = False
    wrong_options: bool = False


def options_of(place: str, record: Record, columns: Columns) -> list[str | None]:
    cells = [record.get(name) for name in columns.choices]
    if len(cells) == 1:
        cells = _listed_options(cells[0])
    options = [None if is_blank(cell) else as_text(place, columns.choices[0], cell).strip() for cell in cells]
    return _without_own_letters(options) if any(options) else []


def _listed_options(cell: Any) -> list[Any]:
    cell = unpacked(cell)
    if isinstance(cell, dict):
        labels = sorted(cell, key=lambda label: (len(str(label)), str(label)))
        cell = cell["text"] if isinstance(cell.get("text"), list) else [cell[label] for label in labels]
    if isinstance(cell, list):
        return [item.get("text") if isinstance(item, dict) else item for item in cell]
    if not isinstance(cell, str) or not cell:
        return []
    if labelled := parse_prompt(f"Which?\n{cell}", is_for_chat=False).options:
        return labelled
    separator = next((mark for mark in "\n|;," if mark in cell), None)
    return cell.split(separator) if separator else []


def _without_own_letters(options: list[str | None]) -> list[str | None]:
    """As in `A. red`, `B. green`. One option alone may well read `A. thaliana`."""
    bare: list[str | None] = []
    for position, option in enumerate(options):
        found = _LETTER_AND_TEXT.fullmatch(option or "")
        if option and not (found and _position(found[1]) == position):
            return options
        bare.append(found[2] if found else None)
    return bare


def _position(letter: str) -> int:
    return ord(letter.upper()) - ord("A")


def is_a_letter(key: str) -> bool:
    return bool(_LETTER.fullmatch(key))


def is_withheld(key: str, options: Options, style: KeyStyle) -> bool:
    """Test files mark a hidden answer so."""
    return key not in options and (key in ("?", "hidden") or (key == "-1" and not style.wrong_options))


def chosen_option(options: Options, key: str, style: KeyStyle) -> str | None:
    """The text of the option that `key` picks, if it picks exactly one."""

    def at(position: int) -> str | None:
        return options[position] if 0 <= position < len(options) else None

    if style.first_number is not None and (number := _NUMBER.fullmatch(key)):
        return at(int(number[1]) - style.first_number)
    letter = _LETTER.fullmatch(key)
    by_letter = at(_position(letter[1])) if letter else None
    if by_letter and style.letters_first:
        return by_letter
    if same := _by_text(options, key):
        return same
    if letter:
        return by_letter
    if stated := _STATED_LETTER.findall(key):
        return at(_position(stated[-1]))
    if (found := _LETTER_AND_TEXT.fullmatch(key)) and not re.fullmatch(r"[A-Z,\s]+", found[2]):  # Not "A, C".
        return at(_position(found[1])) or (found[2] if found[2] in options else None)
    return None


def _by_text(options: Options, key: str) -> str | None:
    if key in options:
        return key
    return next((option for option in options if option and normalize(option) == normalize(key)), None)


def find_key_style(tables: list[Table]) -> KeyStyle:
    """The one way of reading the keys that fits these tables, which have the same columns of options."""
    columns = tables[0].columns
    seen = [found for table in tables for found in islice(_keys(table), _KEYS_SEEN)]
    if not seen:
        return KeyStyle()
    keys = [key for _, key, _ in seen]
    are_texts = all(_by_text(options, key) for options, key, _ in seen)
    if most(bool(_NUMBER.fullmatch(key)) for key in keys):
        numbers = [found for found in seen if _NUMBER.fullmatch(found[1])]
        return KeyStyle(first_number=_first_number(tables[0], numbers, are_texts))
    if most(map(is_a_letter, keys)):
        return KeyStyle(letters_first=len(columns.choices) > 1 or not are_texts)
    unlisted = sum(chosen_option(options, key, KeyStyle()) is None for options, key, _ in seen)
    return KeyStyle(wrong_options=len(columns.choices) == 1 and unlisted > 0.9 * len(seen))


def _keys(table: Table) -> Iterator[tuple[Options, str, bool]]:
    """Each answered record's options and key, and whether the key is a number while the options are text."""
    column = table.columns.best_answer or ""
    for place, record in table.records():
        cell = record.get(column)
        if is_blank(cell) or isinstance(cell, list | dict):
            continue
        options = options_of(place, record, table.columns)
        key = as_id(place, column, cell).strip()
        if options and not is_withheld(key, options, KeyStyle()):
            listed = record.get(table.columns.choices[0])
            first = listed[0] if isinstance(listed, list) else listed
            yield options, key, isinstance(cell, int) and isinstance(first, str)


def _first_number(table: Table, seen: list[tuple[Options, str, bool]], are_texts: bool) -> int | None:
    columns = table.columns
    is_typed = all(typed for _, _, typed in seen)
    is_named_so = plain_name(str(columns.best_answer)).endswith(("idx", "index"))
    fitting = [
        first
        for first in (0, 1)
        if all(chosen_option(options, key, KeyStyle(first_number=first)) for options, key, _ in seen)
    ]
    if are_texts and not (fitting and (is_typed or is_named_so)):
        return None
    if len(fitting) == 1:
        return fitting[0]
    is_a_list = len(columns.choices) == 1
    if fitting and (columns.choices[0].endswith("0") or (is_a_list and (is_typed or is_named_so))):
        return 0
    if fitting and not any(key.isdigit() for _, key, _ in seen):  # It names the column, as `option2` does.
        return 1
    cause = "may count the options from 0 or from 1" if fitting else "has numbers that pick none of the options"
    raise KddaugError(
        f"{table.name}: `{columns.best_answer}` {cause} in {', '.join(columns.choices)}. "
        "Write the right option's letter or its text there."
    )
