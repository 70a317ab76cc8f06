"""How long an import takes after 5% more pictures were added, against the first one.

python -m benchmarks.growth [--pictures 2000] [--width 640]
"""

import argparse
import json
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from kddaug_hf import import_corpus

_QUESTIONS = ("What is on the shelf?", "How many boxes are there?", "Is the light on?")


def add_photos(folder: Path, numbers: range, width: int) -> None:
    """JPEG files with about a photo's size for their pixels, and three questions each."""
    size = (width, width * 3 // 4)
    grain = Image.effect_noise(size, 60).convert("RGB")
    with (folder / "metadata.jsonl").open("a") as table:
        for number in numbers:
            cells = np.random.default_rng(number).integers(0, 256, (9, 12, 3), np.uint8)
            photo = Image.blend(Image.fromarray(cells).resize(size, Image.Resampling.BILINEAR), grain, 0.15)
            photo.save(folder / f"photo{number}.jpg", quality=90)
            for question in _QUESTIONS:
                print(json.dumps({"file_name": f"photo{number}.jpg", "question": question, "answer": "2"}), file=table)


def cpu_seconds_to_import(source: Path, out: Path) -> float:
    started = time.process_time()
    import_corpus(source, out, validation=0.1)
    return time.process_time() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pictures", type=int, default=2000)
    parser.add_argument("--width", type=int, default=640)
    options = parser.parse_args()
    with TemporaryDirectory() as name:
        source = Path(name) / "source"
        source.mkdir()
        add_photos(source, range(2), options.width)
        cpu_seconds_to_import(source, Path(name) / "start-up")
        add_photos(source, range(2, options.pictures), options.width)
        first = cpu_seconds_to_import(source, Path(name) / "corpus")
        add_photos(source, range(options.pictures, round(1.05 * options.pictures)), options.width)
        second = cpu_seconds_to_import(source, Path(name) / "corpus")
    print(f"First import: {first:.2f} CPU-seconds. With 5% more: {second:.2f}, which is {second / first:.0%} of it.")


if __name__ == "__main__":
    main()
