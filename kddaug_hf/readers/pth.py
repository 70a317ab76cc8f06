"""The KDDAug authors' features: one `<image id>.pth` for each picture."""

import warnings
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
lazy import torch  # Importing other layouts need not wait for it.

from kddaug_hf.errors import KddaugError
from kddaug_hf.limits import MOST_REGION_VALUES, MOST_REGIONS
from kddaug_hf.pictures import picture_file
from kddaug_hf.readers.regions import Labels, Regions
from kddaug_hf.readers.unzipped_pth import NUMBER_TYPES, load_unzipped

_COLUMNS = {"image_feature": 1, "spatial_feature": 4, "cls_score": 2, "attr_score": 2}


class PthFeatures:
    """The files, keyed by image, that belong to `wanted` images."""

    def __init__(self, paths: dict[str, Path], wanted: Collection[str], pictures: dict[str, Path]) -> None:
        self._paths = {image: path for image, path in paths.items() if image in wanted}
        self._pictures = pictures
        self.image_ids = self.labelled = set(self._paths)

    def __iter__(self) -> Iterator[Regions]:
        for image, path in self._paths.items():
            features, spatial, objects, attributes = _load(path)
            regions = Regions(str(path), image, features, spatial[:, :4])
            regions.objects, regions.attributes = (
                Labels(columns[:, 0].round().astype(np.int64) - 1, columns[:, 1]) for columns in (objects, attributes)
            )
            if image in self._pictures:
                with suppress(KddaugError), picture_file(self._pictures[image]) as picture:
                    regions.width, regions.height = picture.size
            if regions.boxes.max(initial=0) > 1.5:
                # Pixels. The file does not hold the picture's size; without the picture, the boxes' extent stands in.
                frame = [regions.width or spatial[:, 2].max(), regions.height or spatial[:, 3].max()]
                regions.boxes = regions.boxes / np.array(frame * 2, np.float32)
            yield regions


def _load_zipped(path: Path) -> Any:
    rebuild = np.empty(0).__reduce__()[0]
    array_parts: list[Any] = [np.ndarray, np.dtype, rebuild, (rebuild, "numpy.core.multiarray._reconstruct")]
    array_parts += [type(np.dtype(name)) for name in NUMBER_TYPES]
    with torch.serialization.safe_globals(array_parts), warnings.catch_warnings(action="ignore"):
        return torch.load(path, map_location="cpu", weights_only=True)


def _load(path: Path) -> list[np.ndarray]:
    try:
        with path.open("rb") as file:
            is_zipped = file.read(2) == b"PK"
        content = _load_zipped(path) if is_zipped else load_unzipped(path)
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise KddaugError(f"{path} is damaged, or holds more than tensors and arrays, and was not loaded.") from error
    if not isinstance(content, dict) or any(name not in content for name in _COLUMNS):
        raise KddaugError(f"{path} must hold {', '.join(_COLUMNS)}.")
    for name, least in _COLUMNS.items():
        shape = tuple(getattr(content[name], "shape", ()))
        if len(shape) != 2 or shape[0] != len(content["image_feature"]) or shape[1] < least:
            raise KddaugError(f"{path}: {name} has shape {shape}; expected one row for each region.")
        if shape[0] > MOST_REGIONS or shape[1] > MOST_REGION_VALUES:
            raise KddaugError(f"{path}: the limit is {MOST_REGIONS:,} regions of {MOST_REGION_VALUES:,} values.")
    return [torch.as_tensor(content[name]).detach().float().numpy() for name in _COLUMNS]
