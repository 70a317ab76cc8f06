"""What a model computed from a picture, kept on disk for every step, seed and corpus."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from huggingface_hub import cached_assets_path
from safetensors import SafetensorError
from safetensors.torch import load, save_file
from torch import Tensor

from kddaug_hf.atomic import atomic_file
from kddaug_hf.digests import digest

MOST_BYTES = 20_000_000_000
_SPARE_BYTES = 2_000_000_000


class PictureCache:
    """The tensors that one model made of each picture. `identity` names the model's revision and number format.

    All models share `MOST_BYTES` in the Hugging Face assets cache. When that is full, the files that were used
    longest ago make room, but never those that this run has used.
    """

    def __init__(self, identity: str) -> None:
        self._root = cached_assets_path("kddaug_hf", "pictures")
        self._folder = self._root / digest(identity)
        self._room: int | None = None
        self._removable: list[Path] = []
        self._used: set[Path] = set()

    def __contains__(self, picture_digest: str) -> bool:
        return self._path(picture_digest).exists()

    def get(self, picture_digest: str, compute: Callable[[], dict[str, Tensor]]) -> dict[str, Tensor]:
        """The picture's tensors, on the CPU: from the disk, or else from `compute`."""
        path = self._path(picture_digest)
        self._used.add(path)
        with suppress(FileNotFoundError, SafetensorError):
            os.utime(path)
            return load(path.read_bytes())
        tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in compute().items()}
        if self._make_room(sum(tensor.nbytes for tensor in tensors.values())):
            with atomic_file(path) as temporary:
                save_file(tensors, temporary)
        return tensors

    def _path(self, picture_digest: str) -> Path:
        return self._folder / f"{picture_digest}.safetensors"

    def _make_room(self, size: int) -> bool:
        if self._room is None:
            stored = {}
            for path in self._root.glob("*/*.safetensors"):
                with suppress(FileNotFoundError):  # Another run may be making room too.
                    stored[path] = path.stat()
            self._removable = sorted(stored, key=lambda path: -stored[path].st_mtime)
            unused = MOST_BYTES - sum(status.st_size for status in stored.values())
            self._room = min(unused, shutil.disk_usage(self._root).free - _SPARE_BYTES)
        while self._room < size and self._removable:
            if (oldest := self._removable.pop()) not in self._used:
                with suppress(FileNotFoundError):
                    self._room += oldest.stat().st_size
                    oldest.unlink()
        if self._room < size:
            return False
        self._room -= size
        return True
