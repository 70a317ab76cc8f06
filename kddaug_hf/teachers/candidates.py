"""A teacher's few answers as logits, so that it can be mixed with classifiers."""

import math
from collections.abc import Iterable

import pyarrow as pa
import torch
from torch import Tensor

from kddaug_hf.teachers.base import Teacher
from kddaug_hf.text.answers import normalize
from kddaug_hf.text.questions import is_counting

_UNKNOWN_PROBABILITY = 0.5


class CandidateLogits:
    """Gives `teacher` the interface of a classifier. An answer that it does not name has a logit of minus infinity."""

    has_bias_branch = False

    def __init__(self, teacher: Teacher) -> None:
        self._teacher = teacher
        self.identity = teacher.identity
        self.answers: list[str] = []

    def remember(self, questions: Iterable[str]) -> None:
        """Nothing depends on the question alone."""

    def opinion(self, pairs: pa.Table) -> tuple[list[str], Tensor]:
        columns: dict[str, int] = {}
        answers: list[str] = []
        cells: dict[tuple[int, int], float] = {}
        asked = zip(pairs["question"].to_pylist(), self._teacher.answer(pairs), strict=True)
        for row, (question, candidates) in enumerate(asked):
            for answer, probability in candidates:
                form = normalize(answer, is_counting(question))
                if form not in columns:
                    columns[form] = len(answers)
                    answers.append(answer if normalize(answer) == form else form)
                if math.isnan(probability):
                    probability = _UNKNOWN_PROBABILITY
                cells.setdefault((row, columns[form]), probability)
        logits = torch.full((1, len(pairs), len(answers)), -torch.inf)
        places = torch.tensor(list(cells), dtype=torch.long).reshape(-1, 2)
        logits[0, places[:, 0], places[:, 1]] = torch.logit(torch.tensor(list(cells.values())).float(), 1e-7)
        return answers, logits
