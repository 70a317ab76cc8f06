"""What reviewers fixed teaches the next teacher."""

import csv
import json

from kddaug_hf import augment, export, predict, review
from photo_folders import label, photos_of, save
from sources import BASIC, TINY

QUICK = {"max_steps": 2, "precision": "fp32", "min_confidence": 0}


def answer_mauve(corpus, config, is_chosen):
    """Review the chosen rows of `config`, and give them an answer that the source does not have."""
    sheet = corpus.with_name("sheet.csv")
    export(corpus, config, sheet)
    with sheet.open(encoding="utf-8-sig") as file:
        fixed = [row | {"answer": "mauve"} for row in csv.DictReader(file) if is_chosen(row)]
    with sheet.open("w", newline="") as file:
        writer = csv.DictWriter(file, fixed[0])
        writer.writeheader()
        writer.writerows(fixed)
    review(corpus, sheet)


def test_a_fitted_teacher_learns_an_answer_that_only_a_reviewer_gave(default_models, tmp_path):
    source = tmp_path / "source"
    corpus = tmp_path / "corpus"
    label(source, photos_of(range(12)), nouns=[])
    picture = save(source / "unlabelled", photos_of(range(90, 100))) / "p99.png"
    augment(source, corpus, **QUICK)
    assert "mauve" not in predict(corpus / "teacher", picture, "What is this?")["labels"]
    answer_mauve(corpus, "balanced", lambda row: row["image_id"] == "p99")
    augment(corpus, **QUICK)
    assert "mauve" in predict(corpus / "teacher", picture, "What is this?")["labels"]


def test_a_teacher_pair_trains_on_the_rows_that_a_reviewer_fixed(corpus):
    def teachers_answers():
        return json.loads((corpus / "teacher/config.json").read_text())["answers"]

    assert "mauve" not in teachers_answers()
    answer_mauve(corpus, "basic", lambda row: row["method"] == "color")
    augment(corpus, max_rows=5, **BASIC, **TINY)
    assert "mauve" in teachers_answers()
