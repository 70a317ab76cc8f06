"""Scenes in CLEVR's layout, GQA's scene graphs, and a user's own."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from typing import Any

import pyarrow as pa

from kddaug_hf.arrays import count_values, table_of
from kddaug_hf.corpus.schema import schema_of
from kddaug_hf.errors import KddaugError, some
from kddaug_hf.limits import MOST_OBJECTS
from kddaug_hf.readers.columns import Columns
from kddaug_hf.readers.finding import image_id, split_named
from kddaug_hf.readers.json_files import id_field, json_records, lower_keys
from kddaug_hf.scenes.families import classify

_NOT_FAMILY = re.compile(r"(object[ _]?)?id|attributes|relations|[xywh]")


class SceneReader:
    """Once they are read, `complete` says whether their layout is one that lists every object."""

    def __init__(self, family_of: Mapping[str, str]) -> None:
        self._family_of = family_of
        self.complete = True
        self._id_columns: dict[tuple[str, ...], str | None] = {}

    def read(self, files: Mapping[Path, str]) -> pa.Table:
        """Rows of the `scenes` config, from files with the split that each one's name gives."""
        rows = (self._row(*found, split) for path, split in files.items() for found in json_records(path))
        scenes = table_of(rows, schema_of("scenes"), at_once=2000)
        if twice := [image for image, count in count_values(scenes["image_id"]).items() if count > 1]:
            raise KddaugError(f"{some(files)} has more than one scene for image {some(twice)}.")
        return scenes

    def _row(self, place: str, record: dict[str, Any], split: str) -> dict[str, Any]:
        record = lower_keys(record)
        if (keys := tuple(record)) not in self._id_columns:
            columns = Columns(keys)
            self._id_columns[keys] = columns.image_id or columns.image or columns.id or "image_index"
        name = PureWindowsPath(id_field(place, record, str(self._id_columns[keys])))
        objects = record.get("objects")
        self.complete &= not isinstance(objects, dict)  # GQA's graphs list what annotators noticed.
        things = list(objects.values()) if isinstance(objects, dict) else objects
        if not isinstance(things, list) or not all(isinstance(thing, dict) for thing in things):
            raise KddaugError(f"{place}: `objects` must be a list of records.")
        if len(things) > MOST_OBJECTS:
            raise KddaugError(f"{place}: a scene may have {MOST_OBJECTS} objects at most.")
        try:
            related = _graph(objects) if isinstance(objects, dict) else record.get("relationships") or {}
            related = {
                name: [[int(str(i).removesuffix(".0")) for i in others] for others in lists]
                for name, lists in related.items()
            }
            if not all(
                len(lists) == len(things) and all(0 <= i < len(things) for others in lists for i in others)
                for lists in related.values()
            ):
                raise ValueError
            described = [
                {"attributes": self._attributes(thing), "position": _position(thing)}
                for thing in map(lower_keys, things)
            ]
        except (TypeError, ValueError, KeyError, AttributeError) as error:
            raise KddaugError(f"{place}: an object's attributes, position or relationships are malformed.") from error
        return {
            "image_id": image_id(name.stem if name.suffix[1:].isalpha() else name.name),
            "split": split_named(str(record.get("split"))) or split,
            "objects": described,
            "relationships": [{"name": relation, "related": lists} for relation, lists in sorted(related.items())],
        }

    def _attributes(self, thing: dict[str, Any]) -> list[dict[str, str]]:
        """Every field that holds text is a family. A bare list of `attributes` is sorted into the known families."""
        listed = thing.get("attributes")
        fields = thing | lower_keys(listed) if isinstance(listed, dict) else thing
        pairs = [
            (family, text)
            for family, value in fields.items()
            if isinstance(value, str)
            and not _NOT_FAMILY.fullmatch(family)
            and (text := unicodedata.normalize("NFKC", value).strip().lower().removesuffix("."))
        ]
        if isinstance(listed, list):
            self.complete = False
            pairs += classify(listed, self._family_of)
        return [{"family": family, "value": value} for family, value in sorted(pairs)]


def _position(thing: dict[str, Any]) -> list[float] | None:
    """In pixels, with the depth if it is known."""
    if given := thing.get("pixel_coords") or thing.get("position"):
        return None if isinstance(given, str) else [float(value) for value in given]
    if all(re.fullmatch(r"-?[\d.]+([eE][+-]?\d+)?", str(thing.get(axis))) for axis in "xy"):
        return [float(thing["x"]) + float(thing.get("w", 0)) / 2, float(thing["y"]) + float(thing.get("h", 0)) / 2]
    return None


def _graph(objects: dict[str, Any]) -> dict[str, list[list[int]]]:
    """GQA's relations as CLEVR has them: for each object, those that stand in the relation to it."""
    position = {key: i for i, key in enumerate(objects)}
    related: dict[str, list[list[int]]] = defaultdict(lambda: [[] for _ in objects])
    for subject, thing in enumerate(objects.values()):
        for relation in map(lower_keys, lower_keys(thing).get("relations", ())):
            related[relation["name"]][position[relation["object"]]].append(subject)
    return related
