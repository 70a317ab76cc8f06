"""The columns of each config."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa
from datasets import Features, Image, List, Value

from kddaug_hf.digests import digest

ORIGINAL = "original"
COMPARISON = "comparison"
REVIEWS = "reviews"
SET_ASIDE = "set_aside"
UNLABELLED = "unlabelled"  # The `split` of a picture that has no questions.
MAX_LABELS = 10
NO_OBJECTS = (
    "There are no pictures, boxes or named regions, so no new pairs can be made. Give the pictures with --images, "
    "COCO-format boxes with --boxes, or ten-column TSV or .pth files with --features (a six-column TSV names no "
    "objects). For scenes, give --recipe templates."
)


_TEXT = Value("string")
_NUMBER = Value("float32")

ROWS = Features(
    {
        "question_id": _TEXT,
        "image_id": _TEXT,
        "question": _TEXT,
        "question_type": _TEXT,
        "answer_type": _TEXT,
        "answer": _TEXT,
        "labels": List(_TEXT),
        "scores": List(_NUMBER),
        "human_answers": List(_TEXT),
        "method": _TEXT,
        "source_question_id": _TEXT,
        "relevance": _NUMBER,
        "confidence": _NUMBER,
        "nouns": List(_TEXT),
        "program": List({"function": _TEXT, "inputs": List(Value("int32")), "value_inputs": List(_TEXT)}),
        "choices": List(_TEXT),
        "context": _TEXT,
        "label_source": _TEXT,
    }
)
ROW_SCHEMA = ROWS.arrow_schema

PER_IMAGE = {
    "images": Features({"image_id": _TEXT, "image": Image(), "split": _TEXT}),
    "objects": Features(
        {
            "image_id": _TEXT,
            "width": Value("int32"),
            "height": Value("int32"),
            "names": List(_TEXT),
            "scores": List(_NUMBER),
            "attributes": List(_TEXT),
            "attribute_scores": List(_NUMBER),
            "boxes": List(List(_NUMBER)),
            "absent": List(_TEXT),
        }
    ),
    "features": Features({"image_id": _TEXT, "values": List(Value("float16")), "shape": List(Value("int32"))}),
    "grid": Features({"image_id": _TEXT, "values": List(Value("float16")), "shape": List(Value("int32"))}),
    "scenes": Features(
        {
            "image_id": _TEXT,
            "split": _TEXT,
            "objects": List({"attributes": List({"family": _TEXT, "value": _TEXT}), "position": List(_NUMBER)}),
            "relationships": List({"name": _TEXT, "related": List(List(Value("int32")))}),
        }
    ),
    "embeddings": Features({"image_id": _TEXT, "values": List(_NUMBER)}),
}
SOURCE_CONFIGS = frozenset({ORIGINAL, *PER_IMAGE})
PROVENANCE = {name: feature for name, feature in ROWS.items() if name != "image_id"}
_MESSAGES = List({"role": _TEXT, "content": List({"type": _TEXT, "text": _TEXT})})
_CONVERSATION = {"image_id": _TEXT, "images": List(Image())}
CONVERSATIONS = {  # By `--turns`.
    "one": Features({**_CONVERSATION, "prompt": _MESSAGES, "completion": _MESSAGES, "provenance": List(PROVENANCE)}),
    "all": Features({**_CONVERSATION, "messages": _MESSAGES, "provenance": List(PROVENANCE)}),
}
REVIEW_CONFIGS = {
    REVIEWS: Features(
        {
            "question_id": _TEXT,
            "image_id": _TEXT,
            "question": _TEXT,
            "source_question": _TEXT,
            "decision": _TEXT,
            "answer": _TEXT,
            "shown_answer": _TEXT,
            "reviewer": _TEXT,
            "reviewer_kind": _TEXT,
            "config": _TEXT,
            "picture": _TEXT,
            "sample": _TEXT,
            "settles": Value("bool"),
            "row": dict(ROWS),
        }
    ),
    SET_ASIDE: Features({"config": _TEXT, "position": Value("int64"), **ROWS}),
}
EXPORT_MARK = ".kddaug-"  # With the format, it names a file in every exported folder.
SHEET_COLUMNS = ("image_id", "question", "answer", "confidence", "method", "source_question_id")
# Names that an augmented config cannot take.
RESERVED = frozenset(
    {*SOURCE_CONFIGS, *REVIEW_CONFIGS, "teacher", COMPARISON, "control", "prior", "untuned", "default", "all"}
)


def schema_of(config: str, record: Mapping[str, Any] | None = None) -> pa.Schema:
    """A config whose `record` in the manifest says that it is `of` another holds that one's conversations."""
    if record and "of" in record:
        return CONVERSATIONS[record.get("turns", "all")].arrow_schema
    return (PER_IMAGE | REVIEW_CONFIGS).get(config, ROWS).arrow_schema


def row_table(columns: Mapping[str, Any] | pa.Table) -> pa.Table:
    """Question rows from some of their columns; the others are null."""
    if isinstance(columns, pa.Table):
        columns = dict(zip(columns.column_names, columns.columns, strict=True))
    length = len(next(iter(columns.values())))
    complete = {f.name: columns[f.name] if f.name in columns else pa.nulls(length, f.type) for f in ROW_SCHEMA}
    return pa.table(complete, schema=ROW_SCHEMA)


def with_columns(table: pa.Table, **columns: Any) -> pa.Table:
    """`table` with these columns of question rows replaced or added."""
    for name, values in columns.items():
        field = ROW_SCHEMA.field(name)
        array = values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values, field.type)
        if name in table.column_names:
            table = table.set_column(table.column_names.index(name), field, array.cast(field.type))
        else:
            table = table.append_column(field, array.cast(field.type))
    return table.replace_schema_metadata(ROW_SCHEMA.metadata if table.schema.equals(ROW_SCHEMA) else None)


def picture_splits(splits: Mapping[str, pa.Table], scenes: pa.Table | None = None) -> dict[str, str]:
    """Each image's `split` in the `images` config: that of its questions, or else of its scene.

    An image with questions in several splits is in the first of `train`, `validation` and `test` that it has.
    """
    found = {}
    if scenes is not None:
        found = dict(zip(scenes["image_id"].to_pylist(), scenes["split"].to_pylist(), strict=True))
    for name in sorted(splits, key=lambda name: (name == "train", name == "validation")):
        found |= dict.fromkeys(splits[name]["image_id"].unique().to_pylist(), name)
    return {image: name if name in ("train", "validation") else "test" for image, name in found.items()}


def training_identity(rows: pa.Table) -> str:
    """Equal for two imports of the same training rows, whatever their order and their files' bytes."""
    columns = ["question_id", "image_id", "question", "answer"]
    columns += [name for name in ("choices", "context") if rows[name].null_count < len(rows)]
    return digest(rows.select(columns).sort_by("question_id").to_pydict())


def exceeds(score: float, threshold: float) -> bool:
    """Scores are stored as float32, in which 0.8 is a little over 0.8."""
    return score > threshold + 1e-7
