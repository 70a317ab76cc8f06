"""CLEVR's JSON files: questions with their programs, and scenes."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kddaug_hf.corpus.store import Corpus
from kddaug_hf.errors import KddaugError
from kddaug_hf.exports.json_text import write_list


def write_clevr(corpus: Corpus, config: str, split: str, folder: Path) -> None:
    """The images are numbered in order, so that `image_index` is a position in the scenes file."""
    images = corpus.table(config, split, ["image_id"])[0].unique().to_pylist()
    scenes = {}
    if "scenes" in corpus.configs:
        scenes = {row["image_id"]: row for rows in corpus.batches("scenes", images=images) for row in rows.to_pylist()}
    name, index = {"validation": "val"}.get(split, split), {image: i for i, image in enumerate(images)}
    header = {"info": {"split": name, "license": corpus.manifest["source"].get("license"), "description": config}}

    def about(image: str) -> dict[str, Any]:
        return {"split": name, "image_index": index[image], "image_filename": f"{image}.png"}

    def questions() -> Iterator[dict[str, Any]]:
        batches = corpus.batches(config, split, ["image_id", "question", "answer", "program", "method"], rows=8192)
        for number, row in enumerate(row for rows in batches for row in rows.to_pylist()):
            if row["answer"] is not None and row["program"] is None:
                raise KddaugError(f"CLEVR's layout needs programs, and `{config}` has none; use --format vqa.")
            image = row.pop("image_id")
            yield (
                about(image)
                | {"question_index": number}
                | {key: value for key, value in row.items() if value is not None}
            )

    write_list(folder / f"CLEVR_{name}_questions.json", header, "questions", map(json.dumps, questions()))
    if len(scenes) == len(images):
        described = (about(image) | _scene(scenes[image]) for image in images)
        write_list(folder / f"CLEVR_{name}_scenes.json", header, "scenes", map(json.dumps, described))


def _scene(row: dict[str, Any]) -> dict[str, Any]:
    objects = [
        {pair["family"]: pair["value"] for pair in thing["attributes"]} | {"pixel_coords": thing["position"]}
        for thing in row["objects"]
    ]
    return {"objects": objects, "relationships": {r["name"]: r["related"] for r in row["relationships"]}}
