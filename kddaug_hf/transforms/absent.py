"""Asking whether, and how many, of objects that an image lacks."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa

from kddaug_hf.arrays import incidence
from kddaug_hf.corpus.schema import with_columns
from kddaug_hf.digests import hashes
from kddaug_hf.transforms.base import Rows, as_table
from kddaug_hf.transforms.compose import Compose
from kddaug_hf.transforms.pair_ids import mix
from kddaug_hf.transforms.shortlist import Shortlist
from kddaug_hf.transforms.wider_rules import WiderRules

_NO = "!"


def absent_questions(questions: Rows, rules: WiderRules) -> pa.Table:
    """Those among `questions` that can be asked of an image that lacks their last noun."""
    table = as_table(questions)
    asked = table.select(["question", "method", "nouns"]).to_pylist()
    return table.filter(pa.array([rules.can_be_absent(**row) for row in asked], pa.bool_()))


class Absent(Compose):
    """Pairs each image with the `absent_questions` about `count` nouns that it surely lacks.

    A noun is drawn as often as it occurs with the image's own objects, so that the scene does not give "no" away.
    """

    unfit = "the noun was not drawn among the image's absent ones"

    def __init__(
        self,
        questions: Rows,
        rows: Rows,
        rules: WiderRules,
        shortlist: Shortlist | None = None,
        count: int = 3,
        seed: int = 0,
    ) -> None:
        super().__init__(questions, rows, rules, swap_colors=False, shortlist=shortlist)
        detections, self._count, self._seed = rules.detections, count, seed
        self._nouns = [name.removeprefix(_NO) for name in self._needed if name.startswith(_NO)]
        self.identity += f"-{count}-{seed}"
        self._context = {
            noun: i
            for i, noun in enumerate(sorted({*self._nouns, *(n for i in detections.images for n in detections[i])}))
        }
        shown = incidence(
            [[self._context[n] for n in detections[image]] for image in detections.images], len(self._context)
        )
        asked = shown[:, np.array([self._context[noun] for noun in self._nouns], np.int64)]
        self._together = ((shown.T @ asked).toarray() / shown.sum(0).clip(1)[:, None]).astype(np.float32)
        self._overall = (asked.sum(0) + 0.1) / len(detections.images)
        self._hashes = hashes(self._nouns, seed)

    def _needs(self, nouns: list[str]) -> list[str]:
        return [*nouns[:-1], _NO + nouns[-1]]

    def _shown(self, image: str) -> Collection[str]:
        detections, present = self._rules.detections, self._rules.shown(image)
        weights = self._overall + self._together[[self._context[noun] for noun in detections[image]]].sum(0)
        draws = -np.log((mix(self._hashes + hashes([image], self._seed + 1)) + 1.0) / 2.0**64) / weights
        drawn: list[str] = []
        for noun in (self._nouns[i] for i in np.argsort(draws)):
            if len(drawn) == self._count:
                break
            if noun not in present and detections.lacks(image, noun):
                drawn.append(_NO + noun)
        return [*present, *drawn]

    def apply(self, rows: pa.Table) -> pa.Table:
        pairs = super().apply(rows)
        return with_columns(pairs, method=["absent"] * len(pairs))
