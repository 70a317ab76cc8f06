"""What a detector confidently found in each image."""

from collections.abc import Collection

from kddaug_hf.digests import digest
from kddaug_hf.text.lexicon import Lexicon
from kddaug_hf.transforms.base import Rows, as_table

COLUMNS = ["image_id", "names", "scores", "attributes", "attribute_scores"]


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
        self.lexicon = lexicon
        self._found: dict[str, dict[str, list[str | None]]] = {image: {} for image in images}
        for batch in as_table(objects).select(COLUMNS).to_batches(2048):
            for image, names, *others in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                if image not in self._found:
                    continue
                scores, attributes, attribute_scores = (values or [None] * len(names) for values in others)
                boxes = zip(names, scores, attributes, attribute_scores, strict=True)
                sure = [box for box in boxes if box[0] and exceeds(box[1], object_threshold)]
                for name, _, attribute, score in sorted(sure, key=lambda box: -box[1]):
                    certain = attribute if score is None or exceeds(score, attribute_threshold) else None
                    self._found[image].setdefault(lexicon.noun(name), []).append(certain)
        self.identity = digest(self._found, lexicon.nouns)

    def __contains__(self, image: str) -> bool:
        return image in self._found

    def __getitem__(self, image: str) -> dict[str, list[str | None]]:
        return self._found.get(image, {})
