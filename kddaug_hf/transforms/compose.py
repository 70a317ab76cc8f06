"""Pairing images with other images' questions (KDDAug, section 3.2)."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
from scipy import sparse

from kddaug_hf.arrays import offsets
from kddaug_hf.corpus.schema import row_table, with_columns
from kddaug_hf.digests import digest
from kddaug_hf.text.questions import question_key
from kddaug_hf.transforms.base import Rows, Transform, as_table
from kddaug_hf.transforms.color_swap import ColorSwap, template_of
from kddaug_hf.transforms.pair_ids import pair_ids
from kddaug_hf.transforms.rules import Rules


def incidence(members: Sequence[Collection[int]], width: int) -> sparse.csr_array:
    """A matrix of ones, with a row for each collection of column indices."""
    columns = np.array([column for row in members for column in row], np.int32)
    starts = offsets(np.array([len(row) for row in members]))
    return sparse.csr_array((np.ones(len(columns), np.int32), columns, starts), shape=(len(members), width))


class Compose(Transform):
    """Maps rows with an `image_id`, one for each image, to the images' new reasonable pairs.

    A pair is reasonable when every noun of the question is among the image's objects. `questions` are distinct
    and have nouns; `rows` are the training rows with theirs. Images that `rules` were not fitted on give nothing.
    """

    def __init__(
        self, questions: Rows, rows: Rows, rules: Rules, swap_colors: bool = True, allow_sensitive: bool = False
    ) -> None:
        self._questions, self._detections = row_table(as_table(questions)).combine_chunks(), rules.detections
        rows, records = as_table(rows), self._questions.to_pylist()
        self._keys = [question_key(record["question"]) for record in records]
        self._position = {key: i for i, key in enumerate(self._keys)}
        self._asked: dict[str, set[str]] = defaultdict(set)
        for image, question in zip(rows["image_id"].to_pylist(), rows["question"].to_pylist(), strict=True):
            self._asked[image].add(question_key(question))

        # Questions with the same nouns fit the same images, so images are matched with sets of nouns.
        groups = defaultdict(list)
        for i, record in enumerate(records):
            groups[frozenset(record["nouns"])].append(i)
        self._column = {noun: i for i, noun in enumerate(sorted(set().union(*groups)))}
        self._sets = incidence(
            [[self._column[noun] for noun in nouns] for nouns in groups], len(self._column)
        ).T.tocsr()
        self._set_sizes = np.array([len(nouns) for nouns in groups], np.int32)
        self._members = incidence(list(groups.values()), len(records))

        templates = [
            template_of(r["question"], r["question_type"], r["nouns"][0], rules.detections.lexicon)
            if swap_colors and r["method"] == "color" and len(r["nouns"]) == 1
            else None
            for r in records
        ]
        self._swappable = np.array([template is not None for template in templates], bool)
        used = set(rows["nouns"].combine_chunks().flatten().unique().to_pylist())
        self._swap = ColorSwap(templates, used, rules, allow_sensitive)
        asked = {image: sorted(keys) for image, keys in self._asked.items()}
        super().__init__(digest(records, asked, sorted(used), rules.identity, swap_colors, allow_sensitive))

    def apply(self, rows: pa.Table) -> pa.Table:
        images = [image for image in rows["image_id"].unique().to_pylist() if image in self._detections]
        shown = [[self._column[n] for n in self._detections[image] if n in self._column] for image in images]
        matches = incidence(shown, len(self._column)) @ self._sets
        matches.data = (matches.data == self._set_sizes[matches.indices]).astype(np.int32)
        matches.eliminate_zeros()
        reasonable = matches @ self._members
        asked = [[self._position[k] for k in self._asked.get(image, ()) if k in self._position] for image in images]
        new = reasonable > incidence(asked, len(self._keys))
        new.sort_indices()
        self.tally.dropped["a noun is not among the image's objects"] += len(images) * len(self._keys) - reasonable.nnz
        self.tally.dropped["already asked of the image"] += reasonable.nnz - new.nnz

        owners = np.repeat(np.arange(len(images)), np.diff(new.indptr))
        pairs = self._questions.take(new.indices)
        if self._swappable.any() and images:
            swap_owners, swapped = self._swapped(images, reasonable)
            owners = np.concatenate([owners, swap_owners])
            order = np.argsort(owners, kind="stable")
            owners, pairs = owners[order], pa.concat_tables([pairs, swapped]).take(order)
        pairs = with_columns(pairs, image_id=pa.array(images, pa.string()).take(owners))
        return with_columns(pairs, question_id=pair_ids(pairs))

    def _swapped(self, images: list[str], reasonable: sparse.csr_array) -> tuple[np.ndarray, pa.Table]:
        """The colour questions rewritten for other objects, after the position of each one's image."""
        reasonable.sort_indices()
        owners, sources, texts, nouns = [], [], [], []
        for owner, fitting in enumerate(np.split(reasonable.indices, reasonable.indptr[1:-1])):
            taken = self._asked.get(images[owner], set()) | {self._keys[i] for i in fitting.tolist()}
            for source, text, noun in self._swap(images[owner], fitting[self._swappable[fitting]].tolist(), taken):
                owners.append(owner)
                sources.append(source)
                texts.append(text)
                nouns.append([noun])
        swapped = self._questions.take(np.array(sources, np.int64))
        return np.array(owners, np.int64), with_columns(swapped, question=texts, nouns=nouns)
