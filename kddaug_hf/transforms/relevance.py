"""What the CLIP filter measures, and where it cuts (KDDAug, section 3.2)."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice

import numpy as np

from kddaug_hf.arrays import flat
from kddaug_hf.digests import digest
from kddaug_hf.errors import KddaugError, some
from kddaug_hf.transforms.base import Rows, as_table

Encode = Callable[[Sequence[str]], np.ndarray]


class Relevance:
    """Cosines between images and texts. `embeddings` are rows of that config; `encode` gives texts unit vectors."""

    def __init__(self, embeddings: Rows, encode: Encode) -> None:
        table, self._encode = as_table(embeddings), encode
        self._position = {image: i for i, image in enumerate(table["image_id"].to_pylist())}
        self._images = flat(table["values"]).flatten().to_numpy().reshape(len(table), -1)
        self._texts: dict[str, np.ndarray] = {}
        self.identity = digest(list(self._position), self._images.sum(1).tobytes().hex(), encode(["a"]).tobytes().hex())

    def remember(self, texts: Iterable[str]) -> None:
        if new := sorted(set(texts) - self._texts.keys()):
            self._texts |= dict(zip(new, self._encode(new), strict=True))

    def forget(self, most: int) -> None:
        """Keep no more than the `most` texts that were encoded first."""
        self._texts = dict(islice(self._texts.items(), most))

    def cosines(
        self, images: Sequence[str], owners: np.ndarray, texts: Sequence[str], columns: np.ndarray
    ) -> np.ndarray:
        """cos(images[owners], texts[columns]), in float64, so that a batch's size cannot reorder two scores."""
        if missing := [image for image in images if image not in self._position]:
            raise KddaugError(f"The corpus has no picture or embedding for image {some(missing)}.")
        self.remember(texts)
        pictures = self._images[[self._position[image] for image in images]].astype(np.float64)
        used, columns = np.unique(columns, return_inverse=True)
        vectors = np.array([self._texts[texts[i]] for i in used], np.float64).reshape(len(used), pictures.shape[1])
        return (pictures @ vectors.T)[owners, columns]


def noun_prompt(noun: str) -> str:
    return f"a photo of a {noun}"


def top_cut(cells: Callable[[], Iterable[tuple[np.ndarray, np.ndarray]]], share: float) -> tuple[np.float32, int]:
    """The lowest score in the top `share` of all items, and how many items with that score are in it.

    `cells` yields float32 scores and how many items have each. It is run twice, to count by the scores' first
    16 bits and then by their last 16, so memory does not grow with the number of cells.
    """

    def sortable(scores: np.ndarray) -> np.ndarray:
        bits = (scores + np.float32(0)).view(np.uint32)  # The addition turns -0 into 0.
        return np.where(bits >> 31, ~bits, bits | np.uint32(1 << 31))

    def descend(counts: np.ndarray, wanted: int) -> tuple[int, int]:
        from_top = np.cumsum(counts[::-1]).astype(np.int64)
        index = int(np.searchsorted(from_top, wanted))
        return 0xFFFF - index, wanted - int(from_top[index] - counts[::-1][index])

    coarse = sum((np.bincount(sortable(s) >> 16, n, 1 << 16) for s, n in cells()), np.zeros(1 << 16))
    if not (wanted := round(share * coarse.sum())):
        return np.float32(np.inf), 0
    high, wanted = descend(coarse, wanted)
    keyed = ((sortable(scores), counts) for scores, counts in cells())
    fine = sum((np.bincount(k & 0xFFFF, n * (k >> 16 == high), 1 << 16) for k, n in keyed), np.zeros(1 << 16))
    low, wanted = descend(fine, wanted)
    key = np.uint32(high << 16 | low)
    return (key & np.uint32(0x7FFFFFFF) if key >> 31 else ~key).view(np.float32), wanted
