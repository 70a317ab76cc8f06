"""Each export imports back to the same rows and provenance."""

import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from private_pictures import noise, saved

import kddaug_hf
from kddaug_hf import Corpus, export
from kddaug_hf.corpus.schema import row_table
from kddaug_hf.corpus.writer import update_corpus

HUMAN = {"method": "human", "label_source": "human", "question_type": "what is", "answer_type": "other"}
NEW = HUMAN | {"method": "what", "source_question_id": "1", "confidence": 0.7, "nouns": ["cell"]}


def human(question_id, image_id, question, answer, **more):
    label = {"answer": answer, "labels": [answer], "scores": [1.0], "human_answers": [answer]}
    return HUMAN | {"question_id": question_id, "image_id": image_id, "question": question} | label | more


def new(question_id, image_id, question, labels, label_source):
    label = {"answer": labels[0], "labels": labels, "scores": [0.7, 0.2][: len(labels)], "label_source": label_source}
    return NEW | {"question_id": question_id, "image_id": image_id, "question": question} | label


ROWS = {
    "train": [
        human("1", "scan.a", "What is the status?", "HER2-"),
        human("007", "scan.a", "What is it?", "B", choices=["B", "A.", "none"], context="An <image>.\nOf a cell."),
        human("3", "42", 'What is "caf\u00e9"? Answer briefly.', "=1+1"),
        new("9223372036854775807", "42", "What is the status?", ["<5", "HER2-"], "teacher"),
        new("9223372036854775806", "42", "What is on top?", ["a cell."], "rule"),
        new("9223372036854775805", "scan.a", "What is on top?", ["007"], "reviewer"),
    ],
    "test": [human("4", "other", "What is the status?", "HER2+")],
}


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """A corpus with every kind of answer, and with text that a reader might want to tidy."""
    folder = tmp_path_factory.mktemp("mixed")
    with update_corpus(folder) as update:
        update.replace("original", identity="mixed")
        update.replace("images")
        for split, rows in ROWS.items():
            names = {name for row in rows for name in row}
            update.split("original", split).append(row_table({name: [row.get(name) for row in rows] for name in names}))
        for seed, (image, split) in enumerate([("scan.a", "train"), ("42", "train"), ("other", "test")]):
            picture = {"bytes": saved(noise(seed=seed), "PNG")}
            update.split("images").append_row(image_id=image, image=picture, split=split)
    return folder


def by_id(table, key="question_id"):
    return {row[key]: row for row in table.to_pylist()}


@pytest.mark.parametrize(
    ("out", "options"),
    [
        *(
            ("out", {"format": kind, "turns": turns})
            for kind in ("trl", "llava", "llamafactory")
            for turns in ("one", "all")
        ),
        ("out", {"format": "vqa"}),
        ("out.parquet", {"split": "train"}),
        ("out.csv", {"split": "train"}),
    ],
    ids=str,
)
def test_an_export_imports_back_to_the_same_rows(mixed, tmp_path, out, options):
    export(mixed, "original", tmp_path / out, **options)
    kddaug_hf.import_corpus(tmp_path / out, tmp_path / "again")
    before, after = Corpus(mixed), Corpus(tmp_path / "again")
    assert list(after.splits()) == (["train"] if "split" in options else list(ROWS))
    for split in after.splits():
        assert by_id(after.table("original", split)) == by_id(before.table("original", split))
    if options.get("format") != "vqa":
        stored = by_id(before.table("images"), "image_id")
        assert len(after.table("images")) == len(after.splits()) + 1
        for image, row in by_id(after.table("images"), "image_id").items():
            assert row["image"]["bytes"] == stored[image]["image"]["bytes"]


def test_people_and_templates_stay_apart_in_clevrs_layout(tmp_path):
    stored = shutil.copytree(Path(__file__).parent / "stored/v1/scenes", tmp_path / "corpus")
    export(stored, "original,templates", tmp_path / "out", format="clevr", split="train")
    kddaug_hf.import_corpus(tmp_path / "out", tmp_path / "again")
    expected = by_id(Corpus(stored).table("original")) | by_id(Corpus(stored).table("templates"))
    assert by_id(Corpus(tmp_path / "again").table()) == expected
    assert {row["label_source"] for row in expected.values()} == {"human", "rule"}


class SaysHer2Minus:
    identity = "constant"

    def answer(self, pairs):
        return [[("HER2-", 1.0)]] * len(pairs)


def test_a_held_out_row_that_a_model_answered_is_not_scored(mixed, tmp_path):
    export(mixed, "original", tmp_path / "test.parquet", split="train")
    kddaug_hf.import_corpus(tmp_path / "test.parquet", tmp_path / "again")
    scores = kddaug_hf.evaluate(SaysHer2Minus(), tmp_path / "again")
    assert (scores["rows"], scores["left_out"], scores["overall"]) == (4, 2, 25)


@pytest.mark.parametrize(("config", "label_source"), [("original", "human"), ("balanced", "teacher")])
def test_exported_conversations_without_provenance_are_told_by_their_folder(mixed, tmp_path, config, label_source):
    export(mixed, "original", tmp_path / "out", turns="all", split="test")
    path = tmp_path / "out/data/test-00000.parquet"
    pq.write_table(pq.read_table(path).drop_columns("provenance"), path)
    (tmp_path / "out/.kddaug-trl").write_text(f"{config} (test)")
    kddaug_hf.import_corpus(tmp_path / "out", tmp_path / "again")
    assert Corpus(tmp_path / "again").table("original", "test")["label_source"].to_pylist() == [label_source]
