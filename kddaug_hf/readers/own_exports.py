"""Keeping this package's exports, which may be model-labelled, out of the source that they lie in."""

from pathlib import Path

from kddaug_hf.corpus.schema import EXPORT_MARK, ORIGINAL, SHEET_COLUMNS
from kddaug_hf.errors import some
from kddaug_hf.progress import log
from kddaug_hf.readers.finding import named
from kddaug_hf.readers.row_provenance import PROVENANCE
from kddaug_hf.readers.table_files import TABLE_FILES
from kddaug_hf.readers.tables import Table
from kddaug_hf.settings.sharing import FORMATS


def without_exported_folders(top: Path, files: list[Path]) -> list[Path]:
    """`files`, less those of exports below `top`, unless there are no other questions to read."""
    below = {path.parent for path in files} - {top}
    exports = sorted(folder for folder in below if any((folder / (EXPORT_MARK + kind)).is_file() for kind in FORMATS))
    if not exports:
        return files
    others = [path for path in files if not any(map(path.is_relative_to, exports))]
    if all(path.suffix.lower() == ".txt" for path in named(others, TABLE_FILES)):
        return files
    warn_of_exports(exports)
    return others


def is_exported(table: Table) -> bool:
    """Whether `table` is an exported sheet or file of conversations, or the decisions of a review."""
    names = table.columns.names
    is_a_conversation = not table.has_questions and PROVENANCE in names and "image_id" in names
    return is_a_conversation or "row_key" in names or tuple(names[: len(SHEET_COLUMNS)]) == SHEET_COLUMNS


def lacks_provenance(table: Table) -> bool:
    """Whether `table` lies in an exported folder of new rows, and does not say who answered, as in release 0.1.0."""
    if not table.path or PROVENANCE in table.columns.names:
        return False
    marker = table.path.resolve().parent.parent / (EXPORT_MARK + "trl")
    return marker.is_file() and not marker.read_text().startswith(f"{ORIGINAL} ")


def warn_of_exports(exports: list[Path] | list[str]) -> None:
    log.warning("Not imported: %s, which `kddaug export` wrote.", some(exports))
