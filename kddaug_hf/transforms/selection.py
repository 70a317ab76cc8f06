"""Choosing the questions that the `basic` recipe asks of other images."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
import pyarrow as pa

from kddaug_hf.corpus.schema import ROW_SCHEMA
from kddaug_hf.digests import hashes
from kddaug_hf.text.sensitive import is_sensitive
from kddaug_hf.transforms.base import Rows, Tally
from kddaug_hf.transforms.rules import Rules, human_rows

SENSITIVE = "asks about a person's race, religion, sexuality, health or looks"


def distinct_questions(records: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """For each question's key, its first row among those of its commonest method."""
    groups = defaultdict(list)
    for row in records:
        groups[row["key"]].append(row)
    chosen = {}
    for key, rows in groups.items():
        methods = Counter(row["method"] for row in rows)
        chosen[key] = max(rows, key=lambda row: methods[row["method"]])
    return chosen


def borrowed(rows: list[dict[str, Any]]) -> pa.Table:
    """The rows' questions, ready to be given another image."""
    kept = ("question", "question_type", "answer_type", "method", "nouns")
    return pa.Table.from_pylist(
        [{"source_question_id": row["question_id"], **{name: row[name] for name in kept}} for row in rows], ROW_SCHEMA
    )


def select_questions(
    rows: Rows, rules: Rules, seed: int = 0, yes_no_questions: int = 3, allow_sensitive: bool = False
) -> tuple[pa.Table, Tally]:
    """The distinct questions among the training `rows` to compose, and why the other rows with nouns were left."""
    records = [row for row in human_rows(rows) if row["nouns"]]
    questions = distinct_questions(records)
    dropped = Counter({"repeats an earlier question": len(records) - len(questions)})
    kept, drawn = {}, Counter[frozenset[str]]()
    keys = list(questions)
    for position in np.argsort(hashes(keys, seed)):
        row = questions[keys[position]]
        nouns = frozenset(row["nouns"])
        if row["method"] == "other":
            dropped["not a yes/no, colour, number or 'what' question"] += 1
        elif not all(map(rules.detections.lexicon.knows, nouns)):
            dropped["a noun is not among the detector's names"] += 1
        elif not allow_sensitive and is_sensitive(row["question"]):
            dropped[SENSITIVE] += 1
        elif row["method"] == "yes/no" and drawn[nouns] >= yes_no_questions:
            dropped["enough yes/no questions on its nouns were drawn"] += 1
        elif row["method"] != "yes/no" and len(nouns) > 1:
            dropped["no rule answers a question with several nouns"] += 1
        elif row["method"] != "yes/no" and rules.fails(row["key"]):
            dropped["its rule is not right on most of its own images"] += 1
        else:
            drawn[nouns] += row["method"] == "yes/no"
            kept[position] = row
    return borrowed([kept[position] for position in sorted(kept)]), Tally(len(kept), +dropped)
