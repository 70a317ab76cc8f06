"""JSON text made a column at a time, which is many times faster than a record at a time."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.arrays import factorize, offsets


def values(column: Any) -> pa.Array:
    """Each value's JSON."""
    codes, distinct = factorize(column)
    return pa.array(map(json.dumps, distinct), pa.string()).take(codes)


def lists(items: pa.Array, lengths: np.ndarray) -> pa.Array:
    """Runs of `items` with these `lengths`, as JSON lists."""
    runs = pa.ListArray.from_arrays(pa.array(offsets(lengths), pa.int32()), items)
    return pc.binary_join_element_wise("[", pc.binary_join(runs, ", "), "]", "")


def records(**fields: pa.Array) -> pa.Array:
    parts = [part for name, texts in fields.items() for part in (f', "{name}": ', texts)]
    return pc.binary_join_element_wise("{" + parts[0].removeprefix(", "), *parts[1:], "}", "")


def write_list(path: Path, header: dict[str, Any], key: str, texts: Iterable[str]) -> None:
    """`header`, with the list of `texts` under `key`, one to a line."""
    with path.open("w", encoding="ascii") as file:
        file.write(json.dumps({**header, key: []}).removesuffix("]}"))
        for i, text in enumerate(texts):
            file.write((",\n" if i else "\n") + text)
        file.write("\n]}\n")
