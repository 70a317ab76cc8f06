"""The CLIP rank of initial answers (KDDAug, section 3.3)."""

from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow as pa
import xxhash

from kddaug_hf.arrays import factorize, list_lengths, occurrences
from kddaug_hf.corpus.schema import with_columns
from kddaug_hf.digests import digest
from kddaug_hf.text.inflection import singular
from kddaug_hf.text.questions import prefix_length, words
from kddaug_hf.transforms.base import Transform
from kddaug_hf.transforms.pair_ids import pair_hashes
from kddaug_hf.transforms.relevance import Relevance
from kddaug_hf.transforms.rules import Rules

_MOST_STATEMENTS = 200_000
_RANKED = (*Rules.methods, "paraphrase")


def statement(question: str, kind: str, method: str, noun: str, answer: str) -> str:
    """The question as a claim: "2 umbrellas are there", "red car", "dog is on the sofa"."""
    text = words(question)
    rest = text[prefix_length(text, kind) :]
    if method not in ("color", "number"):
        return " ".join([answer, *rest])
    place = next((i for i, word in enumerate(rest) if singular(word) == noun.split()[0]), None)
    return " ".join([answer, noun, *rest] if place is None else [*rest[:place], answer, *rest[place:]])


class RankInitialAnswers(Transform):
    """Leaves their initial answer to the `share` of the pairs whose statement fits the image best.

    It is fitted on all the `pairs`, a table at a time. The others keep none, so teachers label them alone.
    """

    def __init__(self, pairs: Iterable[pa.Table], relevance: Relevance, share: float) -> None:
        scores, ids = [np.empty(0)], [np.empty(0, np.uint64)]
        for table in pairs:
            relevance.forget(_MOST_STATEMENTS)
            rows = table.filter(np.isin(table["method"].to_numpy(), _RANKED) & (list_lengths(table["labels"]) > 0))
            if len(rows):
                scores.append(_fit(rows, relevance))
                ids.append(pair_hashes(rows))
        ranked = np.concatenate(ids)[np.argsort(-np.concatenate(scores), kind="stable")]
        self._low = np.sort(ranked[round(share * len(ranked)) :])
        super().__init__(digest(xxhash.xxh3_128_hexdigest(self._low.data)))

    def apply(self, rows: pa.Table) -> pa.Table:
        kept = pa.array(np.arange(len(rows)), mask=occurrences(pair_hashes(rows), self._low) > 0)
        return with_columns(rows, **{name: rows[name].take(kept) for name in ("answer", "labels", "scores")})


def _fit(rows: pa.Table, relevance: Relevance) -> np.ndarray:
    def claim(row: Mapping[str, str]) -> str:
        return statement(row["question"], row["question_type"], row["method"], "".join(row["nouns"][:1]), row["answer"])

    (owners, images), (columns, texts) = factorize(rows["image_id"]), factorize(map(claim, rows.to_pylist()))
    return relevance.cosines(images, owners, texts, columns)
