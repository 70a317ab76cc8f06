"""Splits that a source gives its pictures and not its rows: by their folders, or in lists such as `test.txt`."""

from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any

from kddaug_hf.errors import KddaugError
from kddaug_hf.readers.finding import image_id, only_split_named, picture_stem, split_named
from kddaug_hf.readers.tables import Table


def is_a_list_of_pictures(table: Table) -> bool:
    """Whether it has one column, and its own name, not only its folder's, gives a split."""
    is_named = split_named(table.part) or split_named(table.title)
    return bool(is_named and table.split) and not table.has_questions and len(table.columns.names) == 1


class PictureSplits:
    """For the rows of tables that name no split. `folder` holds the pictures."""

    def __init__(self, lists: list[Table], folder: Path | None) -> None:
        self._folder = folder
        self._listed: dict[str, set[str]] = {}
        for table in lists:
            for _, record in table.records():
                for cell in record.values():
                    self._listed.setdefault(_key(str(cell)), set()).add(str(table.split))

    def by_name(self, place: str, cell: Any) -> str | None:
        """From the name or the path that a row gives its picture."""
        name = cell.get("path") if isinstance(cell, dict) else cell
        if not isinstance(name, str):
            return None
        if in_folder := _folders_split(name.replace("\\", "/").rpartition("/")[0]):
            return in_folder
        splits = self._listed.get(_key(name)) if self._listed else None
        if splits and len(splits) > 1:
            raise KddaugError(f"{place}: picture {name} is listed for both {' and '.join(sorted(splits))}.")
        return next(iter(splits)) if splits else None

    def by_file(self, path: Path | None) -> str | None:
        """From where the picture was found."""
        if not path or not self._folder:
            return None
        depth = len(self._folder.parts)
        return _folders_split("/".join(path.parts[depth:-1])) if path.parts[:depth] == self._folder.parts else None


def _key(name: str) -> str:
    return image_id(picture_stem(name.strip().replace("\\", "/").rpartition("/")[2])).lower()


@lru_cache(maxsize=4096)
def _folders_split(folder: str) -> str | None:
    return next(filter(None, map(only_split_named, reversed(PurePosixPath(folder).parts))), None)
