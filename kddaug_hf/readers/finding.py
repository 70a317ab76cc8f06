"""Walking a source folder, and what its files' names say."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from kddaug_hf.corpus.manifest import MANIFEST
from kddaug_hf.digests import file_stamp
from kddaug_hf.errors import KddaugError
from kddaug_hf.pictures import ENDINGS

SPLIT_WORDS = {
    "train": "train(?:ing)?",
    "test_dev": "test.?dev",
    "validation": "val(?:id|idate|idation)?|dev",
    "test": "test(?:ing)?|eval(?:uation)?|h[oe]ld.?out",
}
SPLITS = ("train", "validation", "test_dev", "test")
# Hidden files, Excel's lock files, and what systems keep at the top of a disk or an archive.
_SYSTEM_NAMES = (".", "~$", "__MACOSX", "lost+found", "System Volume Information", "$RECYCLE.BIN")
_FILLER = r"(?:[\W\d_]|images?|imgs?|pictures?|photos?|set|data|split|[ab]\b)*"
_ONLY_SPLIT = re.compile(rf"{_FILLER}(?:{'|'.join(SPLIT_WORDS.values())}){_FILLER}", re.IGNORECASE)


def image_id(name: object) -> str:
    """A COCO image's plain number; any other name as it is."""
    match = re.fullmatch(r"(?:COCO_[a-z]+\d{4}_)?(\d{12})(?:\.jpg)?", str(name), re.IGNORECASE)
    return str(int(match[1])) if match else str(name)


def picture_stem(name: str) -> str:
    """`name` without the ending of a picture file."""
    return name.rpartition(".")[0] if name.lower().endswith(ENDINGS) else name


def files_below(top: Path) -> Iterator[Path]:
    """Every file in or below `top`, in a fixed order, except hidden ones and those of a corpus."""
    if not top.exists():
        raise KddaugError(f"{top} does not exist.")
    if top.is_file():
        yield top
    seen = set()
    for parent, folders, names in os.walk(top, onerror=_refuse_folder, followlinks=True):
        folder = Path(parent)
        if MANIFEST in names or folder.resolve() in seen:
            folders.clear()
            continue
        seen.add(folder.resolve())
        folders[:] = sorted(name for name in folders if not name.startswith(_SYSTEM_NAMES))
        for name in sorted(names):
            if "." not in name and not (folder / name).exists() and split_named(name):
                raise KddaugError(f"{folder / name} is a link to something that is not there; mend it or remove it.")
            if not name.startswith(_SYSTEM_NAMES):
                yield folder / name


def _refuse_folder(error: OSError) -> None:
    """`os.walk` would pass over the folder, and the split in it would be lost."""
    if not isinstance(error, NotADirectoryError | FileNotFoundError):
        raise KddaugError(
            f"{error.filename} cannot be read ({error.strerror}). Make it readable, or move it out of the source."
        ) from error


def pictures_in(folder: Path | None) -> list[Path]:
    return [path for path in files_below(folder) if path.name.lower().endswith(ENDINGS)] if folder else []


def named(files: Iterable[Path], pattern: str) -> list[Path]:
    """The files whose names match, gzipped or not. A file that was unpacked beside its archive counts once."""
    matches = re.compile(rf"{pattern}(\.gz)?", re.IGNORECASE).fullmatch
    found = dict.fromkeys(path for path in files if matches(path.name))
    return [path for path in found if not (path.suffix == ".gz" and path.with_suffix("") in found)]


def without_twins(paths: list[Path], twin: str, main: str) -> list[Path]:
    """`paths`, less each one whose name has `twin` where another's has `main`."""
    names = {path.name.lower() for path in paths}

    def is_a_twin(name: str) -> bool:
        main_name = re.sub(twin, main, name)
        return main_name != name and main_name in names

    return [path for path in paths if not is_a_twin(path.name.lower())]


def _splits_in(name: str) -> list[str]:
    """The splits that are words of `name`, as in `val2014`, `TestData` or `trainset`."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    found = []
    for split, word in SPLIT_WORDS.items():
        text, count = re.subn(rf"(?<![a-z])(?:{word})(?:set|data)?(?![a-z])", " ", text)
        if count:
            found.append(split)
    return found


@lru_cache(maxsize=4096)
def split_named(name: str) -> str | None:
    """The split that `name` names, if it names exactly one."""
    return found[0] if len(found := _splits_in(name)) == 1 else None


def only_split_named(name: str) -> str | None:
    """The split that `name` names, if it says nothing else: `test` and `Test_Images` do, but not `blood test`."""
    return split_named(name) if len(name) < 40 and _ONLY_SPLIT.fullmatch(name) else None


def split_of(path: Path) -> str | None:
    """The split that a file's name gives, or else its nearest folder's. `path` is relative to the source."""
    if len(found := _splits_in(path.name)) > 1:
        raise KddaugError(f"The name of {path} suggests both {' and '.join(found)}; rename it.")
    return next(filter(None, (split_named(part) for part in reversed(path.parts))), None)


def stamps(paths: Iterable[Path]) -> list[object]:
    """Values that change when any of the files does."""
    return [file_stamp(path) for path in paths]
