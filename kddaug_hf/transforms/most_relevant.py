"""The CLIP filter for pairs that are built already, such as paraphrases. `Compose` filters its own."""

import numpy as np
import pyarrow as pa
import xxhash

from kddaug_hf.arrays import factorize, flat, list_lengths, occurrences
from kddaug_hf.corpus.schema import with_columns
from kddaug_hf.digests import digest
from kddaug_hf.transforms.base import Transform
from kddaug_hf.transforms.pair_ids import pair_hashes
from kddaug_hf.transforms.relevance import Relevance, noun_prompt

_PAIRS_AT_ONCE = 4096


class MostRelevant(Transform):
    """Keeps the `share` of the `pairs` that it is fitted on whose nouns best fit their picture. No nouns score 0."""

    def __init__(self, pairs: pa.Table, relevance: Relevance, share: float) -> None:
        self._relevance = relevance
        parts = (pairs.slice(start, _PAIRS_AT_ONCE) for start in range(0, len(pairs), _PAIRS_AT_ONCE))
        best = np.argsort(-np.concatenate([np.empty(0), *map(self._scores, parts)]), kind="stable")
        self._kept = np.sort(pair_hashes(pairs)[best[: round(share * len(pairs))]])
        super().__init__(digest(relevance.identity, xxhash.xxh3_128_hexdigest(self._kept.data)))

    def _scores(self, pairs: pa.Table) -> np.ndarray:
        counts = list_lengths(pairs["nouns"])
        pair_of_noun = np.repeat(np.arange(len(pairs)), counts)
        image_codes, images = factorize(pairs["image_id"])
        noun_codes, nouns = factorize(flat(pairs["nouns"]).flatten())
        cosines = self._relevance.cosines(images, image_codes[pair_of_noun], list(map(noun_prompt, nouns)), noun_codes)
        return np.bincount(pair_of_noun, cosines, len(pairs)) / counts.clip(1)

    def apply(self, rows: pa.Table) -> pa.Table:
        kept = occurrences(pair_hashes(rows), self._kept) > 0
        self.tally.drop("below the CLIP filter's cut", rows, ~kept)
        return with_columns(rows.filter(kept), relevance=self._scores(rows.filter(kept)).astype(np.float32))
