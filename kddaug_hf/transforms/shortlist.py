"""Choosing a few of an image's many reasonable pairs, before any is built."""

import math
from collections import Counter
from collections.abc import Collection, Mapping

import numpy as np
import pyarrow as pa
from scipy import sparse

from kddaug_hf.arrays import factorize, incidence, rank_within
from kddaug_hf.digests import digest, hashes
from kddaug_hf.text.forms import asked_color
from kddaug_hf.transforms.base import Rows, as_table
from kddaug_hf.transforms.detections import Detections
from kddaug_hf.transforms.pair_ids import mix
from kddaug_hf.transforms.wider_rules import WiderRules

SHARED = 0  # The pool whose questions every image is offered.
POOL_QUESTIONS = 6000
_WORDINGS = 2
_LEAST_LIKENESS, _JITTER = 0.08, 0.1
# How many pairs are drawn for each row that is wanted. A teacher is seldom sure of an open answer.
_RULE_SURPLUS, _YES_NO_SURPLUS, _OPEN_SURPLUS = 1.0, 2.0, 5.0


def scene_vectors(detections: Detections) -> sparse.csr_array:
    """A unit vector for each image, (images, nouns), in which a rare object weighs more."""
    shown = Counter(noun for image in detections.images for noun in detections[image])
    column = {noun: i for i, noun in enumerate(shown)}
    weights = np.log((len(detections.images) + 1) / np.array(list(shown.values()), np.float32))
    vectors = incidence([[column[n] for n in detections[image]] for image in detections.images], len(column)) * weights
    return sparse.csr_array(vectors / np.sqrt(vectors.power(2).sum(1)).clip(1e-9)[:, None], dtype=np.float32)


class Shortlist:
    """For each image, `budget` pairs of each method that a rule answers, and for the teachers their `shares` of it.

    A rule's pairs are spread over the image's objects. A teacher's pairs are those whose question was first asked
    of the most similar scene, since a question takes more for granted than its nouns. Rules answer
    the `rule_methods`.

    So that an image costs the same in a corpus of any size, the questions that go by their scene are dealt into
    `pools` of at most about `POOL_QUESTIONS`. An image is offered those of one pool, and the plain questions.
    """

    def __init__(
        self,
        questions: Rows,
        rows: Rows,
        rules: WiderRules,
        rule_methods: Collection[str],
        budget: float,
        shares: Mapping[str, float],
        seed: int = 0,
    ) -> None:
        records, rows, self._seed = as_table(questions).to_pylist(), as_table(rows), seed
        self._position = {image: i for i, image in enumerate(rules.detections.images)}
        self._scenes = scene_vectors(rules.detections)
        image_of = dict(zip(rows["question_id"].to_pylist(), rows["image_id"].to_pylist(), strict=True))
        sources = np.array([self._position[image_of[r["source_question_id"]]] for r in records], np.int64)
        self._hashes = hashes((record["question"] for record in records), seed)

        applies = [rules.applies(r["question"], r["method"], r["nouns"]) for r in records]
        self._by_rule = np.array(
            [a and r["method"] in rule_methods for a, r in zip(applies, records, strict=True)], bool
        )
        self._plain = self._by_rule | np.array(
            [rules.form(r["question"], r["nouns"]) is not None for r in records], bool
        )
        self._pool_count = max(1, math.ceil((~self._plain).sum() / POOL_QUESTIONS))
        self.pools = np.where(self._plain, SHARED, self._deal(self._hashes))
        # For each pool, the scenes that its questions were first asked of; and for each question, its own among them.
        self._source_scenes: dict[int, sparse.csr_array] = {}
        self._source = np.zeros(len(records), np.int64)
        for pool in range(1, self._pool_count + 1):
            scenes, self._source[self.pools == pool] = np.unique(sources[self.pools == pool], return_inverse=True)
            self._source_scenes[pool] = self._scenes[scenes]

        subjects = [
            f"{r['method']} {r['nouns']} {asked_color(r['question']) if r['method'] == 'attribute' else ''}"
            for r in records
        ]
        self._subject = factorize(pa.array(subjects, pa.string()))[0]
        method, methods = factorize(pa.array([record["method"] for record in records], pa.string()))
        self._group = 2 * method + self._by_rule
        asked = [
            (_YES_NO_SURPLUS if name in ("yes/no", "exist", "attribute") else _OPEN_SURPLUS) * shares.get(name, 0)
            for name in methods
        ]
        self._quota = np.ceil(budget * np.array([[share, _RULE_SURPLUS] for share in asked]).ravel())
        self.identity = digest(
            records, rules.identity, self._by_rule.tolist(), self._quota.tolist(), seed, self._pool_count
        )

    def _deal(self, values: np.ndarray) -> np.ndarray:
        return 1 + (values % np.uint64(self._pool_count)).astype(np.int64)

    def pools_of(self, images: list[str]) -> np.ndarray:
        """The pool that each image is offered, beside the `SHARED` one."""
        return self._deal(hashes(images, self._seed + 2))

    def _likeness(self, images: list[str], owners: np.ndarray, questions: np.ndarray) -> np.ndarray:
        """The cosine of each pair's scene with its question's own. It is 0 for a plain question."""
        scenes = self._scenes[np.array([self._position[image] for image in images], np.int64)]
        image_pools = self.pools_of(images)
        columns = rank_within(image_pools)
        pair_pools = self.pools[questions]
        likeness = np.zeros(len(questions), np.float32)
        for pool, source_scenes in self._source_scenes.items():
            cosines = source_scenes @ scenes[np.flatnonzero(image_pools == pool)].T.toarray()
            pairs = np.flatnonzero(pair_pools == pool)
            likeness[pairs] = cosines[self._source[questions[pairs]], columns[owners[pairs]]]
        return likeness

    def __call__(self, images: list[str], owners: np.ndarray, questions: np.ndarray) -> np.ndarray:
        """The positions of the pairs to keep, among those of `images[owners]` with `questions`."""
        noise = mix(hashes(images, self._seed)[owners] + self._hashes[questions]) / 2.0**64
        likeness = self._likeness(images, owners, questions)
        plain = self._plain[questions]
        merit = np.where(plain, noise, likeness + _JITTER * noise)
        order = np.flatnonzero((plain | (likeness >= _LEAST_LIKENESS)) & (self._quota[self._group[questions]] > 0))
        order = order[np.argsort(-merit[order])]  # No two are equal, so the faster, unstable sort will do.

        repeats = rank_within(owners[order] * len(self._subject) + self._subject[questions[order]]) * plain[order]
        few = repeats < np.where(self._by_rule[questions[order]], _WORDINGS, 1)
        order = order[few][np.argsort(repeats[few], kind="stable")]
        groups = self._group[questions[order]]
        return np.sort(order[rank_within(owners[order] * len(self._quota) + groups) < self._quota[groups]])
