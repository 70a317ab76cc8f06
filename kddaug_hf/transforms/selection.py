"""Choosing the questions that a recipe asks of other images."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
import pyarrow as pa

from kddaug_hf.corpus.schema import ROW_SCHEMA
from kddaug_hf.digests import hashes
from kddaug_hf.text.questions import question_key
from kddaug_hf.text.sensitive import sensitive_among
from kddaug_hf.transforms.base import Rows, Tally
from kddaug_hf.transforms.rules import Rules

_YES_NO_QUESTIONS = 3  # For each set of nouns.
SENSITIVE = "asks about a sensitive trait of a person"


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


def select_every_question(rows: Rows, rules: Rules, allow_sensitive: bool = False) -> tuple[pa.Table, Tally]:
    """The distinct questions among the training `rows` that can be moved, and why the other rows with nouns cannot."""
    with_nouns = [row for row in rules.records(rows) if row["nouns"]]
    records = [row for row in with_nouns if row["can_move"]]
    questions = distinct_questions(records)
    known = [row for row in questions.values() if all(map(rules.knows, row["nouns"]))]
    sensitive = set() if allow_sensitive else sensitive_among(row["question"] for row in known)
    kept = [row for row in known if row["question"] not in sensitive]
    dropped = Counter(
        {
            "its choices or context belong to its own picture": len(with_nouns) - len(records),
            "repeats an earlier question": len(records) - len(questions),
            "a noun is not among the detector's names": len(questions) - len(known),
            SENSITIVE: len(known) - len(kept),
        }
    )
    return borrowed(kept), Tally(len(kept), +dropped)


def select_questions(
    rows: Rows, rules: Rules, seed: int = 0, allow_sensitive: bool = False, every_type: bool = False
) -> tuple[pa.Table, Tally]:
    """Those of `select_every_question` that the `basic` recipe composes or, with `every_type`, the `extra` one."""
    questions, tally = select_every_question(rows, rules, allow_sensitive)
    records, kept, drawn = questions.to_pylist(), [], Counter[frozenset[str]]()
    keys = [question_key(row["question"]) for row in records]
    for position in np.argsort(hashes(keys, seed)):
        method, nouns = records[position]["method"], frozenset(records[position]["nouns"])
        if method == "yes/no" and drawn[nouns] >= _YES_NO_QUESTIONS:
            tally.dropped["enough yes/no questions on its nouns were drawn"] += 1
        elif method == "yes/no":
            drawn[nouns] += 1
            kept.append(position)
        elif every_type:
            kept.append(position)
        elif method == "other":
            tally.dropped["not a yes/no, colour, number or 'what' question"] += 1
        elif len(nouns) > 1:
            tally.dropped["no rule answers a question with several nouns"] += 1
        elif rules.fails(keys[position]):
            tally.dropped["its rule is not right on most of its own images"] += 1
        else:
            kept.append(position)
    return questions.take(np.sort(np.array(kept, np.int64))), Tally(len(kept), tally.dropped)
