"""Pictures as a page embeds them."""

import base64
import io
from typing import NamedTuple

from kddaug_hf.errors import KddaugError
from kddaug_hf.pictures import open_picture
from kddaug_hf.privacy import clean_picture


class Thumbnail(NamedTuple):
    base64: str
    aspect: float


def thumbnail(content: bytes, side: int) -> Thumbnail | None:
    """A JPEG of at most `side` pixels each way, with no metadata; None for a picture that cannot be read."""
    try:
        picture = open_picture(content, side)
    except KddaugError:
        return None
    picture.thumbnail((side, side))
    small = io.BytesIO()
    picture.save(small, "JPEG", quality=80)
    return Thumbnail(base64.b64encode(clean_picture(small.getvalue())).decode(), picture.width / picture.height)
