"""Scoring answers on a corpus's split, without the rows that a student could have learnt."""

from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa

from kddaug_hf.accuracy import RARE_COLUMNS, accuracies, rare_mask, score_rows
from kddaug_hf.corpus.label_sources import truth_mask
from kddaug_hf.corpus.manifest import current_configs
from kddaug_hf.corpus.schema import ORIGINAL
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.training.seen_rows import RowHashes


class ScoredSplit:
    """Answers are given for all its `rows`, and scored on those that are `kept`.

    Where held-out questions are about training pictures, an augmented config may have made the same pair. Such rows
    are left out for every model alike, as are model-labelled rows from an imported export, and so are any that one
    model has `seen`. The `official` score keeps them all.
    """

    def __init__(self, corpus: Corpus, split: str, official: bool = False, seen: np.ndarray | None = None) -> None:
        self.corpus = corpus
        self.split = split
        self.official = official
        self.rows = corpus.table(ORIGINAL, split)
        left_out = np.zeros(len(self.rows), bool)
        if split != "train" and not official:
            left_out = RowHashes(corpus).is_new_row(self.rows, current_configs(corpus.configs))
            left_out |= ~truth_mask(self.rows)
            if seen is not None:
                left_out |= seen
        self._is_kept = ~left_out
        self.left_out = int(left_out.sum())
        self.kept: pa.Table = self.rows.filter(self._is_kept)
        self._rare = None
        if corpus.has_training_rows:
            self._rare = rare_mask(self.kept, corpus.table(columns=RARE_COLUMNS))

    def scores(self, answers: list[str]) -> dict[str, Any]:
        """Accuracy in percent, with the number of `rows` scored and of those `left_out`."""
        scores = score_rows(list(compress(answers, self._is_kept)), self.split, self.kept, self.official, self._rare)
        return scores | {"left_out": self.left_out}

    def row_scores(self, answers: list[str]) -> np.ndarray:
        """The score of each kept row, from 0 to 1."""
        return accuracies(list(compress(answers, self._is_kept)), self.kept, self.official)


def answered_splits(corpus: Corpus) -> list[str]:
    """The held-out splits whose rows all have answers."""
    held_out = (split for split in corpus.splits() if split != "train")
    return [split for split in held_out if not corpus.table(ORIGINAL, split, ["answer"])["answer"].null_count]


def images_without(config: str, corpus: Corpus, split: str) -> list[str]:
    """The images of `split` that have no row in `config`."""
    return sorted(set(corpus.image_ids(ORIGINAL, split)).difference(corpus.image_ids(config)))
