"""What a detector confidently found in each image."""

import copy
from collections.abc import Collection, Iterable

from kddaug_hf.corpus.schema import exceeds
from kddaug_hf.digests import digest
from kddaug_hf.text.lexicon import CATEGORIES, Lexicon, kin
from kddaug_hf.transforms.base import Rows, as_table

COLUMNS = ["image_id", "absent", "names", "scores", "attributes", "attribute_scores"]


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
        # Sets of names as bits: those of each image's boxes under the threshold, and those that are surely absent.
        self._faint: dict[str, int] = {}
        self._absent: dict[str, int] = {}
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
                scored = zip(names, scores, strict=True)
                faint = (name for name, score in scored if name and not exceeds(score, object_threshold))
                self._faint[image] = self._bitset(kin(lexicon.noun(name)) for name in faint)
                if absent is not None:
                    self._absent[image] = self._bitset(map(lexicon.noun, absent))
        sets = [[hex(bits) for bits in by_image.values()] for by_image in (self._absent, self._faint)]
        self.identity = digest(self._found, self.images, lexicon.nouns, sets, list(self._bits))

    def _bitset(self, names: Iterable[str]) -> int:
        return sum({self._bits.setdefault(name, 1 << len(self._bits)) for name in names})

    def __contains__(self, image: str) -> bool:
        return image in self._found

    def __getitem__(self, image: str) -> dict[str, list[str | None]]:
        return self._found.get(image, {})

    def has_low_score_box(self, image: str, noun: str) -> bool:
        """Whether a box under the threshold may be one of `noun`."""
        return bool(self._faint.get(image, 0) & self._bits.get(kin(noun), 0))

    def has_synonym_box(self, image: str, noun: str) -> bool:
        """Whether a box under another name may be one of `noun`."""
        return any(other != noun and kin(other) == kin(noun) for other in self[image])

    def lacks(self, image: str, noun: str) -> bool:
        """Whether `noun` is surely not in the image."""
        if image not in self._faint or noun in self[image] or self.has_synonym_box(image, noun):
            return False
        if image in self._absent:
            return bool(self._absent[image] & self._bits.get(noun, 0))
        return self.lexicon.knows(noun) and noun not in CATEGORIES and not self.has_low_score_box(image, noun)

    def without(self, rejected: Collection[tuple[str, str]]) -> Detections:
        """A copy in which each (image, noun) of `rejected` is neither there nor surely absent."""
        fewer, gone = copy.copy(self), set(rejected)
        fewer._found = {i: {n: boxes for n, boxes in self[i].items() if (i, n) not in gone} for i in self.images}
        fewer._faint, fewer._bits = dict(self._faint), dict(self._bits)
        for image, noun in sorted(gone):
            fewer._faint[image] |= fewer._bitset([kin(noun)])
        fewer.identity = digest(self.identity, sorted(gone))
        return fewer
