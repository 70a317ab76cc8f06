"""How large an input may be, all far above real use, and whether an output fits the disk."""

import shutil
from pathlib import Path

from kddaug_hf.errors import KddaugError

MOST_PIXELS = 150_000_000
LONGEST_TEXT = 2000
LONGEST_PROMPT = 20_000  # A question with its context, choices and instructions.
MOST_COLUMNS = 1000  # Of a workbook, whose file does not store the empty cells before a far one.
DEEPEST_NESTING = 64
MOST_YAML_VALUES = 100_000
MOST_REGIONS = 2000
MOST_REGION_VALUES = 16_384
LONGEST_LINE = 200_000_000  # Enough for that many regions of that size.
MOST_OBJECTS = 500
MOST_NODES = 100
MOST_ARCHIVED_FILES = 5_000_000
ROW_BYTES = 400  # A new row on disk: its copy in the corpus, and those in the work folder.


def most_unpacked(path: Path) -> int:
    """The most bytes that a zip or gzip file may hold."""
    return 200_000_000 + 300 * path.stat().st_size


def require_space(folder: Path, size: float, doing: str) -> None:
    """Refuse to start `doing` something that writes about `size` bytes to `folder`, if they would not fit."""
    present = next(place for place in (folder.resolve(), *folder.resolve().parents) if place.exists())
    if size > (free := shutil.disk_usage(present).free):
        raise KddaugError(
            f"{doing} needs about {size / 1e9:,.1f} GB in {present}, which has {free / 1e9:,.1f} GB free."
        )
