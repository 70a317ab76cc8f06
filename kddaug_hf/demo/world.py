"""Pictures of coloured shapes, with questions whose answers shift between training and test."""

import base64
import json
import random
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from kddaug_hf.text.answers import answer_type
from kddaug_hf.text.inflection import plural
from kddaug_hf.text.questions import question_type

# Each shape's corners, and the angle of the first.
SHAPES = {
    "circle": (32, 0),
    "square": (4, 0),
    "triangle": (3, 0),
    "diamond": (4, 45),
    "pentagon": (5, 0),
    "wedge": (3, 180),
}
COLORS = {
    "red": (220, 50, 47), "green": (60, 170, 70), "blue": (40, 100, 220),
    "yellow": (240, 205, 40), "purple": (150, 70, 190), "white": (245, 245, 245),
}  # fmt: skip
_COUNTS = (1, 2, 3, 4)
_CELL, _GRID, _PATCH = 48, 4, 8
_NOISE = 1.0
_QUESTIONS_PER_PICTURE, _RARE = 4, 0.06
_WORDINGS = {
    "color": ("What color is the {one}?", "What color are the {many}?", "What is the color of the {one}?"),
    "count": ("How many {many} are there?", "How many {many} can you see?"),
    "check": ("Is the {one} {color}?",),
}


Box = tuple[int, int, int, int]


class Group(NamedTuple):
    """The shapes of one kind in a picture. They share a colour, and the more there are the smaller they are."""

    shape: str
    color: str
    cells: list[int]


def write_world(folder: Path, pictures: int, seed: int) -> None:
    """Write a source in the VQA-CP layout. Validation has the training priors, and test the opposite ones."""
    rng = random.Random(seed)
    common = {*rng.sample(sorted(COLORS), 3), *map(str, rng.sample(_COUNTS, 2)), "yes"}
    (folder / "images").mkdir(parents=True, exist_ok=True)
    (folder / "objects_vocab.txt").write_text("\n".join(SHAPES) + "\n")
    (folder / "attributes_vocab.txt").write_text("\n".join(COLORS) + "\n")
    lines: list[str] = []
    for split, size in (("train", pictures), ("val", pictures // 2), ("test", pictures // 2)):
        records = []
        for _ in range(size):
            image, scene = len(lines) + 1, _scene(rng)
            picture, boxes = _draw(scene, rng)
            picture.save(folder / "images" / f"{image}.png")
            lines.append(_detect(image, picture, boxes, rng))
            for number, record in enumerate(_questions(scene, common, split == "test", rng)):
                records.append({"question_id": image * 10 + number, "image_id": image, **record})
        for kind, fields in (
            ("questions", ("question", "nouns")),
            ("annotations", ("question_type", "answer_type", "answers")),
        ):
            kept = [{name: record[name] for name in ("question_id", "image_id", *fields)} for record in records]
            (folder / f"demo_{split}_{kind}.json").write_text(json.dumps(kept))
    (folder / "features.tsv").write_text("\n".join(lines) + "\n")


def _scene(rng: random.Random) -> list[Group]:
    cells = rng.sample(range(_GRID**2), _GRID**2)
    return [
        Group(shape, rng.choice(list(COLORS)), [cells.pop() for _ in range(rng.choice(_COUNTS))])
        for shape in rng.sample(list(SHAPES), 3)
    ]


def _draw(scene: list[Group], rng: random.Random) -> tuple[Image.Image, list[tuple[Group, Box]]]:
    picture, boxes = Image.new("RGB", (_CELL * _GRID,) * 2, (35, 38, 46)), []
    for group in scene:
        for cell in group.cells:
            left, top = cell % _GRID * _CELL, cell // _GRID * _CELL
            x, y = (corner + _CELL / 2 + rng.uniform(-1, 1) for corner in (left, top))
            sides, angle = SHAPES[group.shape]
            ImageDraw.Draw(picture).regular_polygon(
                (x, y, 26 - 3 * len(group.cells)), sides, angle, COLORS[group.color]
            )
            boxes.append((group, (left, top, left + _CELL, top + _CELL)))
    return picture, boxes


def _detect(image: int, picture: Image.Image, boxes: list[tuple[Group, Box]], rng: random.Random) -> str:
    """A ten-column line from an imitation detector: labels that are sometimes wrong, and noisy features from pixels."""
    features = []
    for _, box in boxes:
        crop = picture.crop(box)
        covered = Image.fromarray((np.asarray(crop).max(2) > 100).astype(np.float32)).reduce(_CELL // _PATCH)
        centre = np.array(crop.getpixel((_CELL // 2,) * 2)) / 255
        features.append(np.concatenate([np.asarray(covered).ravel(), np.tile(centre, 4), np.tile(1 - centre, 4)]))
    noise = np.random.default_rng(rng.getrandbits(64)).normal(0, _NOISE, np.shape(features))
    colors = [group.color if rng.random() < 0.95 else rng.choice(list(COLORS)) for group, _ in boxes]
    columns: list[tuple[Any, str]] = [
        ([list(SHAPES).index(group.shape) for group, _ in boxes], "<i8"),
        ([rng.uniform(0.795, 1) for _ in boxes], "<f4"),
        ([list(COLORS).index(color) for color in colors], "<i8"),
        ([rng.uniform(0.5, 1) for _ in boxes], "<f4"),
        ([box for _, box in boxes], "<f4"),
        (3 * np.array(features) + noise, "<f4"),
    ]
    packed = [base64.b64encode(np.asarray(values, dtype).tobytes()).decode() for values, dtype in columns]
    return "\t".join([str(image), str(picture.height), str(picture.width), *packed[:4], str(len(boxes)), *packed[4:]])


def _questions(scene: list[Group], common: set[str], inverted: bool, rng: random.Random) -> list[dict[str, Any]]:
    """Questions whose answers are mostly among the `common` ones or, if `inverted`, mostly not."""
    asked: dict[str, dict[str, Any]] = {}
    while len(asked) < _QUESTIONS_PER_PICTURE:
        group, kind = rng.choice(scene), rng.choice(["color", "color", "count", "count", "check"])
        color = group.color if rng.random() < 0.5 else rng.choice(list(COLORS))
        question = rng.choice(_WORDINGS[kind]).format(one=group.shape, many=plural(group.shape), color=color)
        answer = {
            "color": group.color,
            "count": str(len(group.cells)),
            "check": "yes" if color == group.color else "no",
        }[kind]
        if (answer in common) != inverted or rng.random() < _RARE:
            asked[question] = {
                "question": question,
                "nouns": [group.shape],
                "question_type": question_type(question),
                "answer_type": answer_type(answer),
                "answers": [answer],
            }
    return list(asked.values())
