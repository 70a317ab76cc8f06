"""Small image folders of generated photos."""

import json

import numpy as np
from PIL import Image


def photo(seed):
    cells = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), np.uint8)
    return Image.fromarray(cells).resize((128, 96), Image.Resampling.BICUBIC)


def save(folder, pictures):
    """`pictures` map a file name to a picture, or to a photo's seed."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, picture in pictures.items():
        (photo(picture) if isinstance(picture, int) else picture).save(folder / name)
    return folder


def label(folder, pictures, with_ids=False, **columns):
    """Add two questions about each of the `pictures` to an image folder."""
    with (save(folder, pictures) / "metadata.jsonl").open("a") as file:
        for number, name in enumerate(pictures):
            for question, answers in (("What is this?", "cat dog cow"), ("What is that?", "dog cow cat")):
                record = {"file_name": name, "question": question, "answer": answers.split()[number % 3], **columns}
                print(json.dumps(record | ({"image_id": name.split(".")[0]} if with_ids else {})), file=file)


def photos_of(seeds):
    return {f"p{seed}.png": seed for seed in seeds}
