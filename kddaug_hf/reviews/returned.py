"""A file that comes back from a reviewer, in the one form that the page's file and a sheet share."""

import unicodedata
from dataclasses import dataclass

from kddaug_hf.errors import KddaugError
from kddaug_hf.limits import LONGEST_TEXT
from kddaug_hf.reviews.decisions import Action
from kddaug_hf.reviews.row_keys import RowKey
from kddaug_hf.text.answers import normalize

_LONGEST_NAME = 100


@dataclass(frozen=True, kw_only=True)
class ReturnedRow:
    """A row that the reviewer was given. `place` says where it is in the file, for messages."""

    place: str
    key: RowKey
    question: str
    source_question: str | None = None
    action: Action | None = None
    answer: str | None = None  # The new answer, for `Action.FIX`.
    choices: list[str] | None = None
    context: str | None = None
    sample: str | None = None  # If the reviewer reached it in a random sample, the digest of that sample's rows.
    settles: bool = False


@dataclass(frozen=True)
class ReturnedFile:
    """`rows` include those without a decision, which help to tell which corpus the file is about."""

    name: str
    rows: list[ReturnedRow]
    reviewer: str | None = None
    reviewer_kind: str | None = None


def typed_answer(text: str, place: str) -> str:
    answer = _one_line(text, LONGEST_TEXT, f"{place}: the answer")
    if not normalize(answer):
        raise KddaugError(f"{place}: the new answer is empty or has no meaning. Give one, or drop the row.")
    return answer


def typed_name(text: str | None, place: str) -> str | None:
    return _one_line(text or "", _LONGEST_NAME, f"{place}: the reviewer's name") or None


def _one_line(text: str, longest: int, subject: str) -> str:
    line = " ".join(text.split())
    if len(line) > longest:
        raise KddaugError(f"{subject} has {len(line):,} characters, and the limit is {longest:,}.")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in line):
        raise KddaugError(f"{subject} holds a control character or a broken one: {line[:60]!r}.")
    return line
