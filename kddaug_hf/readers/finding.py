"""Walking a source folder, and what its files' names say."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from kddaug_hf.corpus.manifest import MANIFEST
from kddaug_hf.errors import KddaugError

SPLIT_WORDS = {
    "train": "train(?:ing)?",
    "test_dev": "test.?dev",
    "validation": "val(?:id|idation)?|dev|eval",
    "test": "test(?:ing)?",
}
SPLITS = ("train", "validation", "test_dev", "test")


def image_id(name: object) -> str:
    """A COCO image's plain number; any other name as it is."""
    match = re.fullmatch(r"(?:COCO_[a-z]+\d{4}_)?(\d{12})(?:\.jpg)?", str(name), re.IGNORECASE)
    return str(int(match[1])) if match else str(name)


def files_below(top: Path) -> Iterator[Path]:
    """Every file in or below `top`, in a fixed order, except hidden ones and those of a corpus."""
    if not top.exists():
        raise KddaugError(f"{top} does not exist.")
    if top.is_file():
        yield top
    seen = set()
    for parent, folders, names in os.walk(top, followlinks=True):
        folder = Path(parent)
        if MANIFEST in names or folder.resolve() in seen:
            folders.clear()
            continue
        seen.add(folder.resolve())
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        yield from (folder / name for name in sorted(names) if not name.startswith("."))


def named(files: Iterable[Path], pattern: str) -> list[Path]:
    """The files whose names match, gzipped or not. A file that was unpacked beside its archive counts once."""
    matches = re.compile(rf"{pattern}(\.gz)?", re.IGNORECASE).fullmatch
    found = dict.fromkeys(path for path in files if matches(path.name))
    return [path for path in found if not (path.suffix == ".gz" and path.with_suffix("") in found)]


def split_named(name: str, whole: bool = False) -> str | None:
    """The split that is a word of `name`, or the `whole` of it."""
    for split, word in SPLIT_WORDS.items():
        if re.search(rf"^(?:{word})\d*$" if whole else rf"(?<![a-z])(?:{word})(?![a-z])", name.strip().lower()):
            return split
    return None


def split_of(path: Path) -> str:
    """`path` is relative to the source, so that the source's own name has no say."""
    by_folder = (split_named(folder.name, whole=True) for folder in path.parents)
    return split_named(path.name) or next(filter(None, by_folder), "train")


def stamps(paths: Iterable[Path]) -> list[object]:
    """Values that change when any of the files does."""
    return [(path, (stat := path.stat()).st_size, stat.st_mtime_ns, stat.st_ctime_ns) for path in paths]
