import io
import json
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest
from datasets import load_dataset
from PIL import Image
from private_pictures import SECRET, write_photos
from trl import SFTConfig

import kddaug_hf
from kddaug_hf import Corpus, KddaugError, export
from kddaug_hf.corpus.schema import with_columns
from kddaug_hf.corpus.writer import update_corpus
from kddaug_hf.exports.turns import exported_row
from kddaug_hf.pictures import open_picture
from sources import relabel, run_snippet

LAYOUTS = [(kind, turns) for kind in ("trl", "llava", "llamafactory") for turns in ("one", "all")]


def read_as_trainer(folder, kind, split="train"):
    """Each record with its picture in RGB and its texts, found in the way of that trainer's own loader."""
    if kind == "trl":
        for record in load_dataset(str(folder), split=split):
            messages = record.get("messages") or record["prompt"] + record["completion"]
            assert [message["role"] for message in messages] == ["user", "assistant"] * (len(messages) // 2)
            parts = [part for message in messages for part in message["content"]]
            assert [part["type"] for part in parts] == ["image"] + ["text"] * len(messages)
            yield record, record["images"][0].convert("RGB"), [part["text"] for part in parts[1:]]
        return
    if kind == "llava":
        records = json.loads((folder / f"{split}.json").read_text())
        column, role, content, speakers = "conversations", "from", "value", ["human", "gpt"]
    else:
        entry = json.loads((folder / "dataset_info.json").read_text())[f"kddaug_{split}"]
        assert (entry["formatting"], entry["columns"]["images"]) == ("sharegpt", "images")
        records = load_dataset("json", data_files=str(folder / entry["file_name"]), split="train")
        column, tags = entry["columns"]["messages"], entry["tags"]
        role, content, speakers = tags["role_tag"], tags["content_tag"], [tags["user_tag"], tags["assistant_tag"]]
    for record in records:
        texts = [message[content] for message in record[column]]
        assert [message[role] for message in record[column]] == speakers * (len(texts) // 2)
        assert ["".join(texts).count(mark) for mark in ("<image>", "<video>")] == [1, 0]
        picture = Image.open(folder / (record["image"] if kind == "llava" else record["images"][0])).convert("RGB")
        yield record, picture, [texts[0].removeprefix("<image>").lstrip("\n"), *texts[1:]]


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    """A corpus of pictures that trainers would misread. One row has choices and a context."""
    folder = tmp_path_factory.mktemp("private")
    names = ["jpeg with profile", "16-bit png", "transparent webp", "float tiff", "gif"]
    kddaug_hf.import_corpus(write_photos(folder / "source", names), folder / "corpus")
    rows = Corpus(folder / "corpus").table()
    others = [None] * (len(rows) - 1)
    rows = with_columns(rows, choices=[["yes", "no"], *others], context=["An <image> or a <video>.", *others])
    with update_corpus(folder / "corpus") as update:
        update.replace("original", identity="edited")
        update.split("original").append(rows)
    return folder / "corpus"


@pytest.mark.parametrize(("kind", "turns"), [("trl", "all"), ("llava", "one"), ("llamafactory", "all")])
def test_several_configs_become_one_set_of_conversations(augmented, tmp_path, kind, turns):
    export(augmented, "original, basic", tmp_path / "out", format=kind, turns=turns)
    corpus = Corpus(augmented)
    for split, configs in (("train", ["original", "basic"]), ("test", ["original"])):
        rows = [row for config in configs for row in corpus.table(config, split).to_pylist()]
        found = list(read_as_trainer(tmp_path / "out", kind, split))
        assert len(found) == (len(rows) if turns == "one" else len({row["image_id"] for row in rows}))
        assert sorted(
            (record["image_id"], provenance["question_id"], provenance["method"], question, answer)
            for record, _, texts in found
            for provenance, question, answer in zip(record["provenance"], texts[::2], texts[1::2], strict=True)
        ) == sorted((r["image_id"], r["question_id"], r["method"], r["question"], r["answer"]) for r in rows)
    assert f"{len(corpus.table('basic')):,} rows are model-labelled" in (tmp_path / "out/README.md").read_text()


@pytest.mark.parametrize(("kind", "turns"), LAYOUTS)
def test_a_trainer_sees_what_a_person_does_and_nothing_private(private, tmp_path, kind, turns):
    export(private, "original", tmp_path / "out", format=kind, turns=turns)
    stored = {row["image_id"]: row["image"]["bytes"] for row in Corpus(private).table("images").to_pylist()}
    found = list(read_as_trainer(tmp_path / "out", kind))
    for record, picture, _ in found:
        assert np.array_equal(picture, open_picture(stored[record["image_id"]]))
    question = "An < image> or a < video>.\nIs it a photo?\nChoices:\nA. yes\nB. no"
    record, _, texts = found[0]
    assert texts[:2] == [question, "yes"]
    assert exported_row(record["provenance"][0], question, "yes")["context"] == "An <image> or a <video>."
    assert exported_row(record["provenance"][0], question, "no") is None

    for path in (path for path in (tmp_path / "out").rglob("*") if path.is_file()):
        content = repr(pq.read_table(path).to_pylist()).encode() if path.suffix == ".parquet" else path.read_bytes()
        assert SECRET not in content
        assert b".photo" not in content  # That is in each source file's name, behind the image's id.


def test_a_pair_that_two_configs_have_is_exported_once(corpus, tmp_path):
    relabel(corpus, name="fewer", max_rows=10)
    export(corpus, "fewer,basic", tmp_path / "out", format="llava")
    ids = [record["id"] for record in json.loads((tmp_path / "out/train.json").read_text())]
    assert sorted(ids) == sorted(Corpus(corpus).table("basic")["question_id"].to_pylist())


@pytest.mark.parametrize("turns", ["one", "all"])
def test_a_file_and_a_config_hold_their_pictures(private, tmp_path, turns):
    corpus = shutil.copytree(private, tmp_path / "corpus")
    export(corpus, "original", tmp_path / "one.parquet", as_config="chat", turns=turns)
    rows = pq.read_table(tmp_path / "one.parquet")
    assert rows == Corpus(corpus).table("chat")
    assert len(load_dataset(str(corpus), "chat", split="train")) == (10 if turns == "one" else 5)
    assert ("prompt" in rows.column_names) == (turns == "one")
    for (picture,) in rows["images"].to_pylist():
        assert (picture["path"], SECRET in picture["bytes"]) == (None, False)
        Image.open(io.BytesIO(picture["bytes"])).load()


def test_a_new_export_has_one_turn_and_a_repeated_one_keeps_its_own(private, tmp_path):
    export(private, "original", tmp_path / "new")
    export(private, "original", tmp_path / "earlier", turns="all")
    export(private, "original", tmp_path / "earlier")
    assert "prompt" in load_dataset(str(tmp_path / "new"), split="train").column_names
    assert "messages" in load_dataset(str(tmp_path / "earlier"), split="train").column_names
    with pytest.raises(KddaugError, match="holds an export of"):
        export(private, "original", tmp_path / "new", turns="all")
    with pytest.raises(KddaugError, match="has no conversations"):
        export(private, "original", tmp_path / "vqa", format="vqa", turns="one")

    (tmp_path / "elsewhere").mkdir()
    moved = (tmp_path / "new").rename(tmp_path / "elsewhere/new")
    assert load_dataset(str(moved), split="train")[0]["images"][0].size == (24, 40)


def test_a_picture_that_was_taken_out_leaves_a_repeated_export(tmp_path):
    for names in (["jpeg with profile", "gif"], ["jpeg with profile"]):
        shutil.rmtree(tmp_path / "source", ignore_errors=True)
        kddaug_hf.import_corpus(write_photos(tmp_path / "source", names), tmp_path / "corpus")
        export(tmp_path / "corpus", "original", tmp_path / "out", format="llava")
        (tmp_path / "out/images/mine.txt").touch()
        assert len(list((tmp_path / "out/images").iterdir())) == len(names) + 1


def test_conversations_never_outlive_their_rows(corpus):
    export(corpus, "basic", as_config="chat")
    with pytest.raises(KddaugError, match="another kind of config"):
        export(corpus, "original", as_config="basic")
    relabel(corpus, max_rows=3)
    assert "chat" not in Corpus(corpus).configs
    assert not (corpus / "chat").exists()


def test_the_real_sft_trainer_learns_the_answers_with_the_lines_on_the_card(private, tiny, tmp_path, monkeypatch):
    def quick_settings(*arguments, **options):
        quick = {"max_steps": 8, "learning_rate": 0.01, "logging_steps": 1, "save_strategy": "no", "report_to": []}
        return SFTConfig(*arguments, **options, **quick)

    export(private, "original", tmp_path / "out")
    monkeypatch.chdir(tmp_path / "out")
    monkeypatch.setattr("trl.SFTConfig", quick_settings)
    card = (tmp_path / "out/README.md").read_text()
    trainer = run_snippet(card.replace("YOUR_MODEL", str(tiny("llava"))))["trainer"]
    losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
    assert losses[-1] < 0.9 * losses[0]

    row = trainer.train_dataset[3]
    row["prompt"][0]["content"][1]["text"] += " photo" * 1024  # As many tokens as some models make of one picture.
    batch = trainer.data_collator([row])
    learnt = trainer.processing_class.decode(batch["labels"][batch["labels"] != -100], skip_special_tokens=True)
    assert learnt == "1 ."  # The answer and the end of its turn, without the question.
    assert batch["pixel_values"].shape[0] == 1
