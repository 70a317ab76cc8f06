"""The grids that the execution engine looks at: a backbone's features, plain pixels, or a scene's own attributes."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from PIL import Image
from transformers import AutoModel

from kddaug_hf.corpus.schema import PER_IMAGE
from kddaug_hf.digests import content_digest, digest
from kddaug_hf.errors import KddaugError
from kddaug_hf.hardware import compute_dtype
from kddaug_hf.models.picture_cache import PictureCache
from kddaug_hf.models.pretrained import describe, load_frozen
from kddaug_hf.scenes.families import Families
from kddaug_hf.settings.names import ATTRIBUTES, PIXELS
from kddaug_hf.transforms.base import Transform
from kddaug_hf.transforms.detect import contents_of, decoded, pictures_of

_MEAN, _SPREAD = np.array([0.485, 0.456, 0.406], np.float32), np.array([0.229, 0.224, 0.225], np.float32)  # ImageNet's.
_HINT = f"Name a ResNet with --backbone, such as microsoft/resnet-50, or give `{PIXELS}`."
_STAGE, _CELLS, _MOST_VALUES = 3, 8, 500


def _standard(picture: Image.Image, side: int) -> np.ndarray:
    """(3, side, side)."""
    values = np.asarray(picture.resize((side, side), Image.Resampling.BICUBIC), np.float32) / 255
    return ((values - _MEAN) / _SPREAD).transpose(2, 0, 1)


class Grids(Transform):
    """Maps rows to those of the `grid` config. `record` names what made them."""

    reads, features = PER_IMAGE["images"], PER_IMAGE["grid"]

    def __init__(self, record: dict[str, str], *settings: object) -> None:
        self.record = record
        super().__init__(digest(record["revision"], settings))

    def grids(self, rows: pa.Table) -> Iterable[np.ndarray]:
        raise NotImplementedError

    def apply(self, rows: pa.Table) -> pa.Table:
        grids = [grid.astype(np.float16) for grid in self.grids(rows)]
        columns = [rows["image_id"], [grid.ravel() for grid in grids], [grid.shape for grid in grids]]
        return pa.table(dict(zip(self.features, columns, strict=True)), self.features.arrow_schema)


class PixelGrids(Grids):
    """The picture itself, at 64 x 64."""

    def __init__(self) -> None:
        super().__init__({"name": PIXELS, "revision": PIXELS})

    def grids(self, rows: pa.Table) -> Iterable[np.ndarray]:
        return (_standard(picture, 64) for _, picture in pictures_of(rows))


class BackboneGrids(Grids):
    """A ResNet's third stage on a 224 x 224 resize: 1024 x 14 x 14 for ResNet-50 and ResNet-101."""

    uses_device = True

    def __init__(self, name: str, precision: str | None = None) -> None:
        self._dtype = compute_dtype(precision)
        self._model = load_frozen(AutoModel, name, _HINT, self._dtype)
        stages = getattr(getattr(self._model, "encoder", None), "stages", ())
        if len(stages) < _STAGE:
            raise KddaugError(f"{name} is not a convolutional backbone with {_STAGE} stages. {_HINT}")
        super().__init__(describe(name), self._dtype)
        self._cache = PictureCache(self.identity)

    def grids(self, rows: pa.Table) -> Iterable[np.ndarray]:
        for image, content in contents_of(rows):
            yield self._cache.get(content_digest(content), partial(self._look, image, content))["grid"].numpy()

    @torch.no_grad()
    def _look(self, image: str, content: bytes) -> dict[str, torch.Tensor]:
        pixels = torch.from_numpy(_standard(decoded(image, content), 224))[None]
        states = self._model(pixels.to(self._model.device, self._dtype), output_hidden_states=True).hidden_states
        return {"grid": states[_STAGE][0].half()}


class AttributeGrids(Grids):
    """What perfect perception would give: each object's attributes and position, in the nearest free of 8 x 8 cells.

    It is fitted on the training `scenes`, for the range of their positions.
    """

    reads = PER_IMAGE["scenes"]

    def __init__(self, scenes: pa.Table, families: Families) -> None:
        pairs = [(family, value) for family, values in families.values.items() for value in values]
        self._channel = {pair: i for i, pair in enumerate(pairs)}
        positions = pc.struct_field(pc.list_flatten(scenes["objects"]), "position")
        if positions.null_count or not 0 < len(pairs) <= _MOST_VALUES:
            raise KddaugError(
                f"--backbone {ATTRIBUTES} needs every object's position, and {_MOST_VALUES} attribute values at most."
            )
        points = np.array([_point(position) for position in positions.to_pylist()])
        self._low, self._range = points.min(0), np.ptp(points, axis=0).clip(1e-6)
        super().__init__({"name": ATTRIBUTES, "revision": digest(pairs, self._low.tolist(), self._range.tolist())})

    def grids(self, rows: pa.Table) -> Iterable[np.ndarray]:
        return map(self._grid, rows["objects"].to_pylist())

    def _grid(self, objects: list[dict[str, Any]]) -> np.ndarray:
        grid = np.zeros((len(self._channel) + 4, _CELLS, _CELLS), np.float32)
        y, x = (np.indices((_CELLS, _CELLS)) + 0.5) / _CELLS
        for thing in objects[: _CELLS**2]:
            point = (_point(thing["position"]) - self._low) / self._range
            distance = (x - point[0]) ** 2 + (y - point[1]) ** 2 + 9 * grid[-4]
            cell = grid[(slice(None), *np.unravel_index(distance.argmin(), distance.shape))]
            cell[-4:] = [1, *(point - 0.5)]
            pairs = ((pair["family"], pair["value"]) for pair in thing["attributes"])
            cell[[self._channel[pair] for pair in pairs if pair in self._channel]] = 1
        return grid


def _point(position: list[float] | None) -> np.ndarray:
    return np.array([*(position or ()), 0, 0, 0][:3], np.float32)
