"""The one error that users are meant to read."""

import re
from collections.abc import Collection
from itertools import islice


class KddaugError(Exception):
    """Bad input or a missing resource. The message names the cause, and what to do about it."""

    def __init__(self, message: str) -> None:
        super().__init__(re.sub(r"(?<=://)[^/\s]*@", "", message))  # An address that it repeats may hold a password.


def some(items: Collection[object], limit: int = 5) -> str:
    """The first few of `items`, for a message."""
    shown = ", ".join(str(item) for item in islice(items, limit))
    return f"{shown} and {len(items) - limit:,} more" if len(items) > limit else shown


def counted(count: int, noun: str) -> str:
    """Such as "1 row" or "1,200 rows"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def first_line(error: BaseException) -> str:
    """A library's error, cut to fit inside one of ours."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)[:300]
