"""Loading JSON and YAML within the limit on nesting, which is checked before a parser can run out of memory."""

import json
from typing import Any

import numpy as np
import yaml

from kddaug_hf.errors import KddaugError, first_line
from kddaug_hf.limits import DEEPEST_NESTING, MOST_YAML_VALUES

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_STEPS = np.zeros(256, np.int8)
_STEPS[list(b"[{")] = 1
_STEPS[list(b"]}")] = -1


def _too_deep(name: object) -> KddaugError:
    return KddaugError(f"{name} nests lists or objects more than {DEEPEST_NESTING} levels deep, which is the limit.")


class JsonNesting:
    """Follows the depth of a JSON text that comes in chunks.

    `members` counts the lists and objects that lie directly inside the outermost one.
    """

    def __init__(self, name: object) -> None:
        self.members = 0
        self._name = name
        self._depth = 0
        self._in_text = False
        self._in_escape = False

    def check(self, chunk: bytes) -> bytes:
        """Return `chunk`, unless it goes past the limit."""
        text = b"\\" + chunk if self._in_escape else chunk
        if b"\\" in text:
            text = text.replace(b"\\\\", b"").replace(b'\\"', b"")
        self._in_escape = text.endswith(b"\\")
        marks = np.frombuffer(text.translate(None, _NOT_STRUCTURE), np.uint8)
        if not len(marks):
            return chunk
        in_text = np.logical_xor.accumulate(marks == ord('"')) ^ self._in_text
        steps = np.where(in_text, 0, _STEPS[marks])
        depths = self._depth + np.cumsum(steps)
        if depths.max() > DEEPEST_NESTING:
            raise _too_deep(self._name)
        self.members += int(np.count_nonzero((depths == 2) & (steps == 1)))
        self._depth = int(depths[-1])
        self._in_text = bool(in_text[-1])
        return chunk


def load_json(text: str, name: object, **options: Any) -> Any:
    """The value of a JSON text. `name` is for messages, and `options` are those of `json.loads`."""
    if text.count("[") + text.count("{") > DEEPEST_NESTING:
        JsonNesting(name).check(text.encode(errors="replace"))
    try:
        return json.loads(text, **options)
    except ValueError as error:
        raise KddaugError(f"{name} is not valid JSON ({first_line(error)}).") from error


def load_yaml(text: str | bytes, name: object, *, typed: bool = False) -> Any:
    """The value of a YAML text. Unless `typed`, every scalar stays text, so `no` and `007` are as they were written."""
    try:
        _check_yaml(text, name)
        return yaml.load(text, yaml.SafeLoader if typed else yaml.BaseLoader)
    except (yaml.YAMLError, ValueError) as error:
        raise KddaugError(f"{name} is not valid YAML: {' '.join(str(error).split())}") from error


class _Collection:
    """A YAML list or mapping that is being read. Its `size` and `height` count what its aliases stand for."""

    def __init__(self, start: yaml.Event) -> None:
        self.anchor = getattr(start, "anchor", None)
        self.is_mapping = isinstance(start, yaml.MappingStartEvent)
        self.keys: set[str] = set()
        self.children = 0
        self.size = 1
        self.height = 1


def _check_yaml(text: str | bytes, name: object) -> None:
    """Refuse deep nesting, aliases that unfold to too much, and a key that a mapping has twice."""
    opened = [_Collection(yaml.Event(None, None))]
    anchors: dict[str | None, tuple[int, int]] = {}
    for event in yaml.parse(text, yaml.BaseLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append(_Collection(event))
            if len(opened) - 1 > DEEPEST_NESTING:
                raise _too_deep(name)
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            closed = opened.pop()
            size, height = anchors[closed.anchor] = closed.size, closed.height
        elif isinstance(event, yaml.ScalarEvent):
            size, height = anchors[event.anchor] = 1, 0
            _note_key(opened[-1], event.value, name)
        elif isinstance(event, yaml.AliasEvent):
            if any(collection.anchor == event.anchor for collection in opened):
                raise _too_deep(name)
            size, height = anchors.get(event.anchor, (1, 0))
        else:
            continue
        parent = opened[-1]
        parent.children += 1
        parent.size += size
        parent.height = max(parent.height, height + 1)
        if len(opened) - 1 + height > DEEPEST_NESTING:
            raise _too_deep(name)
        if parent.size > MOST_YAML_VALUES:
            raise KddaugError(f"{name} holds more than {MOST_YAML_VALUES:,} values, which is the limit.")


def _note_key(parent: _Collection, scalar: str, name: object) -> None:
    if parent.is_mapping and parent.children % 2 == 0 and scalar != "<<":
        if scalar in parent.keys:
            raise KddaugError(f"{name} sets `{scalar}` more than once.")
        parent.keys.add(scalar)
