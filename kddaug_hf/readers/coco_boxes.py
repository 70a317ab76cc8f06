"""Boxes in COCO's layout, in place of a detector's."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from kddaug_hf.errors import KddaugError, first_line
from kddaug_hf.readers.finding import image_id
from kddaug_hf.readers.json_files import json_records, text_field


def read_boxes(
    paths: list[Path], wanted: Collection[str], files: dict[str, Path]
) -> tuple[list[dict[str, Any]], list[str]]:
    """Rows of the `objects` config for the `wanted` images that the files list, and the categories' names.

    `files` are the images' pictures, where those are known.
    """
    rows = {}
    names = set[str]()
    for path in paths:
        place = str(path)
        try:
            categories = {
                r["id"]: text_field(place, r, "name").lower().replace(",", " ").strip()
                for _, r in json_records(path, "categories")
            }
            found = defaultdict(list)
            for place, record in json_records(path, "annotations"):  # noqa: B007 (the error names the place)
                box = [float(value) for value in record["bbox"]]
                found[str(record["image_id"])].append(
                    (categories[record["category_id"]], float(record.get("score", 1)), box)
                )
            for place, record in json_records(path, "images"):
                by_name = image_id(PureWindowsPath(record.get("file_name", "")).stem)
                same_file = str(record["id"]) in files and image_id(files[str(record["id"])].stem) == by_name
                image = str(record["id"]) if same_file or "file_name" not in record else by_name
                if image in wanted:
                    if image in rows:
                        raise KddaugError(f"{place}: image {image} has boxes already; pictures need distinct names.")
                    rows[image] = _row(image, int(record["width"]), int(record["height"]), found[str(record["id"])])
        except (KeyError, TypeError, ValueError, ZeroDivisionError) as error:
            raise KddaugError(f"{place} is not in COCO's layout: {first_line(error)} is missing or wrong.") from error
        names.update(categories.values())
    return list(rows.values()), sorted(names)


def _row(image: str, width: int, height: int, boxes: list[tuple[str, float, list[float]]]) -> dict[str, Any]:
    corners = [[x / width, y / height, (x + w) / width, (y + h) / height] for _, _, (x, y, w, h) in boxes]
    return {
        "image_id": image,
        "width": width,
        "height": height,
        "names": [box[0] for box in boxes],
        "scores": [box[1] for box in boxes],
        "boxes": np.clip(corners, 0, 1).tolist(),
    }
