"""Tables whose pictures are clean, and have no file name."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa

from kddaug_hf.arrays import flat, list_lengths, offsets
from kddaug_hf.errors import KddaugError
from kddaug_hf.privacy.pictures import clean_picture

PICTURE_COLUMNS = ("image", "images")


def with_clean_pictures(rows: pa.Table) -> pa.Table:
    """`rows` with each picture replaced by its clean copy: one a row in `image`, or a list in `images`."""
    images = flat(rows["image_id"])
    if "image" in rows.column_names:
        name = "image"
        cleaned = _cleaned(images, flat(rows[name]))
    else:
        name = "images"
        lengths = list_lengths(rows[name])
        pictures = _cleaned(images.take(np.repeat(np.arange(len(rows)), lengths)), flat(rows[name]).flatten())
        cleaned = pa.ListArray.from_arrays(pa.array(offsets(lengths), pa.int32()), pictures)
    return rows.set_column(rows.column_names.index(name), name, cleaned)


def _cleaned(images: pa.Array, pictures: pa.Array) -> pa.Array:
    with ThreadPoolExecutor(4) as pool:
        contents = pool.map(_clean_or_explain, images.to_pylist(), pictures.field("bytes").to_pylist())
        return pa.array([{"bytes": content} for content in contents], pictures.type)


def _clean_or_explain(image: str, content: bytes | None) -> bytes:
    try:
        return clean_picture(content or b"")
    except KddaugError as error:
        raise KddaugError(f"The picture of image {image} cannot be read: {error}.") from error
