"""TRL's vision conversations: one row for each picture, with all of its questions as turns."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from kddaug_hf.arrays import factorize, offsets
from kddaug_hf.cards.document import CARD, render_card
from kddaug_hf.corpus.card import configs_metadata
from kddaug_hf.corpus.manifest import data_files
from kddaug_hf.corpus.schema import CONVERSATIONS
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.corpus.writer import SplitWriter
from kddaug_hf.errors import KddaugError, some
from kddaug_hf.progress import bar


def conversations(corpus: Corpus, config: str, split: str) -> Iterator[pa.Table]:
    rows = corpus.table(config, split, ["image_id", "question", "answer"])
    codes, images = factorize(rows["image_id"])
    if missing := sorted(set(images) - set(corpus.table("images", columns=["image_id"])[0].to_pylist())):
        raise KddaugError(f"Conversations need their pictures, and {corpus.name} has none for image {some(missing)}.")
    rows, starts = rows.take(np.argsort(codes, kind="stable")), offsets(np.bincount(codes))
    turns = {
        image: rows.slice(start, end - start) for image, start, end in zip(images, starts, starts[1:], strict=False)
    }
    for pictures in bar("Exporting", corpus.batches("images", images=images)):
        if pictures["image"].combine_chunks().field("bytes").null_count:  # Their paths would be opened instead.
            raise KddaugError(f"`images` in {corpus.name} is damaged: a picture has no bytes.")
        records = [
            {"image_id": row["image_id"], "images": [row["image"]], "messages": _messages(turns[row["image_id"]])}
            for row in pictures.to_pylist()
        ]
        yield pa.Table.from_pylist(records, CONVERSATIONS.arrow_schema)


def write_file(corpus: Corpus, config: str, split: str, path: Path) -> None:
    with pq.ParquetWriter(path, CONVERSATIONS.arrow_schema) as file:
        for rows in conversations(corpus, config, split):
            file.write_table(rows)


def write_dataset(corpus: Corpus, config: str, splits: list[str], folder: Path, earlier_card: Path) -> list[str]:
    """Write a folder that `load_dataset` opens. Returns the names of its data files."""
    record: dict[str, Any] = {"data": {"splits": {}}}
    for split in splits:
        writer = SplitWriter(folder, "data", split, CONVERSATIONS.arrow_schema)
        for rows in conversations(corpus, config, split):
            writer.append(rows)
        record["data"]["splits"][split] = writer.close()
    metadata, source = {"configs": configs_metadata(record, "data")}, corpus.manifest["source"]
    card = render_card("conversations.md.jinja", metadata, earlier_card, config=config, source=source)
    (folder / CARD).write_text(card, encoding="utf-8")
    return data_files(record)


def _messages(rows: pa.Table) -> list[dict[str, Any]]:
    messages: list[dict[str, Any]] = [
        {"role": role, "content": [{"type": "text", "text": text}]}
        for turn in zip(rows["question"].to_pylist(), rows["answer"].to_pylist(), strict=True)
        for role, text in zip(("user", "assistant"), turn, strict=True)
    ]
    messages[0]["content"].insert(0, {"type": "image"})
    return messages
