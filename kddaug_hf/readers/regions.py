"""One image's regions, whichever file they came from, and the vocabularies that name them."""

import csv
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kddaug_hf.errors import KddaugError
from kddaug_hf.files import open_source


@dataclass
class Labels:
    """A detector's best class for each region. Ids count from 0, and -1 means none."""

    ids: np.ndarray
    scores: np.ndarray


@dataclass
class Regions:
    """features: (regions, size). boxes: (regions, 4), corners from 0 to 1."""

    place: str
    image_id: str
    features: np.ndarray
    boxes: np.ndarray
    width: int | None = None
    height: int | None = None
    objects: Labels | None = None
    attributes: Labels | None = None


class Vocabulary:
    """A detector's class names, one a line; a line may list aliases."""

    def __init__(self, path: Path | None, kind: str) -> None:
        if path is None:
            raise KddaugError(
                f"The features carry ids of {kind}, but no {kind}_vocab.txt names them; "
                f"put it beside the questions, or give --{kind}-vocab."
            )
        with open_source(path, "rt") as file:
            rows = csv.reader(file.read().strip().lower().splitlines())
            lines = [",".join(filter(None, (cell.strip() for cell in row))) for row in rows]
        # Visual Genome has `background` further down, and a list of one name can shift nothing.
        if lines[1:] and re.fullmatch(
            r"__\w+__|_*background_*|bg|names?|labels?|class(es)?|objects|attributes", lines[0]
        ):
            raise KddaugError(
                f"{path} starts with `{lines[0]}`, so it is unclear where ids start. The official vocabulary has no "
                "such line: remove it, or, if your ids do count it, rename it to `none`."
            )
        if lines and all(re.match(r"\d+[,:;.\s]", line) for line in lines):
            raise KddaugError(f"{path} numbers its lines; give one name a line, in the order of the ids.")
        if "" in lines:
            raise KddaugError(f"{path}, line {lines.index('') + 1} is empty, which would shift the names after it.")
        self.path = path
        self.lines = lines
        self._names = [line.split(",")[0].strip() for line in lines]

    def names(self, place: str, ids: np.ndarray) -> list[str | None]:
        if len(wrong := ids[(ids < -1) | (ids >= len(self.lines))]):
            raise KddaugError(
                f"{place}: id {wrong[0]} is outside the {len(self.lines)} lines of {self.path}; "
                "it may be another detector's vocabulary."
            )
        return [self._names[i] if i >= 0 else None for i in ids.tolist()]


def features_row(regions: Regions) -> dict[str, Any]:
    """The image's row in the `features` config."""
    with np.errstate(over="ignore"):
        values = regions.features.astype(np.float16)
    if not np.isfinite(values).all():
        raise KddaugError(f"{regions.place}: some features are not numbers, or exceed float16's limit of 65,504.")
    return {"image_id": regions.image_id, "values": values.ravel(), "shape": list(values.shape)}


def objects_row(regions: Regions, objects: Vocabulary, attributes: Vocabulary) -> dict[str, Any]:
    """The image's row in the `objects` config."""
    assert regions.objects and regions.attributes
    if not all(
        np.isfinite(values).all() for values in (regions.boxes, regions.objects.scores, regions.attributes.scores)
    ):
        raise KddaugError(f"{regions.place}: some boxes or scores are not numbers.")
    return {
        "image_id": regions.image_id,
        "width": regions.width,
        "height": regions.height,
        "names": objects.names(regions.place, regions.objects.ids),
        "scores": regions.objects.scores.tolist(),
        "attributes": attributes.names(regions.place, regions.attributes.ids),
        "attribute_scores": regions.attributes.scores.tolist(),
        "boxes": regions.boxes.clip(0, 1).tolist(),
    }
