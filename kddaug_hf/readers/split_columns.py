"""Finding the column of splits. Its values decide, since a name such as `set` can mean many things."""

import re
from dataclasses import dataclass
from typing import Any

from kddaug_hf.errors import KddaugError, some
from kddaug_hf.readers.cells import is_blank
from kddaug_hf.readers.columns import find_name, plain_name
from kddaug_hf.readers.finding import SPLITS, only_split_named, split_named
from kddaug_hf.readers.tables import Table

NO_COLUMN = "none"
_USUAL_NAME = re.compile(r"(?:data(?:set)?)?(?:split|set|subset|partition|fold|phase|usage)(?:name|type)?")
_TRUTHS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}


@dataclass(frozen=True)
class SplitColumn:
    """A row is in the split that its value names, or else in `rest`, if that is set.

    In a column such as `is_test`, a true value puts it in the `flagged` split.
    """

    name: str
    rest: str | None = None
    flagged: str | None = None

    def split_of(self, place: str, value: Any, files_split: str | None) -> str:
        text = "" if is_blank(value) else str(value)
        if self.flagged:
            split = self.flagged if _TRUTHS.get(text.lower()) else self.rest
        else:
            split = split_named(text) or self.rest or (None if text else files_split)
        if not split:
            raise KddaugError(
                f"{place}: the split `{text}` is none of {', '.join(SPLITS)}. "
                f"If `{self.name}` holds no splits, pass --split-column {NO_COLUMN}."
            )
        return split


def find_split_column(table: Table, values: dict[str, set[str]], given: str | None) -> SplitColumn | None:
    """`values` has, for each column with only a few different ones, all of them as text."""
    if given:
        return _given_column(table, values, given)
    used = {name for names in table.columns.used().values() for name in names}
    usual = [name for name in table.columns.names if _USUAL_NAME.fullmatch(plain_name(name))]
    usual.sort(key=lambda name: plain_name(name) != "split")
    for name in usual:
        if column := _by_usual_name(table, name, values.get(name)):
            return column
    if table.split not in (None, "train"):
        return None  # No row of a held-out file moves on the word of a column that may mean something else.
    others = [name for name in values if name not in used]
    found = [column for name in others if (column := _by_values(table, name, values[name]))]
    if len(found) > 1:
        raise _ambiguous(table, f"{some([column.name for column in found])} may each hold the splits", "NAME")
    return found[0] if found else None


def _given_column(table: Table, values: dict[str, set[str]], given: str) -> SplitColumn | None:
    name = find_name(table.columns.names, plain_name(given))
    if not name:
        if given.lower() == NO_COLUMN or table.split:
            return None
        raise KddaugError(f"{table.name} has no column `{given}` (it has {some(table.columns.names, 12)}).")
    held = values.get(name, set())
    if flag := _flag(name, held):
        return flag
    named = set(map(split_named, held)) - {None}
    return SplitColumn(name, rest=table.split or "train" if named and "train" not in named else None)


def _by_usual_name(table: Table, name: str, held: set[str] | None) -> SplitColumn | None:
    filled = (held or set()) - {""}
    named = {split_named(value) for value in filled}
    if filled and None not in named:
        if "train" in named and table.split not in (None, "train"):
            raise _ambiguous(table, f"it is named as a {table.split} file, but `{name}` says train", name)
        return SplitColumn(name, rest=None if "train" in named else table.split or "train")
    if plain_name(name) in ("split", "partition") and held != {""} and (not table.split or any(named)):
        return SplitColumn(name)  # The first row that names no split will stop the import.
    return None


def _by_values(table: Table, name: str, held: set[str]) -> SplitColumn | None:
    if plain_name(name).startswith("is") and (flag := _flag(name, held)):
        if "valid" in name.lower() and "validation" not in name.lower():
            raise _ambiguous(table, f"`{name}` may mark the validation rows", name)
        return flag
    if table.split and any(re.search(r"\d{4}", value) for value in held):
        return None  # As in val2014: the split of the collection that the picture came from.
    exact = set(map(only_split_named, held)) - {None}
    if "train" in exact and len(exact) > 1:
        return SplitColumn(name)
    marked = {value for value in held if " " not in value and split_named(value) not in (None, "train")}
    if not marked or (marked == held and len(exact) < 2):
        return None
    if all(map(split_named, held)):
        return SplitColumn(name)
    others = {plain_name(value) for value in held - marked}
    if all(_without_split_word(value) in others - {""} for value in marked):  # As `test_free` beside `free`.
        return SplitColumn(name, rest="train")
    raise _ambiguous(
        table, f"`{name}` may mark held-out rows with {some(sorted(marked))}, and the rest for training", name
    )


def _without_split_word(value: str) -> str:
    return plain_name("".join(word for word in re.split(r"[\W_]+", value) if not split_named(word)))


def _flag(name: str, held: set[str]) -> SplitColumn | None:
    split = split_named(name)
    if not split or not held or not {value.lower() for value in held} <= {"", *_TRUTHS}:
        return None
    return SplitColumn(name, rest="test" if split == "train" else "train", flagged=split)


def _ambiguous(table: Table, doubt: str, name: str) -> KddaugError:
    return KddaugError(
        f"{table.name}: {doubt}. Pass --split-column {name} to follow the column, "
        f"or --split-column {NO_COLUMN} if it means something else."
    )
