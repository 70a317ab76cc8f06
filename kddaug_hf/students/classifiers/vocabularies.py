"""The words and answers that a new classifier knows."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from kddaug_hf.corpus.schema import ORIGINAL
from kddaug_hf.corpus.vocabularies import frequent_answers
from kddaug_hf.settings.training import FitSettings, TrainSettings
from kddaug_hf.text.answers import normalize
from kddaug_hf.text.questions import words

SPECIAL_WORDS = ("[pad]", "[unknown]", "[mask]")
PAD, UNKNOWN, MASK = range(len(SPECIAL_WORDS))
MAX_WORDS = 14
_LONGEST_LIMIT = 64


class QuestionReader:
    """Gives a network `texts` and `tokenize`, by the `words` and `max_words` of its `config`."""

    config: Any

    @cached_property
    def _word_ids(self) -> dict[str, int]:
        return {word: i for i, word in enumerate(self.config.words)}

    def texts(self, rows: pa.Table) -> pa.ChunkedArray:
        """What `tokenize` takes for each row."""
        return rows["question"]

    def tokenize(self, questions: Sequence[str]) -> Tensor:
        """The `input_ids` of `questions`, cut or padded on the right: (questions, max_words)."""
        ids, longest = self._word_ids, self.config.max_words
        table = np.full((len(questions), longest), PAD, np.int64)
        for row, question in zip(table, questions, strict=True):
            known = [ids.get(word, UNKNOWN) for word in words(question)[:longest]] or [UNKNOWN]
            row[: len(known)] = known
        return torch.from_numpy(table)


def word_limit(rows: pa.Table) -> int:
    """How many words a network reads: the paper's, unless that would cut more than one question in twenty."""
    lengths = [len(words(question)) for question in rows["question"].unique().to_pylist()]
    if np.quantile(lengths, 0.95) <= MAX_WORDS:
        return MAX_WORDS
    return min(int(np.quantile(lengths, 0.99)), _LONGEST_LIMIT)


def new_classes(classes: list[str], counts: dict[str, int], settings: FitSettings) -> list[str]:
    """The frequent answers that are not among `classes` yet."""
    known = set(map(normalize, classes))
    return [answer for answer in frequent_answers(counts, settings.min_answer_count) if normalize(answer) not in known]


def all_configs(settings: TrainSettings) -> list[str]:
    """The configs of both phases. A network that cannot grow knows their words and answers from the start."""
    return [ORIGINAL, settings.augmented] if settings.augmented and not settings.control else [ORIGINAL]
