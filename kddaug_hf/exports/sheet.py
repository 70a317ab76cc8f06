"""A CSV file for a spreadsheet."""

import codecs
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from kddaug_hf.corpus.schema import ROW_SCHEMA, SHEET_COLUMNS
from kddaug_hf.corpus.store import Corpus


def write_sheet(corpus: Corpus, config: str, split: str, path: Path) -> None:
    schema = pa.schema(map(ROW_SCHEMA.field, SHEET_COLUMNS))
    with path.open("wb") as file:
        file.write(codecs.BOM_UTF8)  # Excel reads UTF-8 only after this mark.
        with csv.CSVWriter(file, schema) as writer:
            for rows in corpus.batches(config, split, schema.names):
                writer.write_table(pa.table([_no_formula(rows[name]) for name in schema.names], schema))


def _no_formula(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """With an apostrophe before any text that a spreadsheet would compute. A negative number is safe."""
    if not pa.types.is_string(cells.type):
        return cells
    marked = pc.replace_substring_regex(cells, r"^(\s*[-=+@])", r"'\1")
    return pc.if_else(pc.match_substring_regex(cells, r"^-[\d.]+$"), cells, marked)
