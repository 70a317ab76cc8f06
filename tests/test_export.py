import csv
import json
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest
from datasets import load_dataset
from hypothesis import given
from hypothesis import strategies as st

import kddaug_hf
from kddaug_hf import Corpus, KddaugError, evaluate, export
from kddaug_hf.exports.vqa import official_ids, votes
from sources import SCENES, SPLITS, TINY, relabel, write_source


def turns_of(conversations):
    return sorted(
        (row["image_id"], question["content"][-1]["text"], answer["content"][0]["text"])
        for row in conversations
        for question, answer in zip(row["messages"][::2], row["messages"][1::2], strict=True)
    )


def test_conversations_hold_every_row_and_each_picture_once(corpus, tmp_path):
    rows = Corpus(corpus).table("basic").to_pylist()
    export(corpus, "basic", tmp_path / "trl", format="trl", as_config="chat")
    export(corpus, "basic", tmp_path / "one.parquet", format="trl")
    loaded = [load_dataset(str(tmp_path / "trl"), split="train"), load_dataset(str(corpus), "chat", split="train")]
    for conversations in (*loaded, pq.read_table(tmp_path / "one.parquet").to_pylist()):
        assert turns_of(conversations) == sorted((r["image_id"], r["question"], r["answer"]) for r in rows)
        assert len(conversations) == len({r["image_id"] for r in rows})
    for first in (conversations[0] for conversations in loaded):
        assert [picture.size for picture in first["images"]] == [(192, 192)]
        assert [message["role"] for message in first["messages"][:3]] == ["user", "assistant", "user"]
        assert [part["type"] for message in first["messages"][:3] for part in message["content"]] == [
            "image",
            *["text"] * 3,
        ]


def test_conversations_never_outlive_their_rows(corpus):
    export(corpus, "basic", as_config="chat")
    with pytest.raises(KddaugError, match="another kind of config"):
        export(corpus, "original", as_config="basic")
    relabel(corpus, max_rows=3)
    assert "chat" not in Corpus(corpus).configs
    assert not (corpus / "chat").exists()


def test_vqa_files_have_the_official_layout_and_read_back(augmented, tmp_path):
    for config in ("original", "basic"):
        export(augmented, config, tmp_path / config, format="vqa")
        kddaug_hf.import_corpus(tmp_path / config, tmp_path / f"{config}-again")
        columns = ["question_id", "image_id", "question", "question_type", "answer_type", "answer", "method"]
        for split in Corpus(augmented).splits(config):
            assert Corpus(tmp_path / f"{config}-again").table("original", split, columns) == Corpus(augmented).table(
                config, split, columns
            )
    content = json.loads((tmp_path / "basic/vqa_train_annotations.json").read_text())
    assert "Model-labelled" in content["info"]["description"]
    assert {(type(a["question_id"]), type(a["image_id"]), len(a["answers"])) for a in content["annotations"]} == {
        (int, int, 10)
    }
    assert official_ids(["7", "007", 'n"1']).to_pylist() == ["7", '"007"', '"n\\"1"']


@given(st.lists(st.floats(0, 1, width=32), min_size=1, max_size=12))
def test_ten_votes_follow_a_soft_label(scores):
    both = votes(np.array([0.74, 0.26, *sorted(scores, reverse=True)]), np.array([2, len(scores)])).tolist()
    assert both[:2] == [7, 3]
    counts = both[2:]
    assert sum(counts) == 10
    assert counts == sorted(counts, reverse=True)


def test_predictions_are_written_for_a_test_split_without_answers(tmp_path):
    source, corpus, path = write_source(tmp_path / "source", SPLITS, SCENES), tmp_path / "corpus", tmp_path / "p.json"
    (source / "vqacp_v2_test_annotations.json").unlink()
    kddaug_hf.import_corpus(source, corpus)
    kddaug_hf.train(corpus, tmp_path / "model", **TINY)
    for _ in range(2):
        assert evaluate(tmp_path / "model", corpus, predictions=path)["overall"] is None
    (record,) = json.loads(path.read_text())
    assert record in [{"question_id": 31, "answer": answer} for answer in ("2", "blue", "no")]
    with pytest.raises(KddaugError, match="has no answers"):
        evaluate(tmp_path / "model", corpus)
    with pytest.raises(KddaugError, match="not written by this command"):
        evaluate(tmp_path / "model", corpus, predictions=source / "vqacp_v2_test_questions.json")
    with pytest.raises(KddaugError, match="no `images` config"):
        export(corpus, "original", tmp_path / "trl", format="trl")


def test_an_export_never_overwrites_other_files(augmented, tmp_path):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(KddaugError, match="holds other files"):
        export(augmented, "basic", tmp_path, format="trl")
    export(augmented, "original", tmp_path / "vqa", format="vqa")
    with pytest.raises(KddaugError, match="holds an export of original"):
        export(augmented, "basic", tmp_path / "vqa", format="vqa")


def test_a_sheet_has_every_row_and_no_formula(tmp_path):
    answers = {"=1+1": "'=1+1", "-5": "-5", "-A1": "'-A1", "@home": "'@home", 'café, "hot"': 'café, "hot"'}
    with (tmp_path / "questions.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(
            [("image_id", "question", "answer"), *((i, "What is it?", answer) for i, answer in enumerate(answers))]
        )
    kddaug_hf.import_corpus(tmp_path / "questions.csv", tmp_path / "corpus")
    export(tmp_path / "corpus", "original", tmp_path / "new.CSV")
    with (tmp_path / "new.CSV").open(newline="", encoding="utf-8-sig") as file:
        found = [(row["image_id"], row["answer"]) for row in csv.DictReader(file)]
    assert found == [(str(i), shown) for i, shown in enumerate(answers.values())]
    for name, kind in (("a.csv", "vqa"), ("a.json", "vqa"), ("a.xlsx", None), ("folder", "csv")):
        with pytest.raises(KddaugError, match="does not fit"):
            export(tmp_path / "corpus", "original", tmp_path / name, format=kind)


@pytest.mark.parametrize(("name", "kind"), [("vqa", "vqa"), ("chat", "trl"), ("chat.parquet", "trl"), ("a.csv", "csv")])
def test_an_export_inside_the_source_is_not_imported_with_it(augmented, photos, tmp_path, name, kind):
    source = shutil.copytree(photos, tmp_path / "source")
    kddaug_hf.import_corpus(source, tmp_path / "before")
    export(augmented, "basic", source / "train" / name, format=kind)
    kddaug_hf.import_corpus(source, tmp_path / "after")
    assert Corpus(tmp_path / "after").table() == Corpus(tmp_path / "before").table()
    if kind != "trl":
        kddaug_hf.import_corpus(source / "train" / name, tmp_path / "export")
        assert len(Corpus(tmp_path / "export").table()) == len(Corpus(augmented).table("basic"))
