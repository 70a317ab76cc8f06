"""Region features or grids, read from one memory-mapped copy."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from kddaug_hf.arrays import flat, offsets
from kddaug_hf.atomic import atomic_file, lock_for_creation
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.errors import KddaugError, some
from kddaug_hf.limits import require_space
from kddaug_hf.progress import bar


class FeatureStore:
    """The `features` config of a corpus, in which images may have different numbers of regions, or its `grid`.

    A grid's channels take the place of regions. `shape` is the first image's.
    """

    def __init__(self, corpus: Corpus, config: str = "features") -> None:
        self.config = config
        self.digest = corpus.digest(config)
        index = corpus.table(config, columns=["image_id", "shape"])
        shapes = flat(index["shape"]).flatten().to_numpy().reshape(len(index), -1).astype(np.int64)
        self.shape = shapes[0].tolist()
        self.size = int(shapes[0, 1:].prod())
        self._position = {image: i for i, image in enumerate(index["image_id"].to_pylist())}
        self._regions = shapes[:, 0]
        self._start = offsets(shapes[:, 0])
        self._path = corpus.work / config / f"{self.digest}.f16"
        with lock_for_creation(self._path) as needed:
            if needed:
                _unpack(corpus, config, self._path, self.size, int(self._start[-1]) * self.size)
        self._values: np.ndarray | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_values": None}  # A worker process maps the file itself.

    def __contains__(self, image: str) -> bool:
        return image in self._position

    def positions(self, image_ids: Sequence[str]) -> np.ndarray:
        """What `gather` takes for these images."""
        if lacking := [image for image in image_ids if image not in self._position]:
            raise KddaugError(f"The corpus has no {self.config} for image {some(lacking)}.")
        return np.array([self._position[image] for image in image_ids], np.int64)

    def region_counts(self, positions: np.ndarray) -> np.ndarray:
        return self._regions[positions]

    def gather(self, positions: np.ndarray) -> tuple[Tensor, Tensor]:
        """float16 features (images, regions, size), padded with zeros, and the mask of real regions."""
        if self._values is None:
            # Read-only, since the system refuses a writable mapping that is larger than its memory.
            self._values = np.asarray(np.memmap(self._path, np.float16, "r")).reshape(-1, self.size)
        counts = self._regions[positions, None]
        region = np.arange(max(1, counts.max()))
        real = region < counts
        rows = np.where(real, self._start[positions, None] + region, self._start[-1])
        return torch.from_numpy(self._values.take(rows, 0)), torch.from_numpy(real)


def _unpack(corpus: Corpus, config: str, path: Path, size: int, values: int) -> None:
    """Write every region end to end, then the one region of zeros that padding points to."""
    for outdated in path.parent.glob("*.f16"):
        if outdated != path and path.is_relative_to(corpus.folder):  # Versions on the Hub share a work folder.
            outdated.unlink(missing_ok=True)
    require_space(path, 2 * (values + size), f"Unpacking `{config}`")
    with atomic_file(path) as temporary, temporary.open("wb") as file:
        for batch in bar("Unpacking features", corpus.batches(config, columns=["values"], rows=64)):
            file.write(flat(batch["values"]).flatten().to_numpy().data)
        if file.tell() != 2 * values:
            raise KddaugError(f"`{config}` in {corpus.name} is damaged: its values do not fit their shapes.")
        file.write(np.zeros(size, np.float16).data)
