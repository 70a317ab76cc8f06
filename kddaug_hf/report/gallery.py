"""Rows as the report shows them: new pairs with picture, matched boxes and source question, and dropped ones."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.corpus.schema import exceeds
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.report.summaries import sample_rows
from kddaug_hf.report.thumbnails import Thumbnail, thumbnail
from kddaug_hf.text.lexicon import Lexicon

_SIDE = 288
_DROPPED_SIDE = 200


def gallery(corpus: Corpus, config: str) -> list[dict[str, Any]]:
    rows = sample_rows(corpus, config)
    images = {row["image_id"] for row in rows}
    pictures = _thumbnails(corpus, images, _SIDE)
    objects = {row["image_id"]: row for row in _of_images(corpus, "objects", images)}
    lexicon = Lexicon(corpus.object_names() if "objects" in corpus.configs else ())
    threshold = corpus.configs[config]["settings"].get("object_threshold") or 0
    sources = _source_rows(corpus, [row["source_question_id"] for row in rows])
    for row in rows:
        found = objects.get(row["image_id"])
        boxes = zip(found["names"], found["scores"], found["boxes"], strict=True) if found else ()
        row["boxes"] = [
            {"name": name, "corners": corners}
            for name, score, corners in boxes
            if name and exceeds(score, threshold) and lexicon.noun(name) in (row["nouns"] or ())
        ]
        row["picture"], shape = pictures.get(row["image_id"]) or (None, None)
        row["aspect"] = shape or (found["width"] / found["height"] if found and found["height"] else 4 / 3)
        row["source"] = sources.get(row["source_question_id"])
    return rows


def dropped_pictures(corpus: Corpus, steps: list[dict[str, Any]]) -> dict[str, Thumbnail | None]:
    """The pictures of the `examples` that the steps kept of their dropped rows."""
    examples = [row for step in steps for rows in step.get("examples", {}).values() for row in rows]
    return _thumbnails(corpus, {row["image_id"] for row in examples if row.get("image_id")}, _DROPPED_SIDE)


def _thumbnails(corpus: Corpus, images: set[str], side: int) -> dict[str, Thumbnail | None]:
    rows = _of_images(corpus, "images", images)
    return {row["image_id"]: thumbnail(row["image"]["bytes"] or b"", side) for row in rows}


def _of_images(corpus: Corpus, config: str, images: set[str]) -> list[dict[str, Any]]:
    if not images or config not in corpus.configs:
        return []
    return [row for batch in corpus.batches(config, images=images) for row in batch.to_pylist()]


def _source_rows(corpus: Corpus, ids: list[str]) -> dict[str, dict[str, str]]:
    if not corpus.has_training_rows:
        return {}
    rows = corpus.table(columns=["question_id", "image_id", "question", "answer"])
    chosen = rows.filter(pc.is_in(rows["question_id"], pa.array(ids, pa.string())))
    return {row["question_id"]: row for row in chosen.to_pylist()}
