"""Finding where a JSON file keeps its records, without reading them all."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import ijson

from kddaug_hf.files import open_source
from kddaug_hf.nesting import JsonNesting, load_json
from kddaug_hf.readers.cells import names_a_picture
from kddaug_hf.readers.columns import QUESTION, Columns, find_name
from kddaug_hf.readers.finding import split_named
from kddaug_hf.readers.tables import numbered

_METADATA = ("info", "license", "licenses", "categories")
_LONGEST_LINE_SEEN = 1 << 25
_MOST_MEMBERS = 200
_QUESTION_OR_TURN = f"{QUESTION} q role from user"


@dataclass
class JsonShape:
    """A collection of records, and the start of the `first` of them.

    It lies under `key`, or is the whole file. It is a list, or an object that is `keyed` by id, or one record a line.
    """

    first: dict[str, Any]
    key: str = ""
    keyed: bool = False
    is_lines: bool = False
    is_one_record: bool = False
    is_by_column: bool = False  # As a data frame saves itself: for each column, an object of its cells by row.
    has_names: bool = True  # If not, each record is a list of cells, or a single one.

    @property
    def holds_scenes(self) -> bool:
        return _is_scene(self.first) and not _holds_questions(self.first)

    @property
    def lists_pictures(self) -> bool:
        return self.key == "images" and "file_name" in self.first and not _holds_questions(self.first)

    @property
    def holds_boxes(self) -> bool:
        has_box = self.key == "annotations" and "bbox" in self.first and not _holds_questions(self.first)
        return has_box or self.lists_pictures


def checked_bytes(file: IO[str], nesting: JsonNesting) -> Any:
    """The text of `file` as a stream for ijson, within the limit on nesting."""
    return ijson.from_iter(nesting.check(text.encode()) for text in iter(lambda: file.read(1 << 16), ""))


def json_shape(path: Path) -> JsonShape:
    """The file's main collection: the first that does more than list pictures."""
    main = JsonShape({})
    for main in json_shapes(path):
        if not main.lists_pictures:
            break
    return main


def json_shapes(path: Path) -> Iterator[JsonShape]:
    """Every collection of records in the file."""
    with open_source(path, "rt") as file:
        lines = (line.strip() for line in iter(lambda: file.readline(_LONGEST_LINE_SEEN), ""))
        filled = filter(None, lines)
        start = next(filled, "")
        is_lines = start[:1] + start[-1:] in ("{}", "[]") and next(filled, "").startswith(start[0])
    if is_lines or (_is_named_as_lines(path) and not start.startswith("[")):
        first = load_json(start, f"{path}, line 1") if 0 < len(start) < _LONGEST_LINE_SEEN - 1 else {}
        yield JsonShape(as_record(first), is_lines=True, has_names=isinstance(first, dict))
        return
    with open_source(path, "rt") as file:
        events = _Events(file, path)
        event, value = events.next()
        if event == "start_array":
            if items := events.sketch(event, value, most=1):
                yield JsonShape(as_record(items[0]), has_names=isinstance(items[0], dict))
        elif event == "start_map":
            yield from _members(events, path)


def as_record(item: Any) -> dict[str, Any]:
    if isinstance(item, dict):
        return item
    return numbered(item if isinstance(item, list) else [item])


def _is_named_as_lines(path: Path) -> bool:
    return bool(re.search(r"\.(jsonl|ndjson)(\.gz)?$", path.name, re.IGNORECASE))


def _members(events: _Events, path: Path) -> Iterator[JsonShape]:
    """The collections in a file that is one object."""
    seen = 0
    total = None
    found_any = False
    while seen < _MOST_MEMBERS and seen != total:
        events.skip_to(1)
        event, key = events.next()
        if event == "end_map":
            return
        value = events.sketch(*events.next())
        seen += isinstance(value, list | dict)
        if key in _METADATA:
            continue
        if not found_any and (whole := _whole_object(key, value)):
            yield whole
            return
        if shape := _collection(key, value):
            found_any = True
            yield shape
        if total is None and events.depth > 1:  # Counting is far quicker than skipping a long last member.
            total = _count_members(path)


def _whole_object(key: str, value: Any) -> JsonShape | None:
    """The shape of the outermost object, if this member shows it to be a record or to be keyed by id."""
    if isinstance(value, dict):
        if (
            find_name([key], QUESTION)
            and value
            and all(row.isdigit() and not isinstance(value[row], dict) for row in value)
        ):
            return JsonShape({key: ""}, is_by_column=True)
        is_record = _holds_questions(value) or _is_scene(value)
        return JsonShape(value, keyed=True) if is_record else None
    if not isinstance(value, list):
        columns = Columns([key])
        is_question = columns.question and isinstance(value, str)
        is_field = is_question or columns.image_id or (columns.image and names_a_picture(value))
        return JsonShape({key: value}, is_one_record=True) if is_field else None
    if key.lower() == "objects":
        return JsonShape({key: value}, is_one_record=True)
    if value and isinstance(value[0], dict) and _holds_questions(value[0]):
        columns = Columns(value[0])
        is_id = names_a_picture(key) or (re.search(r"\d", key) and not split_named(key))
        if is_id and not columns.image and not columns.image_id:
            return JsonShape({"questions": value}, keyed=True)
    return None


def _collection(key: str, value: Any) -> JsonShape | None:
    if isinstance(value, list) and value:
        return JsonShape(as_record(value[0]), key, has_names=isinstance(value[0], dict))
    if isinstance(value, dict) and value:
        first = next(iter(value.values()))
        if isinstance(first, dict) and _holds_questions(first):
            return JsonShape(first, key, keyed=True)
    return None


def _holds_questions(record: dict[str, Any]) -> bool:
    """Whether the record has a question, or lists questions or the turns of a conversation."""
    if name := find_name(record, QUESTION):
        return not isinstance(record[name], dict)
    for value in record.values():
        first = value[0] if isinstance(value, list) and value else None
        if isinstance(first, dict) and isinstance(first.get(find_name(first, _QUESTION_OR_TURN)), str):
            return True
    return False


def _is_scene(record: dict[str, Any]) -> bool:
    return isinstance(record.get(find_name(record, "objects") or ""), list | dict)


def _count_members(path: Path) -> int:
    nesting = JsonNesting(path)
    with open_source(path, "rt") as file:
        while text := file.read(1 << 20):
            nesting.check(text.encode())
    return nesting.members


class _Events:
    """ijson's events, and the `depth` that they have reached."""

    def __init__(self, file: IO[str], path: Path) -> None:
        self._events = ijson.basic_parse(checked_bytes(file, JsonNesting(path)))
        self.depth = 0

    def next(self) -> tuple[str, Any]:
        event, value = next(self._events, ("end_map", None))
        if event in ("start_map", "start_array"):
            self.depth += 1
        elif event in ("end_map", "end_array"):
            self.depth -= 1
        return event, value

    def skip_to(self, depth: int) -> None:
        while self.depth > depth:
            self.next()

    def sketch(self, event: str, value: Any, most: int = 100) -> Any:
        """The value that starts with this event, with at most `most` items of each list or object."""
        if event not in ("start_map", "start_array"):
            return value
        depth = self.depth
        items: dict[Any, Any] = {}
        while len(items) < most:
            self.skip_to(depth)
            inner, key = self.next()
            if self.depth < depth:
                break
            if event == "start_map":
                items[key] = self.sketch(*self.next())
            else:
                items[len(items)] = self.sketch(inner, key)
                if depth > 1 and isinstance(items[0], dict):
                    break  # One record stands for all.
        return items if event == "start_map" else list(items.values())
