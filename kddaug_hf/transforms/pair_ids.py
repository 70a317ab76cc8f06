"""A number for each (image, question) pair, which depends on nothing else."""

import numpy as np
import pyarrow as pa

from kddaug_hf.arrays import factorize
from kddaug_hf.digests import hashes
from kddaug_hf.text.questions import question_key

# New ids have 19 digits, far above any dataset's own, and still fit an int64.
_FIRST_ID, _IDS = np.uint64(10**18), np.uint64(8 * 10**18)


def pair_hashes(pairs: pa.Table, seed: int = 0) -> np.ndarray:
    """A uniform uint64 for each pair, equal for equal pairs."""
    (image, images), (question, questions) = factorize(pairs["image_id"]), factorize(pairs["question"])
    return mix(hashes(images, seed)[image] * np.uint64(3) + hashes(map(question_key, questions), seed)[question])


def mix(values: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser, which makes sums of uint64 hashes uniform and independent again."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        values = (values ^ (values >> np.uint64(shift))) * np.uint64(factor)
    return values ^ (values >> np.uint64(31))


def pair_ids(pairs: pa.Table) -> pa.Array:
    """Each pair's `question_id`."""
    return pa.array(_FIRST_ID + pair_hashes(pairs) % _IDS).cast(pa.string())
