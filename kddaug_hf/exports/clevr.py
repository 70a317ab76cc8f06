"""CLEVR's JSON files: questions with their programs, and scenes."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.corpus.schema import PROVENANCE
from kddaug_hf.errors import KddaugError
from kddaug_hf.exports.json_text import records, values, write_list
from kddaug_hf.exports.rows import ExportedRows


def write_clevr(rows: ExportedRows, split: str, folder: Path) -> None:
    """The images are numbered in order, so that `image_index` is a position in the scenes file."""
    corpus = rows.corpus
    images = rows.images(split)
    name = "val" if split == "validation" else split
    header = {"info": {"split": name, "license": corpus.manifest["source"].get("license"), "description": rows.name}}
    places = {
        image: {"split": name, "image_index": i, "image_filename": f"{image}.png"} for i, image in enumerate(images)
    }
    write_list(folder / f"CLEVR_{name}_questions.json", _questions(rows, split, places), header, "questions")

    batches = corpus.batches("scenes", images=images) if "scenes" in corpus.configs else ()
    scenes = {row["image_id"]: row for batch in batches for row in batch.to_pylist()}
    if len(scenes) == len(images):
        texts = pa.array(json.dumps(places[image] | _scene(scenes[image])) for image in images)
        write_list(folder / f"CLEVR_{name}_scenes.json", [texts], header, "scenes")


def _questions(rows: ExportedRows, split: str, places: dict[str, dict[str, Any]]) -> Iterator[pa.Array]:
    start = 0
    for batch in rows.batches(split):
        if pc.any(pc.and_(batch["answer"].is_valid(), batch["program"].is_null())).as_py():
            raise KddaugError(f"CLEVR's layout needs programs, and `{rows.name}` has rows without; use --format vqa.")
        pictures = pa.Table.from_pylist([places[image] for image in batch["image_id"].to_pylist()])
        columns = {name: pictures[name] for name in pictures.column_names}
        columns["question_index"] = pa.array(np.arange(start, start + len(batch)))
        columns |= {name: batch[name] for name in PROVENANCE}
        yield records(**{name: values(column) for name, column in columns.items()})
        start += len(batch)


def _scene(row: dict[str, Any]) -> dict[str, Any]:
    objects = [
        {pair["family"]: pair["value"] for pair in thing["attributes"]} | {"pixel_coords": thing["position"]}
        for thing in row["objects"]
    ]
    return {"objects": objects, "relationships": {r["name"]: r["related"] for r in row["relationships"]}}
