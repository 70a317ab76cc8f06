"""JSON text made a column at a time, which is many times faster than a record at a time."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.arrays import flat, list_lengths, offsets


def values(column: Any) -> pa.Array:
    """Each value's JSON. A null stays null, and so does a number that JSON cannot hold."""
    array = flat(column)
    if pa.types.is_list(array.type):
        texts = lists(values(array.flatten()), list_lengths(array))
    elif pa.types.is_struct(array.type):
        texts = records(**{field.name: values(part) for field, part in zip(array.type, array.flatten(), strict=True)})
    elif pa.types.is_floating(array.type):
        return pc.if_else(pc.is_finite(array), array.cast(pa.string()), None)
    else:
        encoded = array.dictionary_encode()
        return pa.array(map(json.dumps, encoded.dictionary.to_pylist()), pa.string()).take(encoded.indices)
    return pc.if_else(array.is_valid(), texts, None)


def lists(items: pa.Array, lengths: np.ndarray) -> pa.Array:
    """Runs of `items` with these `lengths`, as JSON lists."""
    runs = pa.ListArray.from_arrays(pa.array(offsets(lengths), pa.int32()), items.fill_null("null"))
    return pc.binary_join_element_wise("[", pc.binary_join(runs, ", "), "]", "")


def records(**fields: pa.Array) -> pa.Array:
    """JSON objects with these fields. A field is left out where it is null."""
    parts = [pc.binary_join_element_wise(f', "{name}": ', texts, "") for name, texts in fields.items()]
    joined = pc.binary_join_element_wise(*parts, "", null_handling="replace")
    return pc.binary_join_element_wise("{", pc.ascii_ltrim(joined, ", "), "}", "")


def write_list(path: Path, batches: Iterable[pa.Array], header: dict[str, Any] | None = None, key: str = "") -> None:
    """A JSON list of the texts in `batches`, one to a line. With a `header`, it is added to that under `key`."""
    with path.open("w", encoding="ascii") as file:
        file.write(json.dumps({**header, key: []}).removesuffix("]}") if header else "[")
        separator = "\n"
        for texts in batches:
            if len(texts):
                file.write(separator + ",\n".join(texts.to_pylist()))
                separator = ",\n"
        file.write("\n]}\n" if header else "\n]\n")
