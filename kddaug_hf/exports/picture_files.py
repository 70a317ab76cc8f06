"""A corpus's pictures as an export holds them: clean, and such that a trainer sees what a person does."""

import re
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import xxhash
from PIL import Image

from kddaug_hf.corpus.store import Corpus
from kddaug_hf.errors import KddaugError, some
from kddaug_hf.pictures import open_picture, picture_file
from kddaug_hf.privacy.pictures import UPRIGHT, clean_picture, lossless_copy, orientation_of
from kddaug_hf.progress import bar

_ENDINGS = {"JPEG": ".jpg", "PNG": ".png", "WEBP": ".webp", "TIFF": ".tif"}
_FILE_NAME = re.compile(r"[0-9a-f]{32}\.\w+")


@dataclass(frozen=True)
class ExportedPicture:
    """`file_name` is a digest of the `content`, so it is safe on every file system and tells nothing."""

    image_id: str
    content: bytes
    file_name: str


def exported_pictures(corpus: Corpus, images: Collection[str], upright: bool = False) -> Iterator[ExportedPicture]:
    """The pictures of `images`, in their stored order. `upright` is for a reader that ignores EXIF orientation."""
    stored = set(corpus.table("images", columns=["image_id"])[0].to_pylist())
    if missing := sorted(set(images) - stored):
        raise KddaugError(f"This export needs its pictures, and {corpus.name} has none for image {some(missing)}.")
    with ThreadPoolExecutor(4) as pool:
        for rows in corpus.batches("images", columns=["image_id", "image"], images=images):
            contents = rows["image"].combine_chunks().field("bytes").to_pylist()
            yield from pool.map(partial(_exported, upright=upright), rows["image_id"].to_pylist(), contents)


def write_pictures(corpus: Corpus, images: Collection[str], folder: Path, upright: bool = False) -> dict[str, str]:
    """Write each picture to `folder` once. Returns each image's file name."""
    folder.mkdir(exist_ok=True)
    names = {}
    for picture in bar("Pictures", exported_pictures(corpus, images, upright), total=len(images)):
        (folder / picture.file_name).write_bytes(picture.content)
        names[picture.image_id] = picture.file_name
    return names


def picture_files_in(folder: Path) -> set[Path]:
    """The pictures that an export wrote to the subfolders of `folder`, relative to it."""
    return {path.relative_to(folder) for path in folder.glob("*/*") if _FILE_NAME.fullmatch(path.name)}


def _exported(image: str, stored: bytes | None, upright: bool) -> ExportedPicture:
    try:
        content = clean_picture(stored or b"")
        with picture_file(content) as file:
            ending = _ENDINGS[str(file.format)]
            is_turned = orientation_of(file, content) != UPRIGHT
            if (upright and is_turned) or _is_changed_by_plain_rgb(file):
                content = lossless_copy(open_picture(content))
                ending = _ENDINGS["PNG"]
    except KddaugError as error:
        raise KddaugError(f"The picture of image {image} cannot be read: {error}.") from error
    return ExportedPicture(image, content, xxhash.xxh3_128_hexdigest(content) + ending)


def _is_changed_by_plain_rgb(file: Image.Image) -> bool:
    """Trainers call `convert("RGB")`, which turns a 16-bit scan white and shows what lies under transparency."""
    if file.mode[0] in "IF":
        return True
    return file.has_transparency_data and file.convert("RGBA").getchannel("A").getextrema() != (255, 255)
