"""What a cell holds: text, an id, a list, a question or a picture."""

import ast
import base64
import binascii
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from kddaug_hf.errors import KddaugError
from kddaug_hf.limits import LONGEST_PROMPT
from kddaug_hf.nesting import load_json
from kddaug_hf.pictures import ENDINGS
from kddaug_hf.text.questions import NO_TYPE, question_type

_QUESTION_MARK = re.compile(r"[?\uff1f](\s|<|$)")
_LIST_START = re.compile(r"\[\s*(['\"{\[\d]|\]$)|\{\s*['\"]")
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")
# A data address, or the first bytes of a JPEG, PNG, GIF, WebP, BMP or TIFF file in base64.
_ENCODED = re.compile(r"data:[\w/+.-]*;base64,|(?=(?:/9j/|iVBORw0KGg|R0lGOD|UklGR|Qk|SUkq|TU0A)[\w+/=\s]{44,}$)")
_STANDARD_ALPHABET = str.maketrans("-_", "+/")  # Base64 made for URLs has two other characters.
_LONGEST_PATH = 4096
_LOCAL_ADDRESS = re.compile(r"file://|/[^?]*\?\w+=")  # As in /data/local-files/?d=images/1.jpg


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str | list | dict) and not cell)


def as_text(place: str, name: str, cell: Any) -> str:
    """A cell that must be there, as text. `name` is its column."""
    if isinstance(cell, str):
        if cell.isascii():
            return str(cell)
        if _HALF_CHARACTER.search(cell):
            raise KddaugError(f"{place}: `{name}` has half of a character, perhaps a cut emoji.")
        return unicodedata.normalize("NFC", cell)
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, Unreadable):
        raise KddaugError(f"{place}: `{name}` {cell.why}")
    if cell is None or isinstance(cell, list | dict):
        raise KddaugError(f"{place}: `{name}` is missing, or is not text or a number.")
    return str(cell)


def as_id(place: str, name: str, cell: Any) -> str:
    """An id as text. Data frames write the number 42 as 42.0."""
    text = as_text(place, name, cell)
    if text.endswith(".0") and re.fullmatch(r"[1-9]\d*\.0|0\.0", text):
        return text.removesuffix(".0")
    return text


class Unreadable:
    """A spreadsheet's cell whose text is lost. It is a fault only in a column that is used."""

    def __init__(self, why: str) -> None:
        self.why = why


def unpacked(cell: Any) -> Any:
    """The list or object that a cell spells out as JSON, Python or NumPy does. Any other cell stays as it is."""
    if not isinstance(cell, str) or not cell.endswith(("]", "}")) or not _LIST_START.match(cell):
        return cell
    with suppress(KddaugError):
        return load_json(cell, "The cell", parse_float=Decimal)
    if _ENCODED.match(cell[2:100]):
        return re.findall(r"'([^']*)'", cell)
    if len(cell) < LONGEST_PROMPT:
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return ast.literal_eval(re.sub(r"(?<=['\"}])\s+(?=['\"{])", ", ", cell))  # NumPy writes no commas.
    return cell


def as_records(cell: Any) -> list[Any] | None:
    """The items of a list. Arrow may store a list of records as one record of equally long lists."""
    cell = unpacked(cell)
    if isinstance(cell, dict) and cell and all(isinstance(column, list) for column in cell.values()):
        lengths = {len(column) for column in cell.values()}
        if len(lengths) == 1:
            return [dict(zip(cell, values, strict=True)) for values in zip(*cell.values(), strict=True)]
    return cell if isinstance(cell, list) else None


def asks(cell: Any) -> bool:
    """Whether a cell has a question mark, or opens as a question does."""
    if not isinstance(cell, str) or len(cell) > LONGEST_PROMPT:
        return False
    return bool(_QUESTION_MARK.search(cell)) or (cell.count(" ") > 1 and question_type(cell) != NO_TYPE)


def most(tests: Iterable[bool]) -> bool:
    results = list(tests)
    return 2 * sum(results) > len(results)


def names_a_picture(cell: Any) -> bool:
    return isinstance(cell, str) and cell[-8:].lower().endswith(ENDINGS)


def picture_cell(cell: Any) -> Any:
    """One picture as a name, as bytes or as a record of both; a list of several different ones; or None."""
    cell = unpacked(cell)
    if isinstance(cell, list):
        distinct = []
        for picture in map(picture_cell, cell):
            if picture is not None and picture not in distinct:
                distinct.append(picture)
            if len(distinct) > 1:
                return distinct
        return distinct[0] if distinct else None
    if isinstance(cell, dict) and not isinstance(cell.get("bytes"), bytes):
        fields = (cell.get(name) for name in ("bytes", "data", "path", "file_name", "filename", "url"))
        return picture_cell(next(filter(None, fields), None))
    if isinstance(cell, str):
        return _named_or_decoded(cell)
    return cell


@lru_cache(maxsize=1)  # Each turn of a conversation has the same picture.
def _named_or_decoded(cell: str) -> str | bytes | None:
    encoded = _ENCODED.match(cell[:200])
    if encoded or len(cell) > _LONGEST_PATH:
        text = cell[encoded.end() :] if encoded else cell
        try:
            return base64.b64decode(text.translate(_STANDARD_ALPHABET) + "==")
        except binascii.Error, ValueError:
            return text.encode(errors="replace")  # It will be counted among the pictures that cannot be read.
    if address := _LOCAL_ADDRESS.match(cell):
        return unquote(cell[address.end() :])
    if cell.startswith(("http://", "https://")):
        return cell.partition("?")[0]  # What follows may be a key, and must not become part of the picture's id.
    return cell or None
