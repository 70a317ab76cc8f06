"""A corpus's pictures, by image."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from kddaug_hf.corpus.schema import schema_of
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.digests import content_digest
from kddaug_hf.errors import KddaugError, some
from kddaug_hf.pictures import open_picture


class PictureStore:
    """The `images` config. One row group is held in memory, so pictures come fastest in their stored order.

    `images` lists them all in that order, the unlabelled ones included.
    """

    def __init__(self, corpus: Corpus) -> None:
        self.digest = corpus.digest("images")
        self.work = corpus.work
        self._places: dict[str, tuple[Path, int, int]] = {}
        for path in corpus.files("images"):
            with pq.ParquetFile(path) as file:
                for group in range(file.num_row_groups):
                    images = file.read_row_group(group, ["image_id"])[0].to_pylist()
                    self._places |= {image: (path, group, row) for row, image in enumerate(images)}
        self.images = list(self._places)
        self._digests: dict[str, str] = {}
        self._held: dict[tuple[Path, int], pa.ChunkedArray] = {}

    def __contains__(self, image: str) -> bool:
        return image in self._places

    def require(self, images: Iterable[str]) -> None:
        if lacking := [image for image in images if image not in self._places]:
            raise KddaugError(f"The corpus has no picture for image {some(lacking)}.")

    def table(self, images: Iterable[str]) -> pa.Table:
        """These rows of the config."""
        rows = [{"image_id": image, "image": {"bytes": self.content(image)}} for image in images]
        return pa.Table.from_pylist(rows, schema_of("images"))

    def content(self, image: str) -> bytes:
        """The file's own bytes. A stored path is never followed."""
        self.require([image])
        path, group, row = self._places[image]
        if (path, group) not in self._held:
            with pq.ParquetFile(path) as file:
                self._held = {(path, group): file.read_row_group(group, ["image"])[0]}
        return self._held[path, group][row]["bytes"].as_py() or b""

    def digest_of(self, image: str) -> str:
        """A name for the picture's bytes, which is the same in every corpus."""
        if image not in self._digests:
            self._digests[image] = content_digest(self.content(image))
        return self._digests[image]

    def __getitem__(self, image: str) -> Image.Image:
        content = self.content(image)
        try:
            return open_picture(content)
        except KddaugError as error:
            raise KddaugError(f"The picture of image {image} cannot be read: {error}.") from error
