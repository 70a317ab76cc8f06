"""Questions, annotations and predictions in the layouts of VQA and VQA-CP."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.corpus.schema import with_columns
from kddaug_hf.errors import KddaugError, some
from kddaug_hf.readers.finding import image_id
from kddaug_hf.readers.json_files import id_field, json_records, text_field
from kddaug_hf.readers.records import answer_fields, collect, question_fields, require_distinct_ids
from kddaug_hf.text.questions import question_type, words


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
        answers = ("question_type", "answer_type", "answer", "human_answers", "method")
        rows = with_columns(rows, **{name: notes[name] for name in answers})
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
    return question_fields(place, record, "question", record.get("nouns")) | {
        "question_id": id_field(place, record, "question_id"),
        "image_id": image_id(id_field(place, record, "image_id")),
    }


def _annotation(place: str, record: dict[str, Any]) -> dict[str, Any]:
    given = record.get("answers") or []
    if not isinstance(given, list):
        raise KddaugError(f"{place}: `answers` must be a list.")
    return answer_fields(place, given, record.get("multiple_choice_answer"), record.get("answer_type")) | {
        "question_id": id_field(place, record, "question_id"),
        "image_id": None if record.get("image_id") is None else image_id(id_field(place, record, "image_id")),
        "question_type": " ".join(words(str(record.get("question_type") or ""))),
        "method": str(record.get("method") or "human"),  # Our own exports say when a model answered.
    }
