"""The review page: one HTML file that needs no server, no network and no other file."""

import math
from collections.abc import Iterable
from typing import Any

from kddaug_hf.arrays import count_values
from kddaug_hf.corpus.schema import ORIGINAL
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.digests import digest
from kddaug_hf.report.templates import render_page
from kddaug_hf.report.thumbnails import thumbnail
from kddaug_hf.reviews.fingerprints import clean_pictures, fingerprint
from kddaug_hf.reviews.page_file import FILE_FORMAT
from kddaug_hf.reviews.row_keys import RowKey
from kddaug_hf.reviews.selection import Item, Selection
from kddaug_hf.reviews.verdicts import Reason, Verdicts
from kddaug_hf.text.answers import distinct_answers
from kddaug_hf.text.questions import question_key

PAGE = "review.html"
SIGNATURE = '<meta name="generator" content="kddaug-hf review">'

_MOST_OFFERED = 6
_MOST_COMPLETIONS = 2000
# Pictures shrink as their number grows, which keeps the default page small enough for an e-mail.
_LARGEST_SIDE = 1024
_SMALLEST_SIDE = 512
_PICTURES_AT_LARGEST = 120


def render_review_page(corpus: Corpus, config: str, selection: Selection, verdicts: Verdicts) -> str:
    images = {item.row["image_id"] for item in selection.items}
    side = round(_LARGEST_SIDE * math.sqrt(_PICTURES_AT_LARGEST / max(len(images), _PICTURES_AT_LARGEST)))
    pictures = {}
    fingerprints = {}
    for image, content in clean_pictures(corpus, images):
        if small := thumbnail(content, max(side, _SMALLEST_SIDE)):
            pictures[image] = small.base64
            fingerprints[image] = fingerprint(content)
    numbers = {image: number for number, image in enumerate(pictures)}

    rows = [_page_row(item, config, verdicts, fingerprints, numbers) for item in selection.items]
    data = {
        "format": FILE_FORMAT,
        "page": digest([row["row_key"] for row in rows]),  # Names the progress that the browser keeps.
        "config": config,
        "sample": selection.digest,
        "rows": rows,
        "completions": _known_answers(corpus, config),
    }
    return render_page(
        "review.html.jinja",
        "review.js",
        signature=SIGNATURE,
        config=config,
        data=data,
        pictures=pictures.values(),
    )


def _page_row(
    item: Item, config: str, verdicts: Verdicts, fingerprints: dict[str, str], numbers: dict[str, int]
) -> dict[str, Any]:
    row = item.row
    pair = row["question_id"]
    key = RowKey(config, pair, row["image_id"], fingerprints.get(row["image_id"], ""), row["answer"])
    earlier = verdicts.by_pair.get(pair, [])
    is_conflict = verdicts.removed.get(pair) is Reason.CONFLICT
    proposed = [decision.answer for decision in earlier if decision.answer]
    if item.source and item.source.answer and question_key(item.source.question) == question_key(row["question"]):
        proposed.append(item.source.answer)
    return {
        "row_key": key.text(row["question"]),
        "part": item.part,
        "image_id": row["image_id"],
        "picture": numbers.get(row["image_id"]),
        "question": row["question"],
        "question_key": question_key(row["question"]),
        "source_question": item.source.question if item.source else None,
        "source_key": question_key(item.source.question) if item.source else None,
        "source_rows": item.source_rows,
        "context": row["context"],
        "choices": row["choices"],
        "answer": row["answer"],
        "answer_type": row["answer_type"],
        "offered": row["choices"]
        or _other_answers(row, [*(row["labels"] or ())[:3], *proposed, *item.question_answers]),
        "question_rows": item.question_rows,
        "question_answers": list(item.question_answers.items()),
        "earlier": [decision.describe() for decision in earlier],
        "settles": is_conflict,
        "is_settled": item.has_dropped_question or (bool(earlier) and not is_conflict),
    }


def _other_answers(row: dict[str, Any], answers: Iterable[str]) -> list[str]:
    """The fixes that take one key."""
    if row["answer_type"] == "yes/no":
        answers = ["yes", "no", *answers]
    return distinct_answers([row["answer"], *answers])[1 : 1 + _MOST_OFFERED]


def _known_answers(corpus: Corpus, config: str) -> list[str]:
    """The commonest answers, the source's first, so that a typed fix is completed in the source's own words."""
    answers: list[str] = []
    for name in (ORIGINAL, config) if corpus.has_training_rows else (config,):
        answers += count_values(corpus.table(name, columns=["answer"])[0])
    return distinct_answers(answers)[:_MOST_COMPLETIONS]
