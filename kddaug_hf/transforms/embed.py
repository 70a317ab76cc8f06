"""Embedding pictures with CLIP."""

import pyarrow as pa

from kddaug_hf.corpus.schema import PER_IMAGE
from kddaug_hf.digests import digest
from kddaug_hf.models.clip import Clip
from kddaug_hf.transforms.base import Transform
from kddaug_hf.transforms.detect import pictures_of


class Embed(Transform):
    """Maps rows with `image_id` and `image` to rows of the `embeddings` config."""

    reads, features = PER_IMAGE["images"], PER_IMAGE["embeddings"]

    def __init__(self, clip: Clip) -> None:
        self._clip = clip
        super().__init__(digest(clip.record["revision"], clip.dtype))

    def apply(self, rows: pa.Table) -> pa.Table:
        parts = ([picture for _, picture in pictures_of(rows.slice(start, 8))] for start in range(0, len(rows), 8))
        values = [vector for part in parts for vector in self._clip.pictures(part)]
        return pa.table({"image_id": rows["image_id"], "values": values}, self.features.arrow_schema)
