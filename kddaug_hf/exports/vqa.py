"""The official VQA JSON files: questions and annotations."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.arrays import flat, list_lengths, offsets, rank_within
from kddaug_hf.corpus.schema import ROW_SCHEMA
from kddaug_hf.exports.json_text import lists, records, values, write_list
from kddaug_hf.exports.rows import ExportedRows

VOTES = 10
_IDS = ("question_id", "image_id")
_OF_QUESTIONS = ("question", "context", "choices", "nouns", "program")
_OF_ANNOTATIONS = [name for name in ROW_SCHEMA.names if name not in (*_IDS, *_OF_QUESTIONS, "answer", "human_answers")]


def official_ids(column: Any) -> pa.Array:
    """Each id's JSON: a number where that loses nothing, since the official tools expect numbers."""
    ids = flat(column)
    named = pc.invert(pc.match_substring_regex(ids, r"^(0|[1-9][0-9]{0,18})$"))
    return pc.replace_with_mask(ids, named, values(ids.filter(named)))


def votes(scores: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Ten votes for each soft label, in proportion to its `scores`, by largest remainder. Labels lie end to end."""
    owner = np.repeat(np.arange(len(lengths)), lengths)
    weights = scores + 1e-30 * (rank_within(owner) == 0)  # The best answer has all the votes of a label of zeros.
    shares = VOTES * weights / np.bincount(owner, weights)[owner]
    counts = shares.astype(np.int64)
    order = np.lexsort((counts - shares, owner))
    counts[order] += rank_within(owner) < VOTES - np.bincount(owner, counts)[owner]
    return counts


def write_vqa(rows: ExportedRows, split: str, folder: Path) -> None:
    source = rows.corpus.manifest["source"]
    description = "Source rows."
    if rows.count_new_rows([split]):
        description = "Model-labelled where `method` is not human; such a row's ten answers stand for its soft label."
    header = {
        "info": {"description": description, "contributor": source.get("credit")},
        "license": {"name": source.get("license") or source.get("stated_license")},
        "task_type": "Open-Ended",
        "data_type": rows.name,
        "data_subtype": split,
    }
    questions = (records(**_fields(batch, _OF_QUESTIONS)) for batch in rows.batches(split, [*_IDS, *_OF_QUESTIONS]))
    write_list(folder / f"vqa_{split}_questions.json", questions, header, "questions")
    if rows.has_answers(split):
        batches = rows.batches(split, [*_IDS, *_OF_ANNOTATIONS, "answer", "human_answers"])
        write_list(folder / f"vqa_{split}_annotations.json", map(_annotations, batches), header, "annotations")


def _fields(rows: pa.Table, columns: Iterable[str]) -> dict[str, pa.Array]:
    return {name: official_ids(rows[name]) for name in _IDS} | {name: values(rows[name]) for name in columns}


def _annotations(rows: pa.Table) -> pa.Array:
    given = flat(rows["human_answers"])
    answers = _numbered(values(given.flatten()), list_lengths(given))
    if given.null_count:
        answers = pc.if_else(given.is_valid(), answers, _dealt_answers(rows))
    return records(**_fields(rows, _OF_ANNOTATIONS), multiple_choice_answer=values(rows["answer"]), answers=answers)


def _dealt_answers(rows: pa.Table) -> pa.Array:
    """Ten answers for each row, which stand for its soft label."""
    labels = values(flat(rows["labels"]).flatten())
    lengths = list_lengths(rows["labels"])
    scores = flat(rows["scores"]).flatten().to_numpy().astype(np.float64)
    dealt = labels.take(np.repeat(np.arange(len(labels)), votes(scores, lengths)))
    return _numbered(dealt, VOTES * (lengths > 0))


def _numbered(answers: pa.Array, counts: np.ndarray) -> pa.Array:
    """Each row's `answers` field, from all the answers end to end."""
    numbers = 1 + np.arange(len(answers)) - np.repeat(offsets(counts)[:-1], counts)
    return lists(records(answer=answers, answer_id=values(pa.array(numbers))), counts)
