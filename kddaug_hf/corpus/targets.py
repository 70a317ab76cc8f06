"""Soft labels as matrices over an answer vocabulary."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from scipy import sparse

from kddaug_hf.arrays import factorize, flat, list_lengths
from kddaug_hf.text.answers import distinct_answers, normalize


def labels_of(rows: pa.Table) -> list[str]:
    """The distinct answers in the rows' soft labels."""
    return distinct_answers(flat(rows["labels"]).flatten().unique().to_pylist())


def soft_targets(rows: pa.Table, answers: Sequence[str]) -> sparse.csr_array:
    """The rows' scores, (rows, answers). Answers match on their normal form; other labels are left out."""
    position = {normalize(answer): i for i, answer in enumerate(answers)}
    codes, labels = factorize(flat(rows["labels"]).flatten())
    columns = np.array([position.get(normalize(label), -1) for label in labels], np.int32)[codes]
    owners = np.repeat(np.arange(len(rows), dtype=np.int32), list_lengths(rows["labels"]))
    scores = flat(rows["scores"]).flatten().to_numpy()
    known = columns >= 0
    return sparse.csr_array((scores[known], (owners[known], columns[known])), shape=(len(rows), len(answers)))


def type_ids(known_types: Sequence[str], column: object) -> np.ndarray:
    """Each row's index in `known_types`, or one past the end for a type that is not there."""
    position = {kind: i for i, kind in enumerate(known_types)}
    codes, kinds = factorize(column)
    return np.array([position.get(kind, len(position)) for kind in kinds], np.int64)[codes]


class Prior:
    """What can be guessed from the question type alone: the mean soft label of its training rows."""

    def __init__(self, rows: pa.Table) -> None:
        self._rows = rows.select(["question_type", "labels", "scores"])
        self.types: list[str] = sorted(rows["question_type"].unique().to_pylist())
        self.answers = labels_of(rows)

    def bias(self, answers: Sequence[str]) -> np.ndarray:
        """(types + 1, answers). The last row, for unseen types, is the mean over all rows."""
        kinds = type_ids(self.types, self._rows["question_type"])
        count = len(self._rows)
        members = sparse.csr_array((np.ones(count), (kinds, np.arange(count))), shape=(len(self.types), count))
        sums = (members @ soft_targets(self._rows, answers)).toarray()
        return np.vstack([sums / np.bincount(kinds)[:, None], sums.mean(0) * len(sums) / count]).astype(np.float32)

    def guess(self, question_types: object) -> list[str]:
        """The likeliest answer for each of these types."""
        best = self.bias(self.answers).argmax(1)
        return [self.answers[i] for i in best[type_ids(self.types, question_types)]]
