"""Pairing images with other images' questions (KDDAug, section 3.2)."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from itertools import product
from typing import ClassVar

import numpy as np
import pyarrow as pa
from scipy import sparse

from kddaug_hf.arrays import incidence, rank_within
from kddaug_hf.corpus.schema import row_table, with_columns
from kddaug_hf.digests import digest
from kddaug_hf.text.questions import question_key
from kddaug_hf.transforms.base import Rows, Transform, as_table
from kddaug_hf.transforms.color_swap import ColorSwap
from kddaug_hf.transforms.pair_ids import pair_ids
from kddaug_hf.transforms.relevance import Relevance, noun_prompt, top_cut
from kddaug_hf.transforms.rules import Rules
from kddaug_hf.transforms.shortlist import SHARED, Shortlist

_IMAGES_AT_ONCE = 1000


class Compose(Transform):
    """Maps rows with an `image_id`, one for each image, to the images' new reasonable pairs.

    A pair is reasonable when every noun of the question is among the image's objects. `questions` are distinct
    and have nouns; `rows` are the training rows with theirs. Images that `rules` were not fitted on give nothing.

    With `relevance`, only the share `keep` of all the training images' pairs is built: the most relevant, and
    among equals those of earlier images and questions. A `shortlist` says which questions each image is
    offered at all, and then chooses among its pairs.
    """

    version = 2
    unfit: ClassVar[str] = "a noun is not among the image's objects"

    def __init__(
        self,
        questions: Rows,
        rows: Rows,
        rules: Rules,
        swap_colors: bool = True,
        allow_sensitive: bool = False,
        *,
        relevance: Relevance | None = None,
        keep: float = 1.0,
        shortlist: Shortlist | None = None,
    ) -> None:
        self._questions, self._rules = row_table(as_table(questions)).combine_chunks(), rules
        self._relevance, self._shortlist = relevance, shortlist
        rows, records = as_table(rows), self._questions.to_pylist()
        self._position = {question_key(record["question"]): i for i, record in enumerate(records)}
        self._asked: dict[str, set[str]] = defaultdict(set)
        for image, question in zip(rows["image_id"].to_pylist(), rows["question"].to_pylist(), strict=True):
            self._asked[image].add(question_key(question))

        # Questions with the same nouns fit the same images equally well, so images are matched with sets of nouns.
        # Each pool of questions has its own column for a noun, so that an image never meets the other pools' sets.
        pools = shortlist.pools if shortlist else np.full(len(records), SHARED)
        self._pool_sizes = Counter(pools.tolist())
        groups = defaultdict(list)
        for i, (record, pool) in enumerate(zip(records, pools.tolist(), strict=True)):
            groups[frozenset((noun, pool) for noun in self._needs(record["nouns"]))].append(i)
        self._column = {key: i for i, key in enumerate(sorted(set().union(*groups)))}
        self._needed = list(dict.fromkeys(noun for noun, _ in self._column))
        self._sets = incidence(
            [sorted(self._column[n] for n in nouns) for nouns in groups], len(self._column)
        ).T.tocsr()
        self._set_sizes = np.array([len(nouns) for nouns in groups], np.int32)
        self._members = incidence(list(groups.values()), len(records))

        self._swap = ColorSwap(records, rows, rules, allow_sensitive) if swap_colors else None
        self._lowest, self._ties = np.float32(-np.inf), dict[str, int]()
        if relevance:
            relevance.remember(map(noun_prompt, {*self._needed, *(self._swap.nouns if self._swap else ())}))
            self._fit_cut(keep)
        asked = {image: sorted(keys) for image, keys in self._asked.items()}
        choosers = [relevance and (relevance.identity, keep), shortlist and shortlist.identity]
        super().__init__(digest(records, asked, rules.identity, swap_colors, allow_sensitive, choosers))

    def _needs(self, nouns: list[str]) -> list[str]:
        return nouns

    def _shown(self, image: str) -> Collection[str]:
        return self._rules.shown(image)

    def _offered_pools(self, images: list[str]) -> list[tuple[int, ...]]:
        if not self._shortlist:
            return [(SHARED,)] * len(images)
        return [(SHARED, pool) for pool in self._shortlist.pools_of(images).tolist()]

    def _columns_of(self, image: str, pools: tuple[int, ...]) -> list[int]:
        return sorted(self._column[key] for key in product(self._shown(image), pools) if key in self._column)

    def _matches(self, images: list[str]) -> tuple[sparse.csr_array, np.ndarray]:
        """Ones for the sets of nouns that each image shows, (images, sets), and the relevance of each entry."""
        columns = list(map(self._columns_of, images, self._offered_pools(images), strict=True))
        shown = incidence(columns, len(self._column))
        if self._relevance:
            # One product counts a set's nouns in the real part, and sums their cosines in the imaginary one.
            prompts = [noun_prompt(noun) for noun, _ in self._column]
            shown.data = 1 + 1j * self._relevance.cosines(images, _owners(shown), prompts, shown.indices)
        sums = shown @ self._sets
        sums.data[sums.data.real != self._set_sizes[sums.indices]] = 0
        sums.eliminate_zeros()
        sums.sort_indices()
        ones = sparse.csr_array((np.ones(sums.nnz, np.int32), sums.indices, sums.indptr), shape=sums.shape)
        return ones, (sums.data.imag / sums.data.real).astype(np.float32)

    def _already_asked(self, images: list[str]) -> sparse.csr_array:
        asked = [[self._position[k] for k in self._asked.get(image, ()) if k in self._position] for image in images]
        return incidence(asked, len(self._position))

    def _new_pairs(self, matches: sparse.csr_array, asked: sparse.csr_array) -> np.ndarray:
        """How many new pairs each entry of `matches` stands for."""
        repeated = _values_at(asked @ self._members.T, matches)
        return np.diff(self._members.indptr)[matches.indices] - repeated

    def _swapped(self, images: list[str], matches: sparse.csr_array) -> tuple[np.ndarray, np.ndarray, pa.Table]:
        """The colour questions rewritten for other objects, after each one's image and relevance."""
        owners, sources, texts, nouns = [], [], [], []
        if self._swap and self._swap.sources.any():
            fitting = matches @ sparse.csr_array(self._members * self._swap.sources)
            fitting.eliminate_zeros()
            fitting.sort_indices()
            for owner, image in enumerate(images):
                found = fitting.indices[fitting.indptr[owner] : fitting.indptr[owner + 1]].tolist()
                for source, text, noun in self._swap(image, found, self._asked.get(image, ()), self._position):
                    owners.append(owner)
                    sources.append(source)
                    texts.append(text)
                    nouns.append(noun)
        scores = np.zeros(len(owners))
        if self._relevance and owners:
            prompts, columns = np.unique([noun_prompt(noun) for noun in nouns], return_inverse=True)
            scores = self._relevance.cosines(images, np.array(owners), prompts.tolist(), columns)
        swapped = self._questions.take(np.array(sources, np.int64))
        swapped = with_columns(swapped, question=texts, nouns=[[noun] for noun in nouns])
        return np.array(owners, np.int64), scores.astype(np.float32), swapped

    def _cells(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Relevances, how many new pairs have each, and the position of their image among the training images."""
        for start in range(0, len(self._rules.detections.images), _IMAGES_AT_ONCE):
            images = self._rules.detections.images[start : start + _IMAGES_AT_ONCE]
            matches, scores = self._matches(images)
            yield scores, self._new_pairs(matches, self._already_asked(images)), start + _owners(matches)
            owners, scores, _ = self._swapped(images, matches)
            yield scores, np.ones(len(owners), np.int64), start + owners

    def count(self) -> int:
        """How many new reasonable pairs the training images have, without building any."""
        return sum(int(counts.sum()) for _, counts, _ in self._cells())

    def _fit_cut(self, keep: float) -> None:
        self._lowest, wanted = top_cut(lambda: (cell[:2] for cell in self._cells()), keep)
        images, tied = self._rules.detections.images, np.zeros(len(self._rules.detections.images), np.int64)
        for scores, counts, owners in self._cells():
            np.add.at(tied, owners[scores == self._lowest], counts[scores == self._lowest])
        allowed = np.clip(wanted - (np.cumsum(tied) - tied), 0, tied)
        self._ties = {images[i]: int(allowed[i]) for i in np.flatnonzero(allowed)}

    def apply(self, rows: pa.Table) -> pa.Table:
        images = [image for image in rows["image_id"].unique().to_pylist() if image in self._rules.detections]
        (matches, cell_scores), asked = self._matches(images), self._already_asked(images)
        swap_owners, swap_scores, swapped = self._swapped(images, matches)
        reasonable, new = (
            int(np.diff(self._members.indptr)[matches.indices].sum()),
            int(self._new_pairs(matches, asked).sum()),
        )
        offered = sum(self._pool_sizes[pool] for pools in self._offered_pools(images) for pool in pools)
        self.tally.dropped[self.unfit] += offered - reasonable
        self.tally.dropped["already asked of the image"] += reasonable - new

        # Each relevant cell carries its own number, from 1, to its questions.
        matches.data = np.arange(1, matches.nnz + 1) * (cell_scores >= self._lowest)
        matches.eliminate_zeros()
        pairs = matches @ self._members
        pairs = pairs - pairs * asked
        pairs.sort_indices()
        owners = np.concatenate([_owners(pairs), swap_owners])
        scores = np.concatenate([cell_scores[pairs.data - 1], swap_scores])
        questions = np.concatenate([pairs.indices, len(self._position) + np.arange(len(swapped))])
        kept = np.flatnonzero(self._relevant(images, owners, scores))
        self.tally.dropped["below the CLIP filter's cut"] += new + len(swapped) - len(kept)
        if self._shortlist:
            chosen = self._shortlist(images, owners[kept], questions[kept])
            self.tally.dropped["the image has enough pairs, or is unlike the question's own"] += len(kept) - len(chosen)
            kept = kept[chosen]

        kept = kept[np.argsort(owners[kept], kind="stable")]
        result = pa.concat_tables([self._questions, swapped]).take(questions[kept])
        result = with_columns(result, image_id=pa.array(images, pa.string()).take(owners[kept]))
        relevance = {"relevance": scores[kept]} if self._relevance else {}
        return with_columns(result, question_id=pair_ids(result), **relevance)

    def _relevant(self, images: list[str], owners: np.ndarray, scores: np.ndarray) -> np.ndarray:
        kept, tied = scores > self._lowest, np.flatnonzero(scores == self._lowest)
        allowed = np.array([self._ties.get(image, 0) for image in images], np.int64)
        kept[tied] = rank_within(owners[tied]) < allowed[owners[tied]]
        return kept


def _owners(matrix: sparse.csr_array) -> np.ndarray:
    """The row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def _values_at(values: sparse.csr_array, ones: sparse.csr_array) -> np.ndarray:
    """What `values` holds at each stored entry of `ones`, whose indices are sorted."""
    both = ones + values * ones
    both.sort_indices()
    return both.data - 1
