"""Questions, annotations and predictions in the layouts of VQA and VQA-CP."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.corpus.schema import with_columns
from kddaug_hf.errors import KddaugError, some
from kddaug_hf.readers.cells import as_text
from kddaug_hf.readers.columns import Columns
from kddaug_hf.readers.finding import SPLITS, image_id, named, picture_stem, split_of, without_twins
from kddaug_hf.readers.formats.linked import ANSWERS_NAME
from kddaug_hf.readers.json_files import id_field, json_records, text_field
from kddaug_hf.readers.json_shapes import json_shape
from kddaug_hf.readers.records import answer_fields, collect, question_fields, require_distinct_ids, setting_fields
from kddaug_hf.readers.row_provenance import with_provenance
from kddaug_hf.scenes.programs import read_program
from kddaug_hf.text.questions import question_type, words

_OF_QUESTIONS = ("question_id", "image_id", "question", "context", "choices", "nouns", "program")


def find_files(folder: Path, files: list[Path]) -> tuple[dict[str, Path], dict[str, Path]]:
    """The questions and the annotations of each split. These questions have ids, and no answers beside them."""
    questions = named(files, r".*questions.*\.json")
    questions = without_twins(questions, "multiplechoice_", "openended_")  # VQA v1 has each question in both.
    annotations = named(files, r"(?!.*\.coco\.).*annotations.*\.json")
    if not questions:
        return {}, {}
    if not annotations or any(json_shape(path).holds_boxes for path in annotations):
        annotations = []
        questions = [path for path in questions if _has_only_questions(path)]
        others = [path for path in named(files, r".*answers.*\.json") if ANSWERS_NAME.match(path.name)]
        if not questions or others:
            return {}, {}
    by_split = _by_split(folder, questions, "questions"), _by_split(folder, annotations, "annotations")
    if alone := [path for split, path in by_split[1].items() if split not in by_split[0]]:
        raise KddaugError(f"{alone[0]} has no questions file for its split beside it.")
    return by_split


def _has_only_questions(path: Path) -> bool:
    first = json_shape(path).first
    return {"question_id", "image_id", "question"} <= first.keys() and not Columns(first).has_answers


def _by_split(folder: Path, paths: list[Path], kind: str) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in paths:
        split = split_of(path.relative_to(folder)) or "train"
        if found.setdefault(split, path) != path:
            raise KddaugError(f"Both {found[split]} and {path} hold the {split} {kind}; keep one dataset in a folder.")
    return {split: found[split] for split in SPLITS if split in found}


def read_split(questions_path: Path, annotations_path: Path | None) -> pa.Table:
    """A split's rows, in the questions' order, without soft labels yet."""
    rows = _collect(questions_path, (_question(*record) for record in json_records(questions_path, "questions")))
    if annotations_path is not None:
        notes = _collect(annotations_path, (_annotation(*r) for r in json_records(annotations_path, "annotations")))
        require_same_ids(rows["question_id"], questions_path, notes["question_id"], annotations_path)
        notes = notes.take(pc.index_in(rows["question_id"], notes["question_id"].combine_chunks()))
        elsewhere = rows["question_id"].filter(pc.not_equal(rows["image_id"], notes["image_id"])).to_pylist()
        if elsewhere:
            raise KddaugError(
                f"{annotations_path} and {questions_path} name other images for question {some(elsewhere)}."
            )
        rows = with_columns(rows, **{name: notes[name] for name in notes.column_names if name not in _OF_QUESTIONS})
    given = zip(rows["question_type"].to_pylist(), rows["question"].to_pylist(), strict=True)
    return with_columns(rows, question_type=[kind or question_type(question) for kind, question in given])


def read_predictions(path: Path) -> pa.Table:
    """The `question_id` and `answer` of each record in a file of the VQA server's layout."""
    if not path.is_file():
        raise KddaugError(f"{path} is not a file.")
    records = json_records(path, "predictions")
    rows = ({"question_id": id_field(*r, "question_id"), "answer": text_field(*r, "answer")} for r in records)
    return _collect(path, rows)


def require_same_ids(ids: pa.ChunkedArray, source: object, other_ids: pa.ChunkedArray, other: object) -> None:
    """Count and name the questions that only one side has."""
    problems = [
        f"{len(unmatched):,} of the {len(ours):,} questions in {here} are not in {there} ({some(unmatched)})"
        for ours, here, theirs, there in ((ids, source, other_ids, other), (other_ids, other, ids, source))
        if (unmatched := ours.filter(pc.invert(pc.is_in(ours, theirs.combine_chunks()))).to_pylist())
    ]
    if problems:
        raise KddaugError("; ".join(problems) + ".")


def _collect(path: Path, records: Iterator[dict[str, Any]]) -> pa.Table:
    return require_distinct_ids(collect(records), path)


def _question(place: str, record: dict[str, Any]) -> dict[str, Any]:
    row = question_fields(place, text_field(place, record, "question"), record.get("nouns"))
    row["question_id"] = id_field(place, record, "question_id")
    row["image_id"] = _image_id(place, record)
    if record.get("context") or isinstance(record.get("choices"), list):
        context = text_field(place, record, "context") if record.get("context") else None
        row |= setting_fields(place, context, [as_text(place, "choices", one) for one in record.get("choices") or ()])
    if record.get("program"):
        row["program"] = read_program(place, record["program"])
    return row


def _annotation(place: str, record: dict[str, Any]) -> dict[str, Any]:
    given = record.get("answers") or []
    if not isinstance(given, list):
        raise KddaugError(f"{place}: `answers` must be a list.")
    row = answer_fields(place, given, record.get("multiple_choice_answer"), record.get("answer_type"))
    row["question_id"] = id_field(place, record, "question_id")
    row["image_id"] = None if record.get("image_id") is None else _image_id(place, record)
    row["question_type"] = " ".join(words(str(record.get("question_type") or "")))
    if record.get("method") or record.get("label_source"):  # Our own exports say who answered.
        row["question_type"] = str(record.get("question_type") or "")
        return with_provenance(place, row, record)
    return row


def _image_id(place: str, record: dict[str, Any]) -> str:
    return image_id(picture_stem(id_field(place, record, "image_id")))
