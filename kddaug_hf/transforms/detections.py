"""What a detector confidently found in each image."""

import copy
from collections.abc import Collection, Iterable

from kddaug_hf.digests import digest
from kddaug_hf.text.lexicon import PEOPLE, Lexicon
from kddaug_hf.transforms.base import Rows, as_table

COLUMNS = ["image_id", "absent", "names", "scores", "attributes", "attribute_scores"]


def exceeds(score: float, threshold: float) -> bool:
    """Scores are stored as float32, in which 0.8 is a little over 0.8."""
    return score > threshold + 1e-7


class Detections:
    """For each image and noun, the attribute (or None) of every box that bears the noun, best box first.

    `objects` are rows of the `objects` config. Only `images` are taken, which should be the training images.
    """

    def __init__(
        self,
        objects: Rows,
        images: Collection[str],
        lexicon: Lexicon,
        object_threshold: float = 0.8,
        attribute_threshold: float = 0.4,
    ) -> None:
        self.lexicon, self.images = lexicon, list(images)
        self._found: dict[str, dict[str, list[str | None]]] = {image: {} for image in images}
        # For each image, the nouns that are surely absent or, if the detector does not say, those that may be there.
        self._absent: dict[str, int] = {}
        self._suspected: dict[str, int] = {}
        self._bits: dict[str, int] = {}
        for batch in as_table(objects).select(COLUMNS).to_batches(2048):
            for image, absent, names, *others in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                if image not in self._found:
                    continue
                scores, attributes, attribute_scores = (values or [None] * len(names) for values in others)
                boxes = zip(names, scores, attributes, attribute_scores, strict=True)
                sure = [box for box in boxes if box[0] and exceeds(box[1], object_threshold)]
                for name, _, attribute, score in sorted(sure, key=lambda box: -box[1]):
                    certain = attribute if score is None or exceeds(score, attribute_threshold) else None
                    self._found[image].setdefault(lexicon.noun(name), []).append(certain)
                if absent is None:
                    self._suspected[image] = self._bitset(filter(None, names))
                else:
                    self._absent[image] = self._bitset(absent)
        sets = [[hex(bits) for bits in by_image.values()] for by_image in (self._absent, self._suspected)]
        self.identity = digest(self._found, self.images, lexicon.nouns, sets, list(self._bits))

    def _bitset(self, names: Iterable[str]) -> int:
        return sum({self._bits.setdefault(self.lexicon.noun(name), 1 << len(self._bits)) for name in names})

    def __contains__(self, image: str) -> bool:
        return image in self._found

    def __getitem__(self, image: str) -> dict[str, list[str | None]]:
        return self._found.get(image, {})

    def lacks(self, image: str, noun: str) -> bool:
        """Whether `noun` is surely not in the image."""
        if noun in self[image] or (noun in PEOPLE and not PEOPLE.isdisjoint(self[image])):
            return False  # Detectors call one person a man, a player or a skier as they please.
        if image in self._suspected:
            return self.lexicon.knows(noun) and not self._suspected[image] & self._bits.get(noun, 0)
        return bool(self._absent.get(image, 0) & self._bits.get(noun, 0))

    def without(self, rejected: Collection[tuple[str, str]]) -> "Detections":
        """A copy in which each (image, noun) of `rejected` is neither there nor surely absent."""
        fewer, gone = copy.copy(self), set(rejected)
        fewer._found = {i: {n: boxes for n, boxes in self[i].items() if (i, n) not in gone} for i in self.images}
        fewer.identity = digest(self.identity, sorted(gone))
        return fewer
