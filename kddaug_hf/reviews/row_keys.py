"""The text that ties a row in a reviewer's file to the row that was shown.

A spreadsheet rounds long ids, strips leading zeros and turns answers into dates, but it leaves this text alone.
"""

import unicodedata
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote, unquote

import xxhash

from kddaug_hf.errors import KddaugError
from kddaug_hf.text.questions import question_key

_PREFIX = "row"


class RowKey(NamedTuple):
    """`picture` is the picture's fingerprint, or empty if none was shown."""

    config: str
    question_id: str
    image_id: str
    picture: str
    answer: str

    def text(self, question: str) -> str:
        """The key, ending in a checksum that also covers the `question` beside it."""
        fields = "/".join([_PREFIX, *map(_escaped, self)])
        return f"{fields}/{_checksum(fields, question)}"


@lru_cache(maxsize=1 << 16)
def _escaped(field: str) -> str:
    return quote(field, safe="")


def _checksum(fields: str, question: str) -> str:
    asked = question_key(unicodedata.normalize("NFC", question))  # An editor may store accents either way.
    return xxhash.xxh32_hexdigest(f"{fields} {asked}".encode(errors="replace"))


def read_key(text: str, question: str, place: str) -> RowKey:
    """The key in `text`, if it and its `question` are as they were written."""
    fields, _, checksum = text.rpartition("/")
    prefix, *parts = fields.split("/")
    if prefix != _PREFIX or len(parts) != len(RowKey._fields):
        raise KddaugError(f"{place}: its `row_key` is missing or damaged; the file may be cut short.")
    if checksum != _checksum(fields, question):
        raise KddaugError(
            f"{place}: the question does not go with its `row_key`. If the question was edited, put it back: a review "
            "can drop a question, but not reword it. If only some columns were sorted, the rows are mixed up."
        )
    return RowKey(*map(unquote, parts))
