"""Keeping this package's exports, which may be model-labelled, out of the source that they lie in."""

from pathlib import Path

from kddaug_hf.corpus.schema import EXPORT_MARK, SHEET_COLUMNS
from kddaug_hf.errors import some
from kddaug_hf.progress import log
from kddaug_hf.readers.finding import named
from kddaug_hf.readers.table_files import TABLE_FILES, Table
from kddaug_hf.settings.sharing import FORMATS


def without_exported_folders(top: Path, files: list[Path]) -> list[Path]:
    """`files`, less those of exports below `top`, unless there are no other questions to read."""
    below = {path.parent for path in files} - {top}
    exports = sorted(folder for folder in below if any((folder / (EXPORT_MARK + kind)).is_file() for kind in FORMATS))
    if not exports:
        return files
    others = [path for path in files if not any(map(path.is_relative_to, exports))]
    if not named(others, TABLE_FILES):
        return files
    _warn(exports)
    return others


def without_exported_tables(tables: list[Table]) -> list[Table]:
    """Likewise, for exported spreadsheets."""
    exports = [table for table in tables if tuple(table.columns.names[: len(SHEET_COLUMNS)]) == SHEET_COLUMNS]
    others = [table for table in tables if table not in exports]
    if not exports or not any(table.has_questions for table in others):
        return tables
    _warn([table.name for table in exports])
    return others


def _warn(exports: list[Path] | list[str]) -> None:
    log.warning("Not imported: %s, which `kddaug export` wrote.", some(exports))
