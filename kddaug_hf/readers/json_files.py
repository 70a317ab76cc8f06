"""Streaming the records of JSON files, and reading their fields."""

import json
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import IO, Any

import ijson

from kddaug_hf.errors import KddaugError, first_line
from kddaug_hf.files import open_source

_LONGEST_RECORD = 1 << 20


def _utf8(file: IO[str]) -> Any:
    return ijson.from_iter(text.encode() for text in iter(lambda: file.read(1 << 16), ""))


def lower_keys(record: dict[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in record.items()}


@dataclass
class JsonShape:
    """Where a JSON file's records are, and the `first` of them.

    They are the list under `key` (empty for a bare list), or the values of an object that is `keyed` by id,
    or one record a line.
    """

    first: dict[str, Any]
    key: str = ""
    keyed: bool = False
    is_lines: bool = False

    @property
    def holds_scenes(self) -> bool:
        return isinstance(lower_keys(self.first).get("objects"), list | dict) and not any(
            "question" in key.lower() for key in self.first
        )

    @property
    def holds_boxes(self) -> bool:
        listed = self.key == "images" and "file_name" in self.first and "question" not in self.first
        return listed or (self.key == "annotations" and "bbox" in self.first)


def json_shape(path: Path) -> JsonShape:
    """Reads no further than the first record."""
    with open_source(path, "rt") as file:
        lines = (line for line in iter(lambda: file.readline(_LONGEST_RECORD), "") if line.strip())
        start, more = next(lines, ""), next(lines, "")
    with suppress(ValueError, RecursionError):
        if isinstance(record := json.loads(start), dict):
            asks = any("question" in name.lower() and isinstance(value, str) for name, value in record.items())
            if more or asks or "objects" in lower_keys(record) or ".jsonl" in path.name.lower():
                return JsonShape(record, is_lines=True)
    if ".jsonl" in path.name.lower() and not start.lstrip().startswith("["):
        return JsonShape({}, is_lines=True)
    with open_source(path, "rt") as file:
        for count, (name, event, _) in enumerate(events := ijson.parse(_utf8(file))):
            key, _, rest = name.partition(".")
            if event == "start_map" and name and key not in ("info", "license", "licenses", "categories"):
                builder = ijson.ObjectBuilder()
                builder.event(event, None)
                for inner, event, value in events:
                    builder.event(event, value)
                    if inner == name and event == "end_map":
                        break
                if name == "item" or rest == "item":
                    return JsonShape(builder.value, key if rest else "")
                if isinstance(builder.value.get("question"), str) or (
                    count == 2 and "objects" in lower_keys(builder.value)
                ):
                    return JsonShape(builder.value, keyed=True)
            if count > 100_000:
                break
    return JsonShape({})


def json_records(path: Path, key: str | None = None) -> Iterator[tuple[str, dict[str, Any]]]:
    """Stream the records of a bare JSON list, or of the list under `key`, each after its place for messages.

    Without `key`, they are wherever `json_shape` finds them, and a keyed record gets its key as `id`.
    """
    shape = json_shape(path) if key is None else JsonShape({}, key)
    if shape.is_lines:
        yield from _json_lines(path)
        return
    with open_source(path, "rt") as file:
        _, first, _ = next(ijson.parse(_utf8(file)))
    number = 0
    with open_source(path, "rt") as file:
        if shape.keyed:
            pairs = ijson.kvitems(_utf8(file), "")
            records = ({"id": name} | record if isinstance(record, dict) else record for name, record in pairs)
        else:
            records = ijson.items(_utf8(file), "item" if first == "start_array" else f"{shape.key}.item")
        for number, record in enumerate(records, 1):
            if not isinstance(record, dict):
                raise KddaugError(f"{path}, record {number}: expected an object with named fields.")
            yield f"{path}, record {number}", record
    if not number:
        raise KddaugError(f"{path} has no records: expected a list of them, bare or under `{key}`.")


def _json_lines(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    with open_source(path, "rt") as file:
        for number, line in enumerate(file, 1):
            if line.strip():
                try:
                    record = json.loads(line, parse_float=Decimal, parse_constant=lambda _: None)
                except (ValueError, RecursionError) as error:
                    raise KddaugError(f"{path}, line {number} is not valid JSON ({first_line(error)}).") from error
                if not isinstance(record, dict):
                    raise KddaugError(f"{path}, line {number}: expected an object with named fields.")
                yield f"{path}, line {number}", record


def json_lists(path: Path) -> list[str]:
    """The keys under which the file's object has lists."""
    with open_source(path, "rt") as file:
        return [name for name, event, _ in ijson.parse(_utf8(file)) if event == "start_array" and "." not in name]


def json_header(path: Path, key: str) -> dict[str, str]:
    """The plain values that come before the list under `key`, by dotted name."""
    header: dict[str, str] = {}
    with open_source(path, "rt") as file:
        for name, event, value in ijson.parse(_utf8(file)):
            if (event == "start_array" and name in ("", key, "scenes")) or len(header) > 100:
                break
            if event in ("string", "number"):
                header[name] = str(value)
    return header


def text_field(place: str, record: dict[str, Any], name: str) -> str:
    """A field that must be there, as text."""
    value = record.get(name)
    if value is None or isinstance(value, list | dict):
        raise KddaugError(f"{place}: `{name}` is missing, or is not text or a number.")
    if isinstance(value, str) and not value.isascii() and re.search("[\ud800-\udfff]", value):
        raise KddaugError(f"{place}: `{name}` has half of a character, perhaps a cut emoji.")
    return ("yes" if value else "no") if isinstance(value, bool) else unicodedata.normalize("NFC", str(value))


def id_field(place: str, record: dict[str, Any], name: str) -> str:
    """An id as text. Data frames write the number 42 as 42.0."""
    text = text_field(place, record, name)
    return text.removesuffix(".0") if re.fullmatch(r"[1-9]\d*\.0|0\.0", text) else text
