"""What reviewers fixed teaches the next teacher."""

import csv

from kddaug_hf import augment, export, predict, review
from photo_folders import label, photos_of, save

QUICK = {"max_steps": 2, "precision": "fp32", "min_confidence": 0}


def test_a_fitted_teacher_learns_an_answer_that_only_a_reviewer_gave(default_models, tmp_path):
    source = tmp_path / "source"
    corpus = tmp_path / "corpus"
    label(source, photos_of(range(12)), nouns=[])
    picture = save(source / "unlabelled", photos_of(range(90, 100))) / "p99.png"
    augment(source, corpus, **QUICK)
    assert "mauve" not in predict(corpus / "teacher", picture, "What is this?")["labels"]

    export(corpus, "balanced", tmp_path / "sheet.csv")
    with (tmp_path / "sheet.csv").open(encoding="utf-8-sig") as file:
        fixed = [row | {"answer": "mauve"} for row in csv.DictReader(file) if row["image_id"] == "p99"]
    with (tmp_path / "fixed.csv").open("w", newline="") as file:
        sheet = csv.DictWriter(file, fixed[0])
        sheet.writeheader()
        sheet.writerows(fixed)
    review(corpus, tmp_path / "fixed.csv")
    augment(corpus, **QUICK)
    assert "mauve" in predict(corpus / "teacher", picture, "What is this?")["labels"]
