"""Answers that a teacher gave earlier, as a teacher."""

from collections.abc import Sequence

import pyarrow as pa

from kddaug_hf.teachers.base import Candidate


class RecordedAnswers:
    """Repeats the `answers` to the rows with these `question_ids`, and declines all others."""

    needs = "images"

    def __init__(self, identity: str, question_ids: Sequence[str], answers: Sequence[list[Candidate]]) -> None:
        self.identity = f"recorded-{identity}"
        self._answers = dict(zip(question_ids, answers, strict=True))

    def answer(self, pairs: pa.Table) -> list[list[Candidate]]:
        return [self._answers.get(question_id, []) for question_id in pairs["question_id"].to_pylist()]
