"""Choosing among all the rows of a run, so that answers come out even."""

from collections import Counter
from collections.abc import Iterable, Mapping
from enum import Enum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.arrays import Numbering, factorize, occurrences, rank_within
from kddaug_hf.digests import digest, hashes
from kddaug_hf.text.answers import normalize
from kddaug_hf.text.questions import question_key
from kddaug_hf.transforms.base import Rows, Transform, as_table
from kddaug_hf.transforms.pair_ids import mix, pair_hashes

_LOPSIDED = 3
_OVERFLOW = 2.5  # A method may take this many times its share, where others cannot fill theirs.
_ZEROS = 0.12


class Fate(Enum):
    KEPT = "kept"
    IMAGE_FULL = "its image has enough rows"
    QUESTION_FULL = "its question has enough rows"
    TYPE_FULL = "its answer type would be more than half of the rows"
    ANSWER_FULL = "its question and answer have enough rows"
    METHOD_FULL = "its method has enough rows"
    LOPSIDED = "its question nearly always has this one of yes and no"


_CODES = {fate: code for code, fate in enumerate(Fate)}


def method_shares(methods: Iterable[str]) -> dict[str, float]:
    """Each method's share of the new rows: as the root of its count among the original ones, which helps rare ones."""
    roots = {method: count**0.5 for method, count in Counter(methods).items()}
    roots["absent"] = _ZEROS * roots.get("number", 0) or 1  # Counts of 0. An absent object's "no" counts as `exist`.
    return {method: root / sum(roots.values()) for method, root in roots.items()}


def _cells(rows: pa.Table) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Hashes of each row's question, of it with its answer, and of it with the opposite answer if there is one."""
    (question, questions), (answer, answers) = factorize(rows["question"]), factorize(rows["answer"])
    asked, forms = hashes(map(question_key, questions))[question], list(map(normalize, answers))
    opposites = [{"yes": "no", "no": "yes"}.get(form, form) for form in forms]
    return asked, mix(asked + hashes(forms, 1)[answer]), mix(asked + hashes(opposites, 1)[answer])


class Balance(Transform):
    """Keeps `budget` of the `labelled` rows, so that each question's answers come out as even as they can.

    It is fitted on all of them, a table at a time. Rows are taken in rounds, one for each question and answer,
    in which the `original` rows count as already taken. Methods fill up in proportion to their `shares`.
    """

    columns = ("image_id", "question", "answer", "answer_type", "method")

    def __init__(
        self,
        labelled: Iterable[pa.Table],
        original: Rows,
        budget: int,
        shares: Mapping[str, float],
        per_image: int,
        per_question: int,
        seed: int = 0,
    ) -> None:
        original, images, methods, types, parts = as_table(original), Numbering(), Numbering(), Numbering(), []
        for rows in labelled:
            says_no = pc.and_(pc.equal(rows["method"], "absent"), pc.equal(rows["answer_type"], "yes/no"))
            method = pc.if_else(says_no, "exist", rows["method"])
            numbers = images(rows["image_id"]), methods(method), types(rows["answer_type"])
            parts.append((pair_hashes(rows, seed), *_cells(rows), *numbers))
        pair, *columns = map(np.concatenate, zip(*parts, strict=True))
        shuffled = np.argsort(pair)
        self._pairs, self._seed = pair[shuffled], seed
        question, cell, opposite, image, method, kind = (column[shuffled] for column in columns)

        given = np.sort(_cells(original)[1])
        rounds = rank_within(cell) + occurrences(cell, given)
        self._fates, turns = np.zeros(len(pair), np.int8), np.empty(len(pair))
        order = np.argsort(rounds, kind="stable")
        weights = np.array([shares.get(name, min(shares.values())) for name in methods.values])
        even = (cell == opposite) | (
            rounds < _LOPSIDED * (1 + occurrences(opposite, np.sort(np.concatenate([cell, given]))))
        )
        order = self._keep(order, even[order], Fate.LOPSIDED)
        turns[order] = rank_within(method[order]) / weights[method[order]]
        order = order[np.argsort(turns[order], kind="stable")]
        order = self._keep(order, turns[order] < _OVERFLOW * budget, Fate.METHOD_FULL)
        order = self._keep(order, rank_within(image[order]) < per_image, Fate.IMAGE_FULL)
        order = self._keep(order, rank_within(question[order]) < per_question, Fate.QUESTION_FULL)
        # A source that is mostly of one answer type may stay so.
        counts = Counter(original["answer_type"].to_pylist())
        limits = np.array([max(0.5, counts[name] / len(original)) if name != "other" else 1 for name in types.values])
        supply = np.bincount(kind[order], minlength=len(limits))
        totals = np.arange(min(budget, len(order)) + 1)
        total = totals[np.minimum(supply, np.floor(totals[:, None] * limits)).sum(1) >= totals].max()
        if total:  # Otherwise one type is all there is.
            order = self._keep(order, rank_within(kind[order]) < np.floor(total * limits)[kind[order]], Fate.TYPE_FULL)
        self._keep(order, np.arange(len(order)) < (total or budget), Fate.ANSWER_FULL)
        super().__init__(digest(self._pairs[self._fates == _CODES[Fate.KEPT]].tobytes().hex(), seed))

    def _keep(self, order: np.ndarray, kept: np.ndarray, otherwise: Fate) -> np.ndarray:
        self._fates[order[~kept]] = _CODES[otherwise]
        return order[kept]

    def apply(self, rows: pa.Table) -> pa.Table:
        fates = self._fates[np.searchsorted(self._pairs, pair_hashes(rows, self._seed))]
        for fate, code in _CODES.items():
            if fate is not Fate.KEPT:
                self.tally.drop(fate.value, rows, fates == code)
        return rows.filter(fates == _CODES[Fate.KEPT])
