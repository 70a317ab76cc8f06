"""A CSV file for a spreadsheet. `kddaug review` applies its edits, and `kddaug import` reads it back."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from kddaug_hf.atomic import atomic_file, require_ours
from kddaug_hf.corpus.schema import EXPORT_MARK, SHEET_COLUMNS
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.exports import json_text
from kddaug_hf.exports.picture_files import write_pictures
from kddaug_hf.exports.rows import ExportedRows
from kddaug_hf.reviews.fingerprints import fingerprints
from kddaug_hf.reviews.row_keys import RowKey

_PROVENANCE = ("question_id", "label_source", "question_type", "answer_type", "context")
_LISTS = ("choices", "labels", "scores", "human_answers", "nouns")
_COLUMNS = (*SHEET_COLUMNS, "decision", "image", *_PROVENANCE, *_LISTS, "exported_answer", "row_key")
_SCHEMA = pa.schema([(name, pa.float32() if name == "confidence" else pa.string()) for name in _COLUMNS])
# Apostrophes are part of it, so that text which starts with its own is told from text that was given one.
_FORMULA_START = r"[\s']*[-=+@]"
_MARKED = re.compile("'" + _FORMULA_START, re.ASCII)


def write_csv(rows: ExportedRows, split: str, path: Path) -> list[Path]:
    """Write the sheet, and its pictures to a folder beside it. Returns what was written."""
    seen = fingerprints(rows.corpus, rows.images(split))
    folder = path.with_name(f"{path.stem}-pictures")
    paths = _write_pictures(rows.corpus, list(seen), folder) if seen else {}
    with atomic_file(path) as temporary, temporary.open("wb") as file:
        file.write(codecs.BOM_UTF8)  # Excel reads UTF-8 only after this mark.
        with csv.CSVWriter(file, _SCHEMA) as writer:
            for config, batch in _batches_by_config(rows, split):
                writer.write_table(_cells(batch, config, paths, seen))
    return [path, folder] if paths else [path]


def _write_pictures(corpus: Corpus, images: list[str], folder: Path) -> dict[str, str]:
    """Returns each picture's path, as seen from the sheet."""
    marker = EXPORT_MARK + "csv"
    require_ours(folder, marker, "folder of a sheet's pictures")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / marker).touch()
    return {image: f"{folder.name}/{name}" for image, name in write_pictures(corpus, images, folder).items()}


def _batches_by_config(rows: ExportedRows, split: str) -> Iterator[tuple[str, pa.Table]]:
    """Each batch is of one config: the first that has its pairs."""
    *earlier, last = (config for config in rows.configs if split in rows.corpus.splits(config))
    pairs = {config: set(rows.corpus.table(config, split, ["question_id"])[0].to_pylist()) for config in earlier}
    for batch in rows.batches(split):
        first = batch["question_id"][0].as_py()
        yield next((config for config in earlier if first in pairs[config]), last), batch


def _cells(rows: pa.Table, config: str, paths: dict[str, str], seen: dict[str, str]) -> pa.Table:
    subjects = rows.select(["question_id", "image_id", "question", "answer"]).to_pydict()
    cells = {name: rows[name] for name in (*SHEET_COLUMNS, *_PROVENANCE)}
    cells |= {name: json_text.values(rows[name]) for name in _LISTS}
    cells["decision"] = pa.nulls(len(rows), pa.string())
    cells["image"] = pa.array([paths.get(image) for image in subjects["image_id"]], pa.string())
    cells["exported_answer"] = rows["answer"]
    cells["row_key"] = pa.array(
        RowKey(config, pair, image, seen.get(image, ""), answer or "").text(question)
        for pair, image, question, answer in zip(*subjects.values(), strict=True)
    )
    return pa.table([_no_formula(cells[name]) for name in _COLUMNS], _SCHEMA)


def _no_formula(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """With an apostrophe before any text that a spreadsheet would compute. A negative number is safe."""
    if not pa.types.is_string(cells.type):
        return cells
    marked = pc.replace_substring_regex(cells, f"^({_FORMULA_START})", r"'\1")
    return pc.if_else(pc.match_substring_regex(cells, r"^-[\d.]+$"), cells, marked)


def plain_text(cell: str) -> str:
    """A cell without the apostrophe that kept a spreadsheet from computing it."""
    return cell[1:] if _MARKED.match(cell) else cell
