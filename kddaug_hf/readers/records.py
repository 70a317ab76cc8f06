"""A source record's question and answers as the fields of a row, whichever layout it came from."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from kddaug_hf.arrays import count_values, table_of
from kddaug_hf.corpus.schema import ROW_SCHEMA, row_table
from kddaug_hf.errors import KddaugError, some
from kddaug_hf.limits import LONGEST_PROMPT, LONGEST_TEXT
from kddaug_hf.readers.cells import as_text
from kddaug_hf.text.answers import ANSWER_TYPES, answer_type, normalize
from kddaug_hf.text.questions import question_key

_OTHER_SPACE = re.compile(r"[^\S ]")


def question_fields(place: str, question: str, nouns: Any = None) -> dict[str, Any]:
    question = _OTHER_SPACE.sub(" ", question).strip()  # The tagger knows only plain spaces.
    if len(question) > LONGEST_TEXT:
        raise KddaugError(f"{place}: the question has more than {LONGEST_TEXT:,} characters.")
    if not question_key(question):
        raise KddaugError(f"{place}: the question has no words.")
    if nouns is not None and not (isinstance(nouns, list) and all(isinstance(noun, str) for noun in nouns)):
        raise KddaugError(f"{place}: `nouns` must be a list of words.")
    return {"question": question, "nouns": nouns and [as_text(place, "nouns", noun).strip() for noun in nouns]}


def setting_fields(place: str, context: str | None, choices: list[str] | None) -> dict[str, Any]:
    """What comes with a question: its `context` and its `choices`."""
    if len(context or "") + sum(map(len, choices or ())) > LONGEST_PROMPT:
        raise KddaugError(f"{place}: the context and the choices have more than {LONGEST_PROMPT:,} characters.")
    return {"context": context or None, "choices": choices or None}


def answer_fields(
    place: str, people: list[Any], best: Any = None, kind: Any = None, question: str = ""
) -> dict[str, Any]:
    """`people`'s answers are plain, or records with an `answer`. Without `best`, the commonest is the best."""
    answers = [as_text(place, "answer", one.get("answer") if isinstance(one, dict) else one) for one in people]
    if best is not None or not answers:
        best = as_text(place, "answer", best)
    else:
        votes = Counter(map(normalize, answers))
        best = max(answers, key=lambda answer: votes[normalize(answer)])
    if max(map(len, [best, *answers])) > LONGEST_TEXT:
        raise KddaugError(f"{place}: an answer has more than {LONGEST_TEXT:,} characters.")
    kind = str(kind).strip().lower()
    return {
        "answer_type": kind if kind in ANSWER_TYPES else answer_type(best, question),
        "answer": best,
        "human_answers": answers or [best],
        "method": "human",
        "label_source": "human",
    }


def collect(rows: Iterator[dict[str, Any]]) -> pa.Table:
    """Rows as a table, without holding them all as Python objects."""
    return row_table(table_of(rows, ROW_SCHEMA, at_once=20_000))


def require_distinct_ids(rows: pa.Table, source: object) -> pa.Table:
    if len(rows["question_id"].unique()) < len(rows):
        repeated = [question for question, count in count_values(rows["question_id"]).items() if count > 1]
        raise KddaugError(f"{source} has more than one record for question {some(repeated)}.")
    return rows
