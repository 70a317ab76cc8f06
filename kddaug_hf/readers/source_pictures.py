"""Finding the picture that a row names or holds, and giving each one a single id."""

import filecmp
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from kddaug_hf.digests import content_digest, file_stamp, files_digest
from kddaug_hf.errors import KddaugError, some
from kddaug_hf.pictures import ENDINGS
from kddaug_hf.readers.finding import image_id, pictures_in, split_named
from kddaug_hf.readers.layout import Layout, by_image
from kddaug_hf.readers.tables import Table
from kddaug_hf.readers.unlabelled import in_unlabelled_folder
from kddaug_hf.readers.vqa_content import is_coco_name


def _stem(name: str) -> str:
    path = PurePosixPath(name)
    return path.stem if path.suffix.lower() in ENDINGS else path.name


def _folded(name: str) -> str:
    """Equal for names that differ in letter case, or in how macOS spells accents."""
    return unicodedata.normalize("NFC", name).lower()


def _content(cell: Any) -> bytes | None:
    """The picture's bytes, if the cell holds them."""
    if isinstance(cell, dict):
        return cell.get("bytes")
    return cell if isinstance(cell, bytes) else None


def _name(cell: Any) -> str:
    """The picture's name or path in the cell, with forward slashes; empty if it has none."""
    if isinstance(cell, bytes):
        return ""
    name = cell.get("path") if isinstance(cell, dict) else cell
    return str(name or "").strip().replace("\\", "/")


def _digest(content: bytes) -> str:
    return content_digest(content)[:20]


class SourcePictures:
    """The pictures of a source. They are registered as its rows are read, and read afterwards."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._folder = layout.picture_folder
        self.files = by_image(self._candidates, "--images") if layout.questions else {}
        self._embedded: dict[str, str] = {}
        self._ids_of: dict[str, list[str]] = defaultdict(list)
        self._known: dict[object, str] = {}
        self._names: set[str] = set()
        self.shared_names: set[str] = set()
        # Copies of a picture become one image, unless other files describe each under its own name.
        self._merges = not (layout.boxes or layout.scenes or layout.tsv or layout.pth)
        self._by_size: dict[int, dict[str, Path]] = defaultdict(dict)
        self._by_content: dict[str, str] = {}

    def __contains__(self, image: str) -> bool:
        return image in self.files or image in self._embedded

    def identify(self, place: str, table: Table, split: str, cell: Any, given: str | None) -> str:
        """A row's image id, from its picture `cell` and the id that it has `given`. Either may be None."""
        name = _name(cell)
        self._names.add(f"{name} {given or ''}")
        if content := _content(cell):
            return self._hold(place, _digest(content), given and image_id(given), image_id(_stem(name)))
        key = (table.name, table.downloaded, split, name, given)
        if key not in self._known:
            image = image_id(_stem(given or name))
            path = None if not name and image in self else self._locate(place, table, split, name or str(given))
            if path is None:
                if name and not given and (image in self or _folded(image) in self._by_stem):
                    image = f"{image}-{_digest(name.encode())[:8]}"  # A missing b/1.jpg is not a/1.jpg.
            elif not given and (copy := self._copy_of(path)):
                image = copy
            elif not _same(self.files.setdefault(image, path), path):
                if given and name:
                    raise KddaugError(f"{place}: image {given} is both {self.files[image]} and {path}.")
                self.shared_names.add(image)
                image = f"{image}-{files_digest([path])[:8]}"
                self.files[image] = path
            if path and self._merges:
                self._by_size[path.stat().st_size].setdefault(image, path)
            self._known[key] = image
        return self._known[key]

    def _copy_of(self, path: Path) -> str | None:
        """The image whose file has the same bytes."""
        if (size := path.stat().st_size) not in self._by_size:  # Files are read only once two have one size.
            return None
        while alike := self._by_size[size]:
            image, other = alike.popitem()
            self._by_content.setdefault(files_digest([other]), image)
        return self._by_content.get(files_digest([path]))

    def require_own_names(self, images: Iterable[str], source: object) -> None:
        """Boxes and scenes name their picture by its stem, so no two pictures may share one."""
        if shared := sorted(self.shared_names.intersection(images)):
            raise KddaugError(
                f"{source} describes image {some(shared)}, and several pictures have that name; rename them."
            )

    def find(self, images: Iterable[str]) -> None:
        """Register the pictures that bear these ids, which no row names."""
        for image in images:
            if len(found := self._by_stem.get(_folded(image), [])) == 1:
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
    def _candidates(self) -> list[Path]:
        """The files that a bare name may mean. A namesake among the unlabelled pictures is another picture."""
        depth = len(self._folder.parts) if self._folder else 0
        found = [path for path in pictures_in(self._folder) if not in_unlabelled_folder(path.parts[depth:-1])]
        outside = found
        for folder in map(_absolute, self._layout.unlabelled_folders):
            outside = [path for path in outside if not _absolute(path).is_relative_to(folder)]
        return outside or found  # --unlabelled may name a folder that has the labelled pictures too.

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for path in self._candidates:
            found[stem := _folded(image_id(path.stem))].append(path)
            found[f"{path.parent.name.lower()}/{stem}"].append(path)
        return found

    def _locate(self, place: str, table: Table, split: str, name: str) -> Path | None:
        if re.match(r"https?://", name):
            name = name.partition("?")[0].rpartition("/")[2]  # Nothing is fetched, but a copy may be here.
        file = table.path or table.downloaded
        bases = [file.parent if file else None, self._folder]
        if self._layout.folder_was_named:
            bases.reverse()
        for path in (base / name for base in bases if base and name):
            if not table.path:  # A dataset on the Hub is untrusted, so its paths may not leave these folders.
                path = _absolute(path)
                if not any(path.is_relative_to(_absolute(top)) for top in (self._layout.download, self._folder) if top):
                    continue
            if _is_file(path):
                return path

        stem = _folded(image_id(_stem(name)))
        folder = PurePosixPath(name).parent.name.lower()
        found = self._by_stem.get(f"{folder}/{stem}", [])
        # If the named folder is here, a namesake in another folder is another picture.
        if not found and not (folder and any(_is_folder((base / name).parent) for base in bases if base)):
            found = self._by_stem.get(stem, [])
        found = [path for path in found if path.as_posix().lower().endswith(f"/{name.lstrip('./').lower()}")] or found
        own = [path for path in found if self._split_of(path) == split]
        # So is one in another split's folder, for a table that lies among its own split's pictures.
        among_own = file and self._folder and self._folder in file.parents and self._split_of(file)
        found = own or [path for path in found if not among_own or not self._split_of(path)]
        if other := next((path for path in found[1:] if not _same(found[0], path)), None):
            raise KddaugError(f"{place}: `{name}` may be {found[0]} or {other}; give its path.")
        return found[0] if found else None

    def _split_of(self, path: Path) -> str | None:
        folders = path.parent.relative_to(Path(str(self._folder))).parts
        return next(filter(None, map(split_named, reversed(folders))), None)

    def count_coco_names(self) -> int:
        """How many pictures have one of COCO's file names, in the rows or on the disk."""
        on_disk = sum(is_coco_name(path.name) for path in self.files.values())
        return max(on_disk, sum(map(is_coco_name, self._names)))

    def stamp(self, image: str) -> str | None:
        """A text that changes when the picture's file does; None if a table holds the picture."""
        return None if image in self._embedded else file_stamp(self.files[image])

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


def _same(one: Path, other: Path) -> bool:
    return one == other or filecmp.cmp(one, other, shallow=False)


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (downloaded files are links, which `resolve` would follow)


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (unlike Path's, it accepts any text that a cell may hold)


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112
