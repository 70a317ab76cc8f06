"""New pairs as the report shows them: with picture, matched boxes and source question."""

import base64
import io
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.corpus.schema import exceeds
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.errors import KddaugError
from kddaug_hf.pictures import open_picture
from kddaug_hf.report.summaries import sample_rows
from kddaug_hf.text.lexicon import Lexicon

_SIDE = 288


def gallery(corpus: Corpus, config: str) -> list[dict[str, Any]]:
    rows = sample_rows(corpus, config)
    images = {row["image_id"] for row in rows}
    pictures = {row["image_id"]: _thumbnail(row["image"]["bytes"]) for row in _of_images(corpus, "images", images)}
    objects = {row["image_id"]: row for row in _of_images(corpus, "objects", images)}
    lexicon = Lexicon(corpus.object_names() if "objects" in corpus.configs else ())
    threshold = corpus.configs[config]["settings"]["object_threshold"] or 0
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


def _of_images(corpus: Corpus, config: str, images: set[str]) -> list[dict[str, Any]]:
    batches = corpus.batches(config, images=images) if config in corpus.configs else ()
    return [row for batch in batches for row in batch.to_pylist()]


def _source_rows(corpus: Corpus, ids: list[str]) -> dict[str, dict[str, str]]:
    if not corpus.has_training_rows:
        return {}
    rows = corpus.table(columns=["question_id", "image_id", "question", "answer"])
    chosen = rows.filter(pc.is_in(rows["question_id"], pa.array(ids, pa.string())))
    return {row["question_id"]: row for row in chosen.to_pylist()}


def _thumbnail(content: bytes) -> tuple[str, float] | None:
    """A small JPEG in base64 and its aspect ratio; None for a picture that cannot be read."""
    try:
        picture = open_picture(content or b"", _SIDE)
    except KddaugError:
        return None
    picture.thumbnail((_SIDE, _SIDE))
    picture.save(small := io.BytesIO(), "JPEG", quality=80)
    return base64.b64encode(small.getvalue()).decode(), picture.width / picture.height
