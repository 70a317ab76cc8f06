"""TRL's vision datasets: a prompt and a completion for each row, or all of a picture's turns as `messages`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from kddaug_hf.corpus.card import configs_metadata
from kddaug_hf.corpus.manifest import data_files
from kddaug_hf.corpus.schema import CONVERSATIONS
from kddaug_hf.corpus.writer import SplitWriter
from kddaug_hf.exports.conversations import Conversations, RowsByPicture, conversations, nested
from kddaug_hf.exports.picture_files import exported_pictures, write_pictures
from kddaug_hf.exports.rows import BATCH_ROWS, ExportedRows
from kddaug_hf.progress import bar

_BATCH_BYTES = 32_000_000
_METADATA = "metadata.parquet"


def write_picture_folders(rows: ExportedRows, splits: list[str], folder: Path) -> list[str]:
    """A prompt and a completion for each row, as an `imagefolder`, in which many rows share one picture's file."""
    schema = CONVERSATIONS["one"].arrow_schema.remove_metadata()
    schema = schema.set(schema.get_field_index("images"), pa.field("file_names", pa.list_(pa.string())))
    written = []
    for split in splits:
        # `load_dataset` would add a folder named test_dev to both the test and the validation split.
        subfolder = split.replace("_", "")
        names = write_pictures(rows.corpus, rows.images(split), folder / subfolder)
        with pq.ParquetWriter(folder / subfolder / _METADATA, schema, compression="zstd") as file:
            for batch in conversations(rows, split, "one"):
                columns = _columns(batch, "one")
                file_names = pa.array([names[image] for image in columns["image_id"].to_pylist()])
                file.write_table(pa.table(columns | {"file_names": nested(file_names)}, schema))
        written.append(f"{subfolder}/{_METADATA}")
    return written


def write_shards(rows: ExportedRows, splits: list[str], folder: Path) -> tuple[list[str], dict[str, Any]]:
    """A conversation for each picture, in parquet files. Returns their names, and the card's metadata."""
    record: dict[str, Any] = {"data": {"splits": {}}}
    for split in splits:
        writer = SplitWriter(folder, "data", split, CONVERSATIONS["all"].arrow_schema)
        for table in tables_with_pictures(rows, split, "all"):
            writer.append(table)
        record["data"]["splits"][split] = writer.close()
    return data_files(record), {"configs": configs_metadata(record, "data")}


def write_file(rows: ExportedRows, split: str, turns: str, path: Path) -> None:
    schema = CONVERSATIONS[turns].arrow_schema
    # With so large a dictionary, the rows of a group that repeat a picture store it once.
    with pq.ParquetWriter(path, schema, dictionary_pagesize_limit=4 * _BATCH_BYTES) as file:
        for table in tables_with_pictures(rows, split, turns):
            file.write_table(table)


def tables_with_pictures(rows: ExportedRows, split: str, turns: str) -> Iterator[pa.Table]:
    """Conversations that hold their pictures' bytes, in tables of bounded size."""
    by_picture = RowsByPicture(rows.table(split))
    positions: list[np.ndarray] = []
    contents: list[bytes] = []
    size = 0
    for picture in bar("Exporting", exported_pictures(rows.corpus, by_picture.images), total=len(by_picture.images)):
        own = by_picture.positions[picture.image_id]
        for conversation in own[:, None] if turns == "one" else [own]:
            positions.append(conversation)
            contents.append(picture.content)
            size += len(picture.content)
            if size >= _BATCH_BYTES or len(positions) >= BATCH_ROWS:
                yield _table(by_picture.take(positions), contents, turns)
                positions = []
                contents = []
                size = 0
    if positions:
        yield _table(by_picture.take(positions), contents, turns)


def _table(rows: pa.Table, contents: list[bytes], turns: str) -> pa.Table:
    schema = CONVERSATIONS[turns].arrow_schema
    images = pa.array([[{"bytes": content}] for content in contents], schema.field("images").type)
    return pa.table(_columns(Conversations.of(rows, turns), turns) | {"images": images}, schema)


def _columns(batch: Conversations, turns: str) -> dict[str, pa.Array]:
    questions, answers = batch.texts()
    by_user = _messages("user", questions, with_picture=batch.starts)
    by_assistant = _messages("assistant", answers, with_picture=np.array([], np.int64))
    columns = {"image_id": batch.first("image_id"), "provenance": batch.provenance()}
    if turns == "one":
        return columns | {"prompt": nested(by_user), "completion": nested(by_assistant)}
    return columns | {"messages": batch.messages(by_user, by_assistant)}


def _messages(role: str, texts: list[str], with_picture: np.ndarray) -> pa.Array:
    """A message for each text. Those at the positions `with_picture` show the picture first."""
    picture_part = len(texts)
    types = pa.array(["text"] * len(texts) + ["image"])
    parts = pa.StructArray.from_arrays([types, pa.array([*texts, None], pa.string())], ["type", "text"])
    order = np.insert(np.arange(len(texts)), with_picture, picture_part)
    lengths = np.ones(len(texts), np.int64)
    lengths[with_picture] = 2
    content = nested(parts.take(order), lengths)
    return pa.StructArray.from_arrays([pa.repeat(role, len(texts)), content], ["role", "content"])
