"""A model's answers, in the file that an evaluation server takes."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.arrays import flat
from kddaug_hf.atomic import atomic_file
from kddaug_hf.corpus.schema import ORIGINAL
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.exports.json_text import records, values, write_list
from kddaug_hf.exports.vqa import official_ids
from kddaug_hf.progress import log

PREDICTIONS_SIGNATURE = r'^\[\n\{"(question_id|image)": [^\n]+, "answer": ".*"\},?\n'  # One record a line.
_VIZWIZ_PICTURE = r"^VizWiz_(train|val|test)_\d{8}$"


def write_predictions(path: Path, corpus: Corpus, split: str, rows: pa.Table, answers: list[str]) -> None:
    """Write the `answers` to the `rows` of a split."""
    ids = flat(rows["question_id"])
    has_answers = not rows["answer"].null_count
    if pictures := _vizwiz_pictures(rows):
        # That server knows a question by its picture. `kddaug score` needs the id too, where it can score.
        keys = {"question_id": official_ids(ids)} if has_answers else {}
        texts = records(**keys, image=values(pictures), answer=values(answers))
    else:
        if split == "test_dev" and not has_answers:
            others = _other_test_questions(corpus, ids)
            ids = pa.concat_arrays([ids, others])
            answers = answers + [""] * len(others)
        texts = records(question_id=official_ids(ids), answer=values(answers))
    with atomic_file(path) as temporary:
        write_list(temporary, [texts])


def _vizwiz_pictures(rows: pa.Table) -> list[str]:
    """Each row's picture file, if these are VizWiz's rows. Some copies of it have that name as the question's id."""
    for column in ("image_id", "question_id"):
        is_one_per_picture = len(rows[column].unique()) == len(rows)
        if is_one_per_picture and pc.all(pc.match_substring_regex(rows[column], _VIZWIZ_PICTURE)).as_py():
            return [f"{name}.jpg" for name in rows[column].to_pylist()]
    return []


def _other_test_questions(corpus: Corpus, ids: pa.Array) -> pa.Array:
    """The VQA server scores test-dev only from a file that has every question of the test split."""
    if "test" not in corpus.splits():
        log.warning(
            "The VQA server takes test-dev answers only among all the test questions, which %s lacks. "
            "Import the test questions too, and run this again.",
            corpus.name,
        )
        return pa.array([], pa.string())
    test_ids = flat(corpus.table(ORIGINAL, "test", ["question_id"])[0])
    return test_ids.filter(pc.invert(pc.is_in(test_ids, ids)))
