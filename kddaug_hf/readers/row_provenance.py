"""Who or what answered a row, as this package's exports state it. A model's label never comes back as a person's."""

from typing import Any

from kddaug_hf.errors import KddaugError
from kddaug_hf.exports.sheet import plain_text
from kddaug_hf.exports.turns import exported_row
from kddaug_hf.readers.cells import as_records, as_text, is_blank, unpacked
from kddaug_hf.readers.records import answer_fields
from kddaug_hf.readers.tables import Record

PROVENANCE = "provenance"  # In an exported conversation, it lists each turn's row.
UNEDITED = "(unedited)"  # Marks a turn whose fields are those of the row that it was exported from.
_LABEL_SOURCES = ("human", "rule", "teacher", "reviewer")
_ORIGIN = ("question_id", "method", "label_source", "source_question_id")


def states_provenance(names: list[str]) -> bool:
    """A column `method` alone may mean anything, such as how a scan was taken."""
    return "label_source" in names or ("method" in names and ("source_question_id" in names or "program" in names))


def exported_turn(provenance: Any, position: int, turns: int, asked: str, reply: str | None) -> Record:
    """The fields that a conversation's `provenance` gives its turn. An edited turn keeps only its origin."""
    entries = [entry for entry in as_records(provenance) or () if isinstance(entry, dict) and entry.get("method")]
    if not entries:
        return {}
    own = entries[position : position + 1] if len(entries) == turns else []
    for entry in own or entries:
        if row := exported_row(entry, asked, reply or ""):
            return row | {UNEDITED: True}
    if own:
        return {name: own[0].get(name) for name in _ORIGIN}
    # Turns were added or removed, so this one may stem from any of the rows.
    by_model = next((entry for entry in entries if entry["method"] != "human"), entries[0])
    return {"method": by_model["method"], "label_source": by_model.get("label_source")}


def from_sheet(record: Record) -> Record:
    """A row of an exported spreadsheet, as the corpus had it. An answer that was changed since is a reviewer's."""
    record = {name: plain_text(cell) if isinstance(cell, str) else cell for name, cell in record.items()}
    exported = record.get("exported_answer")
    if exported and record.get("answer") != exported:
        record |= dict.fromkeys(("labels", "scores", "human_answers", "confidence", "answer_type"))
        record["label_source"] = "reviewer"
    if "E+" in str(record.get("question_id")):  # A spreadsheet has rounded it.
        record["question_id"] = None
    return record


def with_provenance(place: str, row: Record, record: Record) -> Record:
    """An answered `row`, with the origin and the soft label that its `record` states."""

    def text(name: str) -> str | None:
        return None if is_blank(record.get(name)) else as_text(place, name, record[name])

    method = text("method")
    source = text("label_source")
    if source and source.lower() not in _LABEL_SOURCES:
        raise KddaugError(
            f"{place}: `label_source` is `{source}`. Make it one of {', '.join(_LABEL_SOURCES)}, or rename the column."
        )
    source = source and source.lower()
    row["method"] = method or ("human" if source in (None, "human") else "other")
    row["label_source"] = source or ("human" if row["method"] == "human" else None)
    row["source_question_id"] = text("source_question_id")
    row["confidence"] = _number(place, "confidence", record.get("confidence"))
    row["relevance"] = _number(place, "relevance", record.get("relevance"))
    if row["label_source"] == "human":
        return row
    # An exported row may have ten answers that stand for its soft label, but no person gave them.
    people = unpacked(record.get("human_answers"))
    row["human_answers"] = (
        answer_fields(place, people)["human_answers"] if isinstance(people, list) and people else None
    )
    labels = unpacked(record.get("labels"))
    scores = unpacked(record.get("scores"))
    if isinstance(labels, list) and isinstance(scores, list) and labels and len(labels) == len(scores):
        row["labels"] = [as_text(place, "labels", label) for label in labels]
        row["scores"] = [_number(place, "scores", score) for score in scores]
    else:
        row["labels"] = [row["answer"]]
        row["scores"] = [1.0]
    return row


def _number(place: str, name: str, cell: Any) -> float | None:
    if is_blank(cell):
        return None
    try:
        return float(as_text(place, name, cell).replace(",", "."))
    except ValueError as error:
        raise KddaugError(f"{place}: `{name}` must be a number, not `{cell}`.") from error
