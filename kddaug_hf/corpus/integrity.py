"""Noticing that a corpus's files were changed by something other than this package."""

from functools import lru_cache
from pathlib import Path
from typing import Any

from kddaug_hf.corpus.schema import REVIEW_CONFIGS, SOURCE_CONFIGS
from kddaug_hf.digests import file_stamp, files_digest

HEAVY_CONFIGS = ("images", "features", "grid")


def matches_digest(paths: list[Path], entry: dict[str, Any]) -> bool:
    """Whether a split's files are those that its `entry` in the manifest describes. A process reads them once."""
    if not all(path.is_file() for path in paths):
        return False
    return _digest(tuple(paths), tuple(map(file_stamp, paths))) == entry["digest"]


@lru_cache(maxsize=256)
def _digest(paths: tuple[Path, ...], stamps: tuple[str, ...]) -> str:
    """`stamps` are only here to be part of the cache's key."""
    return files_digest(paths)


def edited_message(corpus: str, config: str, record: dict[str, Any], paths: list[Path]) -> str:
    """What to tell someone whose files do not match their digest."""
    if "of" in record:
        hint = "Restore the files, or run `kddaug export` again."
    elif "model" in record:
        hint = "Restore the files, or import the source into a new folder."
    elif config in SOURCE_CONFIGS:
        hint = "Make any changes in the source, and import it again; `kddaug review` is for new rows."
    elif config in REVIEW_CONFIGS:
        hint = f"Restore the files, and change decisions with `kddaug review {corpus}`."
    else:
        hint = (
            f"To drop or fix rows, use `kddaug review {corpus}`; to get them back, restore the files or run "
            "`kddaug augment` again."
        )
    if missing := [path for path in paths if not path.is_file()]:
        return f"{missing[0]} is missing. {hint}"
    return f"The files of `{config}` in {corpus} are damaged, or were changed since they were written. {hint}"
