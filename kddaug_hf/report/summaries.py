"""What the report shows of a config: its audit, its answer distributions and a sample of its rows."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
import pyarrow as pa

from kddaug_hf.arrays import factorize, rank_within
from kddaug_hf.corpus.manifest import audit_rows
from kddaug_hf.corpus.store import Corpus

_TYPES, _ANSWERS = 12, 6
_SAMPLE, _FEWEST_PER_METHOD = 100, 8


def audit_table(audit: dict[str, Any]) -> tuple[list[str], list[list[object]]]:
    """The headers and cells of an audit. The rules' column is left out where no rule was tried."""
    headers = ["group", "rows", "labels, %", "rule alone, %", "guess, %"]
    rows = [list(row) for row in audit_rows(audit)]
    rule_column = headers.index("rule alone, %")
    if all(row[rule_column] is None for row in rows):
        del headers[rule_column]
        for row in rows:
            del row[rule_column]
    return headers, rows


def answer_counts(corpus: Corpus, config: str) -> dict[str, Counter[str]]:
    """How often each question type has each best answer in the training split."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for rows in corpus.batches(config, columns=["question_type", "answer"]):
        for group in rows.group_by(["question_type", "answer"]).aggregate([([], "count_all")]).to_pylist():
            counts[group["question_type"]][str(group["answer"])] += group["count_all"]
    return counts


def distributions(before: dict[str, Counter[str]], new: dict[str, Counter[str]]) -> list[dict[str, Any]]:
    """For the types with most new rows, the shares of their main answers before, in the new rows, and after."""
    result = []
    for kind in sorted(new, key=lambda kind: (-new[kind].total(), kind))[:_TYPES]:
        old = before.get(kind, Counter())
        groups = {"before": old, "new rows": new[kind], "after": old + new[kind]} if old else {"new rows": new[kind]}
        peak = {a: max(counts[a] / counts.total() for counts in groups.values()) for a in old + new[kind]}
        answers = sorted(peak, key=lambda answer: (-peak[answer], answer))[:_ANSWERS]
        bars = [
            {"name": name, "rows": counts.total(), "shares": [100 * counts[a] / counts.total() for a in answers]}
            for name, counts in groups.items()
        ]
        result.append({"type": kind, "answers": answers, "bars": bars})
    return result


def sample_rows(corpus: Corpus, config: str) -> list[dict[str, Any]]:
    """A random sample, topped up with a few rows of each rare method. New ids are hashes, so the lowest will do."""
    kept: list[pa.Table] = []
    for rows in corpus.batches(config):
        rows = pa.concat_tables([*kept, rows]).sort_by("question_id")
        rare = rank_within(factorize(rows["method"])[0]) < _FEWEST_PER_METHOD
        kept = [rows.filter((np.arange(len(rows)) < _SAMPLE) | rare)]
    return [row for rows in kept for row in rows.to_pylist()]
