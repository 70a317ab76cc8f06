"""A picture's file with nothing but its pixels, orientation and colour."""

import io
import re
from contextlib import suppress

from PIL import ExifTags, Image, ImageOps

from kddaug_hf.pictures import picture_file
from kddaug_hf.privacy.containers import CannotRebuildError, rebuild_jpeg, rebuild_png, rebuild_webp
from kddaug_hf.privacy.icc import clean_profile

# An MPO file is a JPEG with further pictures after it, as phones write them.
_REBUILDERS = {"JPEG": rebuild_jpeg, "MPO": rebuild_jpeg, "PNG": rebuild_png, "WEBP": rebuild_webp}
_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16", "I;16B")
_PNG_EFFORT = 2  # Of 9. More takes several times as long on a photo, to save about a tenth.
_PNG_METADATA = re.compile(rb"eXIf|[tzi][ET]Xt")
UPRIGHT = 1


def clean_picture(content: bytes) -> bytes:
    """The file without places, names, dates, comments, previews, further frames or data after its end.

    A JPEG, PNG or WebP file keeps its compressed pixels as they are. Any other becomes a lossless copy.
    The same file always gives the same bytes, and cleaning those again changes nothing.
    """
    with picture_file(content) as file:
        if rebuild := _REBUILDERS.get(str(file.format)):
            with suppress(CannotRebuildError):
                exif = _exif_block(orientation_of(file, content))
                return rebuild(content, exif, clean_profile(file.info.get("icc_profile")))
        file.load()  # This already turns a TIFF file upright.
        return lossless_copy(file, orientation_of(file, content))


def orientation_of(file: Image.Image, content: bytes) -> int:
    """How the open `file` must be turned, as an EXIF value from 1 to 8."""
    if file.format == "PNG" and not _PNG_METADATA.search(content):
        return UPRIGHT  # Pillow would decode all the pixels, to look for metadata behind them.
    orientation = file.getexif().get(ExifTags.Base.Orientation, UPRIGHT)
    return int(orientation) if orientation in range(1, 9) else UPRIGHT


def lossless_copy(picture: Image.Image, orientation: int = UPRIGHT) -> bytes:
    """A PNG file of the upright pixels and the colour profile; a TIFF file for pixels that PNG cannot hold."""
    bare = picture.copy()
    bare.info = {}  # Pillow would write some of it into the new file.
    if "transparency" in picture.info:
        bare.info["transparency"] = picture.info["transparency"]
    bare.getexif()[ExifTags.Base.Orientation] = orientation
    ImageOps.exif_transpose(bare, in_place=True)
    profile = clean_profile(picture.info.get("icc_profile"))
    copy = io.BytesIO()
    if bare.mode in _PNG_MODES:
        bare.save(copy, "PNG", compress_level=_PNG_EFFORT, icc_profile=profile)
    else:
        bare.save(copy, "TIFF", compression="tiff_adobe_deflate", icc_profile=profile)
    return copy.getvalue()


def _exif_block(orientation: int) -> bytes | None:
    if orientation == UPRIGHT:
        return None
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif.tobytes().removeprefix(b"Exif\0\0")
