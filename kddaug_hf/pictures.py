"""Decoding a picture as a person sees it."""

import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from kddaug_hf.errors import KddaugError
from kddaug_hf.limits import MOST_PIXELS

FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "AVIF")
ENDINGS = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".avif")


def open_picture(source: Path | str | bytes, side: int | None = None) -> Image.Image:
    """The picture in RGB, upright, and on white where it is transparent.

    With `side`, a JPEG may come smaller, though not below that size, which is much faster.
    """
    try:
        with Image.open(io.BytesIO(source) if isinstance(source, bytes) else source, formats=FORMATS) as file:
            if file.width * file.height > MOST_PIXELS:
                raise Image.DecompressionBombError
            if side:
                file.draft(None, (side, side))
            return _rgb(ImageOps.exif_transpose(file))
    except Image.DecompressionBombError as error:
        raise KddaugError(f"it has more than {MOST_PIXELS:,} pixels") from error
    except (FileNotFoundError, IsADirectoryError) as error:
        raise KddaugError("there is no such file") from error
    except (OSError, ValueError, SyntaxError) as error:
        raise KddaugError("it is damaged, or not a picture") from error


def _rgb(picture: Image.Image) -> Image.Image:
    if picture.mode[0] in "IF":  # Pillow would clip 16-bit and floating-point greys to white or black.
        values = np.nan_to_num(np.asarray(picture, np.float32)).clip(0)
        picture = Image.fromarray((255 * values / (values.max() or 1)).astype(np.uint8))
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    return picture.convert("RGB")
