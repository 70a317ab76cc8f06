"""Opening source files, gzipped or not."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import IO, Any

import fsspec
import ijson

from kddaug_hf.errors import KddaugError, first_line


@contextmanager
def open_source(path: Path, mode: str = "rb") -> Iterator[IO[Any]]:
    """Open `path` for streaming. A fault met while reading it becomes an error that names it."""
    try:
        with fsspec.core.OpenFile(fsspec.filesystem("file"), str(path), mode, "infer", "utf-8-sig") as file:
            yield file
    except UnicodeError as error:
        raise KddaugError(f"{path} is not UTF-8 text; save it as UTF-8.") from error
    except ijson.JSONError as error:
        raise KddaugError(f"{path} is not valid JSON ({first_line(error)}); it may be damaged or cut short.") from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise KddaugError(f"{path} is damaged ({first_line(error)}); the download may be cut short.") from error


def _utf8(file: IO[str]) -> Any:
    return ijson.from_iter(text.encode() for text in iter(lambda: file.read(1 << 16), ""))


def json_records(path: Path, key: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Stream the records of a bare JSON list, or of the list under `key`, each after its place for messages."""
    with open_source(path, "rt") as file:
        _, first, _ = next(ijson.parse(_utf8(file)))
    number = 0
    with open_source(path, "rt") as file:
        prefix = "item" if first == "start_array" else f"{key}.item"
        for number, record in enumerate(ijson.items(_utf8(file), prefix), 1):
            if not isinstance(record, dict):
                raise KddaugError(f"{path}, record {number}: expected an object with named fields.")
            yield f"{path}, record {number}", record
    if not number:
        raise KddaugError(f"{path} has no records: expected a list of them, bare or under `{key}`.")


def json_header(path: Path, key: str) -> dict[str, str]:
    """The plain values that come before the list under `key`, by dotted name."""
    header = {}
    with open_source(path, "rt") as file:
        for name, event, value in ijson.parse(_utf8(file)):
            if event == "start_array" and name in ("", key):
                break
            if event in ("string", "number"):
                header[name] = str(value)
    return header


def text_field(place: str, record: dict[str, Any], name: str) -> str:
    """A field that must be there, as text."""
    value = record.get(name)
    if value is None or isinstance(value, list | dict):
        raise KddaugError(f"{place}: `{name}` is missing, or is not text or a number.")
    return ("yes" if value else "no") if isinstance(value, bool) else str(value)


def id_field(place: str, record: dict[str, Any], name: str) -> str:
    """An id as text. Data frames write the number 42 as 42.0."""
    text = text_field(place, record, name)
    return text.removesuffix(".0") if isinstance(record[name], Decimal) else text
