"""Decoding a picture as a person sees it."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError
from pillow_heif import HeifImageFile

from kddaug_hf.errors import KddaugError
from kddaug_hf.limits import MOST_PIXELS

FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "AVIF")
ENDINGS = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".avif", ".heic", ".heif")
# What makes a picture upright, for each EXIF orientation.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


@contextmanager
def picture_file(source: Path | str | bytes) -> Iterator[Image.Image]:
    """The open file, not decoded yet and with its metadata. Whatever fails in the block becomes a `KddaugError`."""
    try:
        with _open(source) as file:
            if file.width * file.height > MOST_PIXELS:
                raise Image.DecompressionBombError
            yield file
    except Image.DecompressionBombError as error:
        raise KddaugError(f"it has more than {MOST_PIXELS:,} pixels") from error
    except (FileNotFoundError, IsADirectoryError) as error:
        raise KddaugError("there is no such file") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise KddaugError("it is damaged, or not a picture") from error


def open_picture(source: Path | str | bytes, side: int | None = None) -> Image.Image:
    """The picture in RGB, upright, on white where it is transparent, and without metadata.

    With `side`, a JPEG may come smaller, though not below that size, which is much faster.
    """
    with picture_file(source) as file:
        # HEIF's draft is a separate thumbnail, which says nothing of damage.
        draft = file.draft(None, (side, side)) if side and file.format != "HEIF" else None
        file.load()  # A TIFF turns itself upright here.
        turn = _TURNS.get(file.getexif().get(ExifTags.Base.Orientation, 1))
        picture = _rgb(file)
    if draft:  # Its size was rounded up, so the last row and column reach past the picture's edge.
        picture = picture.resize(picture.size, Image.Resampling.BILINEAR, box=draft[1])
    picture.info = {}
    # `ImageOps.exif_transpose` also rewrites the metadata, and fails where that is damaged.
    return picture if turn is None else picture.transpose(turn)


def _open(source: Path | str | bytes) -> Image.Image:
    try:
        return Image.open(_readable(source), formats=FORMATS)
    except UnidentifiedImageError:
        return HeifImageFile(_readable(source))  # Registering this plugin would change Pillow for the whole process.


def _readable(source: Path | str | bytes) -> Path | str | io.BytesIO:
    return io.BytesIO(source) if isinstance(source, bytes) else source


def _rgb(picture: Image.Image) -> Image.Image:
    if picture.mode[0] in "IF":  # Pillow would clip 16-bit and floating-point greys to white or black.
        values = np.nan_to_num(np.asarray(picture, np.float32))
        values -= values.min(initial=0)  # In a CT scan, lung and fat are below zero.
        picture = Image.fromarray((255 * values / (values.max() or 1)).astype(np.uint8))
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    return picture.convert("RGB")
