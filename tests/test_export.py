import csv
import json
import re
import shutil

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kddaug_hf
from kddaug_hf import Corpus, KddaugError, evaluate, export
from kddaug_hf.exports.json_text import values
from kddaug_hf.exports.predictions import PREDICTIONS_SIGNATURE, write_predictions
from kddaug_hf.exports.vqa import official_ids, votes
from sources import SCENES, SPLITS, TINY, write_source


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


def write_questions(folder, name, records):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(json.dumps(records))


def predictions(corpus, split, path):
    rows = Corpus(corpus).table("original", split)
    write_predictions(path, Corpus(corpus), split, rows, ["yes"] * len(rows))
    assert re.search(PREDICTIONS_SIGNATURE, path.read_text())
    return json.loads(path.read_text())


def test_test_dev_answers_come_among_all_the_test_questions(tmp_path):
    for name, ids in (("test-dev2015", [2]), ("test2015", [1, 2, 3])):
        questions = [{"question_id": i, "image_id": i, "question": "Is it?"} for i in ids]
        write_questions(tmp_path / "source", f"v2_OpenEnded_mscoco_{name}_questions.json", {"questions": questions})
    kddaug_hf.import_corpus(tmp_path / "source", tmp_path / "corpus")
    found = predictions(tmp_path / "corpus", "test_dev", tmp_path / "answers.json")
    assert sorted((record["question_id"], record["answer"]) for record in found) == [(1, ""), (2, "yes"), (3, "")]


def test_vizwiz_answers_are_keyed_by_picture(tmp_path):
    asked = {"image": "VizWiz_test_00000007.jpg", "question": "What is this?"}
    answered = {"image": "VizWiz_val_00000001.jpg", "question": "Is it on?", "answers": [{"answer": "yes"}] * 10}
    write_questions(tmp_path / "source", "test.json", [asked])
    write_questions(tmp_path / "source", "val.json", [answered])
    kddaug_hf.import_corpus(tmp_path / "source", tmp_path / "corpus")
    path = tmp_path / "answers.json"
    assert predictions(tmp_path / "corpus", "test", path) == [{"image": asked["image"], "answer": "yes"}]
    assert predictions(tmp_path / "corpus", "validation", path)[0]["image"] == answered["image"]
    assert kddaug_hf.score(path, tmp_path / "corpus")["overall"] == 100


TEXTS = st.none() | st.text(max_size=5)
NESTED = pa.struct({"text": pa.string(), "items": pa.list_(pa.struct({"number": pa.float64(), "text": pa.string()}))})
ITEMS = st.fixed_dictionaries({"number": st.none() | st.floats(allow_nan=False, allow_infinity=False), "text": TEXTS})


@given(st.lists(st.fixed_dictionaries({"text": TEXTS, "items": st.none() | st.lists(ITEMS, max_size=3)}), max_size=4))
def test_json_by_columns_is_the_json_of_each_record(records):
    texts = values(pa.array(records, NESTED)[1:]).to_pylist()
    parsed = [json.loads(text, parse_int=float) for text in texts]
    assert pa.array(parsed, NESTED).to_pylist() == records[1:]
