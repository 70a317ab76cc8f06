"""From people's answers to soft labels."""

import pyarrow as pa

from kddaug_hf.corpus.schema import MAX_LABELS, with_columns
from kddaug_hf.text.answers import answer_type, normalize, official_form, soft_labels
from kddaug_hf.text.questions import is_counting

_CHUNK = 20_000


def with_soft_labels(rows: pa.Table) -> pa.Table:
    """Fill `labels` and `scores` from `human_answers`, and make `answer` one of them. Rows without answers stay."""
    if not len(rows):
        return rows
    return pa.concat_tables(_label(rows.slice(start, _CHUNK)) for start in range(0, len(rows), _CHUNK))


def repair_answers(rows: pa.Table) -> pa.Table:
    """Give rows of format version 1 their people's answers back. Rows that no person answered stay as they are.

    That version merged answers much as the official scorer does, so `answer` may be `HER2+` where people said `HER2-`.
    """
    answers = rows["answer"].to_pylist()
    kinds = rows["answer_type"].to_pylist()
    questions = rows["question"].to_pylist()
    for row, given in enumerate(rows["human_answers"].to_pylist()):
        stored = answers[row]
        if stored is None or not given:
            continue
        if any(answer != stored for answer in given):
            merged = [answer for answer in given if official_form(answer) == official_form(stored)]
            answers[row], _ = soft_labels(merged or given, best="", counting=is_counting(questions[row]))
        if kinds[row] == "number" and normalize(answers[row]) == "none":
            kinds[row] = answer_type(answers[row], questions[row])
    return with_soft_labels(with_columns(rows, answer=answers, answer_type=kinds))


def _label(rows: pa.Table) -> pa.Table:
    columns = rows.select(["question", "human_answers", "answer", "answer_type", "labels", "scores"]).to_pydict()
    for row, (question, given) in enumerate(zip(columns.pop("question"), columns.pop("human_answers"), strict=True)):
        best = columns["answer"][row]
        if best is None or not given:
            continue
        answer, scores = soft_labels(given, best, is_counting(question))
        if answer != best and answer_type(answer, question) != answer_type(best, question):
            columns["answer_type"][row] = answer_type(answer, question)
        columns["answer"][row] = answer
        columns["labels"][row] = list(scores)[:MAX_LABELS]
        columns["scores"][row] = list(scores.values())[:MAX_LABELS]
    return with_columns(rows, **columns)
