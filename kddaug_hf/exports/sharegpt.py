"""LLaVA's and LLaMA-Factory's JSON files, which both descend from ShareGPT's, beside a folder of pictures."""

import json
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa

from kddaug_hf.exports.conversations import Conversations, conversations, nested
from kddaug_hf.exports.json_text import records, values, write_list
from kddaug_hf.exports.picture_files import write_pictures
from kddaug_hf.exports.rows import ExportedRows
from kddaug_hf.exports.turns import PICTURE_MARK

_PICTURES = "images"
_DATASET_INFO = "dataset_info.json"
_TAGS = {"role_tag": "role", "content_tag": "content", "user_tag": "user", "assistant_tag": "assistant"}


def write_llava(rows: ExportedRows, splits: list[str], turns: str, folder: Path) -> list[str]:
    def fields(batch: Conversations, paths: pa.Array) -> dict[str, pa.Array]:
        messages = _messages(batch, ["from", "value"], ["human", "gpt"], f"{PICTURE_MARK}\n")
        return {"id": batch.first("question_id"), "image": paths, "conversations": messages}

    return _write(rows, splits, turns, folder, fields)


def write_llamafactory(rows: ExportedRows, splits: list[str], turns: str, folder: Path) -> list[str]:
    def fields(batch: Conversations, paths: pa.Array) -> dict[str, pa.Array]:
        messages = _messages(batch, ["role", "content"], ["user", "assistant"], PICTURE_MARK)
        return {"images": nested(paths), "messages": messages}

    names = _write(rows, splits, turns, folder, fields)
    layout = {"formatting": "sharegpt", "columns": {"messages": "messages", "images": "images"}, "tags": _TAGS}
    datasets = {f"kddaug_{split}": {"file_name": name, **layout} for split, name in zip(splits, names, strict=True)}
    (folder / _DATASET_INFO).write_text(json.dumps(datasets, indent=2) + "\n", encoding="ascii")
    return [*names, _DATASET_INFO]


def _write(
    rows: ExportedRows,
    splits: list[str],
    turns: str,
    folder: Path,
    fields: Callable[[Conversations, pa.Array], dict[str, pa.Array]],
) -> list[str]:
    """Write a JSON file for each split, with the `fields` of each conversation. Returns the files' names."""
    images = {image for split in splits for image in rows.images(split)}
    # Neither trainer turns a picture by its EXIF orientation.
    file_names = write_pictures(rows.corpus, images, folder / _PICTURES, upright=True)

    def texts(batch: Conversations) -> pa.Array:
        image_ids = batch.first("image_id")
        paths = pa.array([f"{_PICTURES}/{file_names[image]}" for image in image_ids.to_pylist()])
        columns = fields(batch, paths) | {"image_id": image_ids, "provenance": batch.provenance()}
        return records(**{name: values(column) for name, column in columns.items()})

    for split in splits:
        write_list(folder / f"{split}.json", map(texts, conversations(rows, split, turns)))
    return [f"{split}.json" for split in splits]


def _messages(batch: Conversations, keys: list[str], speakers: list[str], opening: str) -> pa.Array:
    """Each conversation's messages, as objects with two `keys`: who speaks, and what. The first has the `opening`."""
    questions, answers = batch.texts()
    for start in batch.starts:
        questions[start] = opening + questions[start]
    by_user, by_assistant = (
        pa.StructArray.from_arrays([pa.repeat(speaker, len(texts)), pa.array(texts, pa.string())], keys)
        for speaker, texts in zip(speakers, (questions, answers), strict=True)
    )
    return batch.messages(by_user, by_assistant)
