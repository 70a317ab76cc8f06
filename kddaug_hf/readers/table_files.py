"""Opening a file as tables, by its ending."""

from pathlib import Path

from kddaug_hf.errors import KddaugError
from kddaug_hf.readers.arrow_files import arrow_file_table
from kddaug_hf.readers.delimited import delimited_table
from kddaug_hf.readers.json_files import json_tables
from kddaug_hf.readers.tables import Records, Table
from kddaug_hf.settings.importing import ImportSettings
lazy from kddaug_hf.readers.spreadsheets import sheet_tables  # Other sources need not wait for openpyxl.

JSON_FILES = r".*\.(json|jsonl|ndjson)"
TABLE_FILES = r".*\.(csv|tsv|txt|xlsx|xlsm|json|jsonl|ndjson|parquet|arrow)"
# People keep tables in these files and archives too, but they cannot be read here.
OTHER_KINDS = ("xls", "xlsb", "ods", "numbers", "feather", "pkl", "pickle", "tar", "tgz", "7z", "rar")


def file_kind(path: Path) -> str:
    return path.name.lower().removesuffix(".gz").rpartition(".")[2]


def open_tables(path: Path, settings: ImportSettings) -> list[Table]:
    """The file's tables as they are stored. A workbook or a JSON object may hold several."""
    kind = file_kind(path)
    if kind in ("parquet", "arrow"):
        return [arrow_file_table(path, settings)]
    if kind in ("xlsx", "xlsm"):
        return sheet_tables(path, settings)
    if kind in ("json", "jsonl", "ndjson"):
        return json_tables(path, settings)
    if kind in OTHER_KINDS:
        raise KddaugError(f"{path} cannot be read as it is; unpack it, or save it as xlsx or CSV.")
    return [delimited_table(path, settings)]


def read_records(path: Path) -> Records:
    """The records of the tables of questions in a file, however it was saved. A sheet's cells come as text."""
    tables = open_tables(path, ImportSettings())
    for table in [table for table in tables if table.has_questions] or tables[:1]:
        yield from table.records()
