"""Embedding pictures with CLIP."""

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from kddaug_hf.corpus.schema import PER_IMAGE
from kddaug_hf.digests import content_digest, digest
from kddaug_hf.models.clip import Clip
from kddaug_hf.models.picture_cache import PictureCache
from kddaug_hf.transforms.base import Transform
from kddaug_hf.transforms.detect import contents_of, decoded


class Embed(Transform):
    """Maps rows with `image_id` and `image` to rows of the `embeddings` config. Each picture's vector is cached."""

    reads, features = PER_IMAGE["images"], PER_IMAGE["embeddings"]
    uses_device = True

    def __init__(self, clip: Clip) -> None:
        self._clip = clip
        super().__init__(digest(clip.record["revision"], clip.dtype))
        self._cache = PictureCache(self.identity)

    def apply(self, rows: pa.Table) -> pa.Table:
        values = [self._vector(image, content) for image, content in contents_of(rows)]
        return pa.table({"image_id": rows["image_id"], "values": values}, self.features.arrow_schema)

    def _vector(self, image: str, content: bytes) -> np.ndarray:
        # One at a time, since a batch's other pictures would change the last digits of what is cached for all corpora.
        def compute() -> dict[str, Tensor]:
            return {"vector": torch.from_numpy(self._clip.pictures([decoded(image, content)])[0])}

        return self._cache.get(content_digest(content), compute)["vector"].numpy()
