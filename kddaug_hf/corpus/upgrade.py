"""Rows of format version 1, as they are stored today."""

import re
import unicodedata
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.arrays import count_values, list_lengths
from kddaug_hf.corpus.label_sources import with_label_source
from kddaug_hf.corpus.schema import PER_IMAGE, REVIEW_CONFIGS, row_table, schema_of, with_columns
from kddaug_hf.corpus.soft_labels import repair_answers
from kddaug_hf.digests import digest
from kddaug_hf.text.answers import official_form, trim

_CHANGED_IN_ROWS = {"answer", "answer_type", "labels", "scores", "choices", "context", "label_source"}


def columns_to_upgrade(
    config: str, record: dict[str, Any], stored: pa.Schema, wanted: list[str] | None
) -> list[str] | None:
    """The columns to read from a file and upgrade, to get the `wanted` ones or else all. None if there is no need."""
    if config == "images" or "of" in record:
        added = "split" if config == "images" else "provenance"
        if added in stored.names or (wanted and added not in wanted):
            return None
        return [name for name in stored.names if name == "image_id" or not wanted or name in wanted]
    holds_rows = config not in PER_IMAGE and config not in REVIEW_CONFIGS
    if not holds_rows or "label_source" in stored.names or (wanted and _CHANGED_IN_ROWS.isdisjoint(wanted)):
        return None
    return stored.names


def upgrade_rows(config: str, record: dict[str, Any], rows: pa.Table) -> pa.Table:
    """`rows` of a config of questions, with people's answers repaired and `label_source`, or of conversations."""
    if "of" in record:
        field = schema_of(config, record).field("provenance")
        return rows.append_column(field, pa.nulls(len(rows), field.type))
    rows = row_table(rows)
    if "recipe" not in record:
        return with_label_source(repair_answers(rows))
    return with_columns(rows, label_source=np.where(_answered_by_rule(rows, record), "rule", "teacher").tolist())


def identity_in_version_1(rows: pa.Table) -> str:
    """The identity that version 1 gave these training rows: it respelt each answer as most people had."""
    counts = count_values(pc.list_flatten(rows["human_answers"]))
    ranked = sorted(counts, key=lambda answer: (counts[answer], answer))
    spelling = {_form_in_version_1(answer): trim(answer) for answer in ranked}
    spelling.pop("", None)
    columns = rows.select(["question_id", "image_id", "question", "answer"]).sort_by("question_id").to_pydict()
    columns["answer"] = [best and spelling.get(_form_in_version_1(best), trim(best)) for best in columns["answer"]]
    return digest(columns)


@lru_cache(maxsize=1 << 16)
def _form_in_version_1(answer: str) -> str:
    text = unicodedata.normalize("NFKC", answer).replace("\u2019", "'").replace("\u2212", "-").strip()
    if letter := re.fullmatch(r"\(?(a|(?:[a-z]|ab)[+-]+)[.)]*", text.lower()):
        return letter[1]
    sign = "-" if re.match(r"-\.?\d", text) else ""
    return sign + official_form(text)


def _answered_by_rule(rows: pa.Table, record: dict[str, Any]) -> np.ndarray:
    """Version 1 did not store this, but it follows from how each recipe labelled."""
    if not any("teacher" in model.get("role", "") for model in record.get("models", ())):
        return np.ones(len(rows), bool)
    if record["recipe"] != "balanced":  # The paper's recipes mix a teacher into every label.
        return np.zeros(len(rows), bool)
    # A rule gave one label, with full confidence. Teachers gave their doubt to other answers.
    is_certain = pc.equal(rows["confidence"], 1).fill_null(False).to_numpy()
    return is_certain & (list_lengths(rows["labels"]) == 1)
