"""VQA accuracy."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.arrays import flat, list_lengths, offsets
from kddaug_hf.corpus.schema import with_columns
from kddaug_hf.teachers.base import Candidate
from kddaug_hf.text.answers import ANSWER_TYPES, leave_one_out_score, normalize, official_form, soft_score, trim
from kddaug_hf.text.questions import is_counting

RARE_COLUMNS = ["question_type", "answer"]
_RARE_FACTOR = 1.2  # An answer is rare below this many times the mean count of its type's answers.


def best_answers(candidates: list[list[Candidate]]) -> list[str]:
    """A teacher's first choice for each pair. Where it declined, that is the empty text."""
    return [found[0][0] if found else "" for found in candidates]


def answer_accuracy(
    prediction: str, human_answers: Sequence[str], official: bool = False, counting: bool = False
) -> float:
    """The soft score of `prediction`. The `official` scorer normalises only where people disagree."""
    form: Callable[[str], str] = partial(normalize, counting=counting)
    if official:
        form = trim if len(set(map(trim, human_answers))) == 1 else official_form
    votes = [form(answer) for answer in human_answers].count(form(prediction))
    return (leave_one_out_score if official else soft_score)(votes, len(human_answers))


def percent(scores: np.ndarray) -> float | None:
    """The mean in percent; None where there is nothing to average."""
    return round(100 * float(scores.mean()), 2) if len(scores) else None


def ready_to_score(rows: pa.Table) -> pa.Table:
    """`rows`, in which a row without `human_answers`, such as a reviewer's or a teacher's, has its `answer` there."""
    if not rows["human_answers"].null_count:
        return rows
    each_row = zip(rows["human_answers"].to_pylist(), rows["answer"].to_pylist(), strict=True)
    return with_columns(rows, human_answers=[given or [answer] for given, answer in each_row])


def accuracies(answers: Sequence[str], rows: pa.Table, official: bool = False) -> np.ndarray:
    """The score of each row's answer."""
    rows = ready_to_score(rows)
    each_row = zip(answers, rows["human_answers"].to_pylist(), rows["question"].to_pylist(), strict=True)
    return np.array(
        [answer_accuracy(answer, given, official, is_counting(question)) for answer, given, question in each_row]
    )


def rare_mask(rows: pa.Table, training: pa.Table) -> np.ndarray:
    """For each row, whether its answer is in the tail of its question type's training answers (after GQA-OOD)."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for group in training.group_by(RARE_COLUMNS).aggregate([("answer", "count")]).to_pylist():
        if group["answer"] is not None:
            counts[group["question_type"]][normalize(group["answer"])] += group["answer_count"]
    limits = {kind: _RARE_FACTOR * statistics.fmean(answers.values()) for kind, answers in counts.items()}
    pairs = zip(rows["question_type"].to_pylist(), rows["answer"].to_pylist(), strict=True)
    # Every answer of a type that training never had is rare.
    return np.array([counts[kind][normalize(answer or "")] < limits.get(kind, 1) for kind, answer in pairs], bool)


def score_rows(
    answers: Sequence[str], split: str, rows: pa.Table, official: bool = False, rare: np.ndarray | None = None
) -> dict[str, Any]:
    """Accuracy in percent: overall, for each answer type, and on the `rare` rows. None where no row has answers."""
    known = rows["answer"].is_valid().to_numpy()
    scores = accuracies(list(compress(answers, known)), rows.filter(known), official)
    kinds = rows["answer_type"].filter(known).to_numpy()
    by_type: dict[str, Any] = {kind: percent(scores[kinds == kind]) for kind in ANSWER_TYPES}
    by_type["rare"] = None if rare is None else percent(scores[rare[known]])
    if "program" in rows.column_names and len(scores) and not rows["program"].null_count:
        by_type |= _by_program(scores, rows.filter(known))
    return {"overall": percent(scores), **by_type, "split": split, "rows": len(rows)}


def _by_program(scores: np.ndarray, rows: pa.Table) -> dict[str, dict[str, float | None]]:
    lengths = list_lengths(rows["program"])
    kinds = rows["question_type"].to_numpy()
    functions = flat(rows["program"]).flatten().field("function")
    links = (
        np.add.reduceat(np.asarray(pc.match_substring_regex(functions, "^(relate|same_)")), offsets(lengths)[:-1]) > 0
    )
    by_type = {kind: percent(scores[kinds == kind]) for kind in sorted(set(kinds))}
    bands = (lengths - 1) // 5
    return {
        "by_question_type": by_type
        | {"without relations": percent(scores[~links]), "with relations": percent(scores[links])},
        "by_length": {f"{5 * band + 1}-{5 * band + 5}": percent(scores[bands == band]) for band in np.unique(bands)},
    }


def harmonic_mean(in_domain: float, out_of_distribution: float) -> float:
    return round(float(statistics.harmonic_mean([in_domain, out_of_distribution])), 2)
