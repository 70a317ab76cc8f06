"""Copy a CLEVR folder's questions and scenes, with a simple drawing of each scene in place of its picture.

    python -m benchmarks.drawings CLEVR OUT

A sphere is a disc, a cube a square and a cylinder a triangle. Metal has a white centre.
"""

import json
import shutil
from typing import Any

from PIL import Image, ImageDraw

from benchmarks.running import paths_parser

SIDE, WIDTH, HEIGHT = 256, 480, 320
CORNERS, RADII = {"sphere": 32, "cube": 4, "cylinder": 3}, {"small": 14, "large": 23}


def draw(scene: dict[str, Any]) -> Image.Image:
    picture = Image.new("RGB", (SIDE, SIDE))
    pen = ImageDraw.Draw(picture)
    for thing in sorted(scene["objects"], key=lambda thing: -RADII[thing["size"]]):
        centre = (thing["pixel_coords"][0] * SIDE / WIDTH, thing["pixel_coords"][1] * SIDE / HEIGHT)
        pen.regular_polygon((*centre, RADII[thing["size"]]), CORNERS[thing["shape"]], fill=thing["color"])
        if thing["material"] == "metal":
            pen.circle(centre, 4, "white")
    return picture


def main() -> None:
    args = paths_parser(__doc__, "clevr", "out").parse_args()
    (args.out / "images").mkdir(parents=True)
    for path in args.clevr.rglob("CLEVR_*.json"):
        shutil.copyfile(path, args.out / path.name)
    for path in args.out.glob("*_scenes.json"):
        for scene in json.loads(path.read_text())["scenes"]:
            draw(scene).save(args.out / "images" / scene["image_filename"])


if __name__ == "__main__":
    main()
