"""Finding objects and region features in pictures."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from datasets import Features
from PIL import Image

from kddaug_hf.corpus.schema import PER_IMAGE
from kddaug_hf.digests import content_digest, digest
from kddaug_hf.errors import KddaugError
from kddaug_hf.models.detector import Detector
from kddaug_hf.models.picture_cache import PictureCache
from kddaug_hf.pictures import open_picture
from kddaug_hf.text.inflection import is_plural
from kddaug_hf.text.lexicon import PEOPLE, Lexicon
from kddaug_hf.text.questions import words
from kddaug_hf.transforms.base import Rows, Transform, as_table

PRESENT = 0.05  # OWL-ViT's scores are low: the default `--object-threshold` for them.
_ABSENT, _STORED = 0.01, 0.03
_MOST_NOUNS, _MOST_ABSENT = 4000, 500
# Names whose words mean something else alone, and which the tagger does not keep together.
_COMPOUNDS = """
    hot dog, teddy bear, stop sign, fire hydrant, traffic light, parking meter, remote control, french fry, ice cream,
    cell phone, polar bear, wine glass, hair dryer, dining table, living room, potted plant, stuffed animal
""".split(",")


def detector_nouns(rows: Rows) -> list[str]:
    """What to look for: the `nouns` of the training `rows`, and the compounds that they form, commonest first."""
    lexicon, counts = Lexicon(_COMPOUNDS), Counter[str]()
    table = as_table(rows)
    for question, nouns in zip(table["question"].to_pylist(), table["nouns"].to_pylist(), strict=True):
        text = words(question)
        counts.update(nouns)
        counts.update(noun for first, end, noun in lexicon.segments(text) if end - first > 1 and noun not in nouns)
        for first, second in pairwise(text):
            joined = first in nouns and lexicon.noun(second) in nouns and not is_plural(first)
            if joined and first not in PEOPLE and not second.endswith("ing"):
                counts[lexicon.noun(f"{first} {second}")] += 1
    return sorted(counts, key=lambda noun: (-counts[noun], noun))[:_MOST_NOUNS] or ["object"]


def contents_of(rows: pa.Table) -> Iterator[tuple[str, bytes]]:
    """The id and the file's bytes of each row of `images`. A row of the caller's own may hold a path instead."""
    for row in rows.select(["image_id", "image"]).to_pylist():
        content, path = row["image"]["bytes"], Path(row["image"]["path"] or "")
        yield row["image_id"], content or (path.read_bytes() if path.is_file() else b"")


def decoded(image: str, content: bytes) -> Image.Image:
    try:
        return open_picture(content)
    except KddaugError as error:
        raise KddaugError(f"The picture of image {image} cannot be read: {error}.") from error


def pictures_of(rows: pa.Table) -> Iterator[tuple[str, Image.Image]]:
    return ((image, decoded(image, content)) for image, content in contents_of(rows))


class Detect(Transform):
    """Maps rows with `image_id` and `image` to the columns of the `objects` and `features` configs.

    The first entries of an image's objects are its regions, under their best names. A region's other names follow.
    The model looks at a picture once: what it saw is cached, and serves any nouns.
    """

    reads, features = PER_IMAGE["images"], Features(PER_IMAGE["objects"] | PER_IMAGE["features"])
    uses_device = True

    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._cache = PictureCache(digest("detector", self.version, detector.record["revision"], detector.dtype))
        super().__init__(digest(detector.record["revision"], detector.nouns, detector.dtype))

    def apply(self, rows: pa.Table) -> pa.Table:
        return pa.Table.from_pylist([self._row(*found) for found in contents_of(rows)], self.features.arrow_schema)

    def _row(self, image: str, content: bytes) -> dict[str, Any]:
        seen = self._cache.get(content_digest(content), lambda: self._detector.look(decoded(image, content)))
        found, nouns = self._detector.find(seen), self._detector.nouns
        width, height = seen["size"].tolist()
        scores = found.scores.numpy()
        best, others = (np.arange(len(scores)), scores.argmax(1)), scores > _STORED
        others[best] = False
        regions, names = np.concatenate([best, others.nonzero()], 1)
        return {
            "image_id": image,
            "width": width,
            "height": height,
            "names": [nouns[name] for name in names],
            "scores": scores[regions, names],
            "boxes": found.boxes[regions].tolist(),
            "absent": [nouns[name] for name in np.flatnonzero(found.peaks[:_MOST_ABSENT] < _ABSENT)],
            "values": found.features.half().numpy().ravel(),
            "shape": list(found.features.shape),
        }
