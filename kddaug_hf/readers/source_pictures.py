"""Finding the picture that a row names or holds, and giving each one a single id."""

import filecmp
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

import datasets
import xxhash
from huggingface_hub import constants

from kddaug_hf.digests import files_digest
from kddaug_hf.errors import KddaugError
from kddaug_hf.pictures import ENDINGS
from kddaug_hf.readers.finding import image_id, split_of
from kddaug_hf.readers.layout import Layout, by_image, pictures_in
from kddaug_hf.readers.table_files import Table


def _stem(name: str) -> str:
    path = PurePosixPath(name)
    return path.stem if path.suffix.lower() in ENDINGS else path.name


def _content(cell: Any) -> bytes | None:
    return cell if isinstance(cell, bytes) else cell.get("bytes") if isinstance(cell, dict) else None


def _digest(content: bytes) -> str:
    return xxhash.xxh3_128_hexdigest(content)[:20]


class SourcePictures:
    """The pictures of a source. They are registered as its rows are read, and read afterwards."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self._folder = layout, layout.picture_folder
        self.files = by_image(pictures_in(self._folder), "--images") if layout.questions else {}
        self._embedded: dict[str, str] = {}
        self._ids_of: dict[str, list[str]] = defaultdict(list)
        self._known: dict[object, str] = {}

    def __contains__(self, image: str) -> bool:
        return image in self.files or image in self._embedded

    def identify(self, place: str, table: Table, split: str, cell: Any, given: str | None) -> str:
        """A row's image id, from its picture `cell` and the id that it has `given`. Either may be None."""
        name = str((cell.get("path") if isinstance(cell, dict) else None if isinstance(cell, bytes) else cell) or "")
        name = name.strip().replace("\\", "/")
        if content := _content(cell):
            return self._hold(place, _digest(content), given and image_id(given), image_id(_stem(name)))
        if not name and not given:
            raise KddaugError(f"{place}: the row names no picture.")
        key = (table.name, split, name, given)
        if key not in self._known:
            image = image_id(_stem(given or name))
            path = None if not name and image in self else self._locate(place, table, split, name or str(given))
            if path and not filecmp.cmp(self.files.setdefault(image, path), path):
                if given and name:
                    raise KddaugError(f"{place}: image {given} is both {self.files[image]} and {path}.")
                image = f"{image}-{files_digest([path])[:8]}"
                self.files[image] = path
            elif not path and name and not given and image in self.files and "/" in name:
                image = name  # A missing b/1.jpg must not take the place of a/1.jpg.
            self._known[key] = image
        return self._known[key]

    def find(self, images: Iterable[str]) -> None:
        """Register the pictures that bear these ids, which no row names."""
        for image in images:
            if len(found := self._by_stem.get(image.lower(), [])) == 1:
                self.files.setdefault(image, found[0])

    def _hold(self, place: str, digest: str, given: str | None, stem: str) -> str:
        if not given and self._ids_of[digest]:
            return self._ids_of[digest][0]
        image = given or (stem if stem and stem not in self else digest)
        if self._embedded.setdefault(image, digest) != digest:
            raise KddaugError(f"{place}: image {image} has another picture here than in an earlier row.")
        if image not in self._ids_of[digest]:
            self._ids_of[digest].append(image)
        return image

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for path in pictures_in(self._folder):
            found[image_id(path.stem).lower()].append(path)
        return found

    def _locate(self, place: str, table: Table, split: str, name: str) -> Path | None:
        if re.match(r"https?://", name):
            name = name.partition("?")[0].rpartition("/")[2]  # Nothing is fetched, but a copy may be here.
        bases = [table.path.parent if table.path else None, self._folder]
        for path in (base / name for base in bases if base):
            if _is_file(path) and (table.path or path.resolve().is_relative_to(Path(str(self._folder)).resolve())):
                return path
        # A dataset on the Hub is untrusted, so its paths may lead only to what was downloaded.
        caches = (Path(constants.HF_HUB_CACHE).resolve(), Path(datasets.config.HF_DATASETS_CACHE).resolve())
        if not table.path and _is_file(Path(name)) and any(map(Path(name).resolve().is_relative_to, caches)):
            return Path(name)

        found = self._by_stem.get(image_id(_stem(name)).lower(), [])
        named_here = "/" in name and any(_is_folder((base / name).parent) for base in bases if base)
        ending = [path for path in found if f"/{path.as_posix()}".lower().endswith(f"/{name.lstrip('./').lower()}")]
        if named_here and not ending:  # Its folder is there, so a namesake in another folder is another picture.
            found = [path for path in found if path.parent.name.lower() == PurePosixPath(name).parent.name.lower()]
        found = (
            ending or [p for p in found if p.parent.name.lower() == PurePosixPath(name).parent.name.lower()] or found
        )
        if len(found) > 1 and self._folder:
            found = [path for path in found if split_of(path.parent.relative_to(self._folder) / "_") == split] or found
        if other := next((path for path in found[1:] if not filecmp.cmp(found[0], path, shallow=False)), None):
            raise KddaugError(f"{place}: `{name}` may be {found[0]} or {other}; give its path.")
        return found[0] if found else None

    def contents(self, wanted: Collection[str]) -> Iterator[tuple[str, str, bytes]]:
        """The id, file name and bytes of each `wanted` picture that the source has, once."""
        for image in wanted:
            if image in self.files and image not in self._embedded:
                yield image, self.files[image].name, self.files[image].read_bytes()
        left = self._embedded.keys() & wanted
        for table in self._layout.tables if left else ():
            for _, record in table.records() if table.columns.image else ():
                cell = record.get(str(table.columns.image))
                content = _content(cell[0] if isinstance(cell, list) and cell else cell)
                for image in self._ids_of.get(_digest(content), ()) if content else ():
                    if content and image in left:
                        left.remove(image)
                        yield image, image, content


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (unlike Path's, it accepts any text that a cell may hold)


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112
