"""Recognising VQA's own data, on which pretrained answering models were trained, whatever its layout."""

import re
from collections.abc import Collection, Iterable
from itertools import islice

import pyarrow as pa

from kddaug_hf.arrays import count_values
from kddaug_hf.corpus.picture_facts import stored_contents
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.text.questions import question_key

_COCO_NAME = re.compile(r"(COCO_[a-z]+20\d\d_|(?<!\w))000000\d{6}(?!\w)", re.IGNORECASE)
_LEAST_COCO_SHARE = 0.2
# These make up about 5% of the rows of VQA v1 and v2. A list of stock questions, asked of every picture, has far more.
_COMMONEST = """
    what room is this, what time is it, how many people are there, what is the man doing, is it raining,
    what sport is this, what color is the cat, how many animals are there, how many people are in the picture,
    how many people are in the photo, what is the man holding, what kind of animal is this,
    how many giraffes are there, what does the sign say, is it daytime, is it sunny, what kind of food is this,
    how many people are shown, what animal is this, what kind of room is this, how many horses are there,
    what are the people doing, what time of day is it, is it nighttime, what is the woman holding,
    what sport are they playing, how many zebras are there, what color is the dog, is it snowing,
    what game are they playing, what color is the plate, what sport is being played, what color is the sky,
    what color is the man's shirt, how many elephants are there, what time does the clock say,
    what color are the flowers, is it a sunny day, how many people, what color is the umbrella,
    is there snow on the ground, what color is the train, what is in the sky, what is the woman doing,
    what is the person doing, what color is the bus, where is this, how many people are in this picture,
    are the lights on, how many birds are there
""".split(",")
_LEAST_COMMON_QUESTIONS = 10
_LEAST_SHARE = 0.025
_MOST_SHARE = 0.12
_SAMPLE = 200


def is_coco_name(name: str) -> bool:
    return bool(_COCO_NAME.search(name))


def vqa_evidence(layout: str, tables: Iterable[pa.Table], coco_names: int, images: int) -> str | None:
    """Why these rows seem to be VQA's, or None. `coco_names` of the `images` have one of COCO's file names."""
    if layout == "vqa":
        return "it has VQA's layout"
    if coco_names and coco_names >= _LEAST_COCO_SHARE * images:
        return "its pictures have COCO's file names"
    if _asks_like_vqa([rows["question"] for rows in tables]):
        return "it asks VQA's commonest questions, as often as VQA does"
    return None


def vqa_evidence_of(corpus: Corpus) -> str | None:
    """Why the corpus's training rows seem to be VQA's, or None. Format version 1 did not record it."""
    source = corpus.manifest["source"]
    if "from_vqa" in source:
        return source["from_vqa"]
    pictures = islice(stored_contents(corpus), _SAMPLE) if "images" in corpus.configs else ()
    names = [name or "" for _, name, _ in pictures]
    tables = [corpus.table(columns=["question"])] if corpus.has_training_rows else []
    return vqa_evidence(source.get("layout", "vqa"), tables, sum(map(is_coco_name, names)), len(names))


def _asks_like_vqa(columns: Collection[pa.ChunkedArray]) -> bool:
    commonest = set(map(question_key, _COMMONEST))
    found = set()
    rows = 0
    for column in columns:
        for question, count in count_values(column).items():
            if (key := question_key(question)) in commonest:
                found.add(key)
                rows += count
    return len(found) >= _LEAST_COMMON_QUESTIONS and _LEAST_SHARE <= rows / sum(map(len, columns)) <= _MOST_SHARE
