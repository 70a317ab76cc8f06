import base64
import gzip
import json
import pickle
import re

import numpy as np
import pytest
import torch
from datasets import concatenate_datasets, load_dataset
from PIL import Image

import kddaug_hf
from kddaug_hf import Corpus, KddaugError, import_corpus
from kddaug_hf.corpus.features import FeatureStore
from sources import SCENES, SPLITS, features_of, row, tsv_line, write_source


@pytest.fixture
def source(tmp_path):
    return write_source(tmp_path / "source", SPLITS, SCENES)


def imported(source, **options):
    import_corpus(source, source.parent / "corpus", **options)
    return Corpus(source.parent / "corpus")


def contents(corpus):
    return {name: config["splits"] for name, config in corpus.configs.items()}


def test_rows_keep_their_order_and_get_soft_labels_in_their_peoples_spelling(tmp_path):
    first = row(1, "Who is there?", "x", None, 7) | {
        "human_answers": ["no one"] * 5 + ["No 1"] * 2 + ["man"] * 2 + ["the"]
    }
    splits = {"train": [first, row(1, "How many?", "Two", None, 3)], "test": [row(1, "Who?", "no 1", None, 5)]}
    corpus = imported(write_source(tmp_path / "source", splits, None))
    one, two = corpus.table().to_pylist()
    assert (one["question_id"], one["answer"], one["labels"]) == ("7", "no one", ["no one", "No 1", "man", "the"])
    assert one["scores"] == pytest.approx([1, 0.6, 0.6, 0.3])
    assert one["human_answers"] == first["human_answers"]
    assert (two["answer_type"], two["question_type"], two["method"]) == ("number", "how many", "human")
    assert corpus.table(split="test")["answer"].to_pylist() == ["no 1"]


def test_images_may_have_different_numbers_of_regions(source):
    store = FeatureStore(imported(source))
    features, real = store.gather(store.positions(["3", "1"]))
    assert real.tolist() == [[True, False, False], [True, True, True]]
    assert np.array_equal(features[1], features_of(1, 3).astype(np.float16))
    assert not features[0, 1:].any()


@pytest.mark.parametrize("name", ["ten_columns.tsv", "six_columns.tsv"])
def test_real_features_read_correctly(shared_data, tmp_path, name):
    folder, vocab = shared_data / "bottom-up", shared_data / "vocab"
    lines = [line.split("\t") for line in (folder / name).read_text().splitlines()]
    images = [str(int(line[0].split("_")[-1])) for line in lines]
    source = write_source(tmp_path / "source", {"train": [row(i, "What is it?", "x", None) for i in images]}, None)
    vocabularies = {f"{kind}_vocab": vocab / f"{kind}_vocab.txt" for kind in ("objects", "attributes")}
    corpus = imported(source, features=folder / name, images=folder, **vocabularies)

    store = FeatureStore(corpus)
    expected = np.stack([np.frombuffer(base64.b64decode(line[-1]), "<f4").reshape(36, 2048) for line in lines])
    assert np.array_equal(store.gather(store.positions(images))[0], expected.astype(np.float16))
    assert ("objects" in corpus.configs) == (name == "ten_columns.tsv")
    for found in corpus.table("objects").to_pylist() if "objects" in corpus.configs else ():
        with Image.open(folder / f"COCO_train2014_{int(found['image_id']):012d}.jpg") as picture:
            assert (found["width"], found["height"]) == picture.size
        assert 0.9 < np.max(found["boxes"], 0)[2:].min() <= 1
        if found["image_id"] == "84002":  # A bedroom with blue walls.
            assert {("wooden", "bed"), ("blue", "wall")} <= set(zip(found["attributes"], found["names"], strict=True))


def save_pth(source, convert):
    (source / "features.tsv").unlink()
    for image in SCENES:
        arrays = {
            "image_feature": features_of(image, 2),
            "spatial_feature": np.array([[0.1, 0.2, 0.5, 1, 0.4, 0.8]] * 2, np.float32),
            "cls_score": np.array([[1, 0.9], [0, 0.5]]),
            "attr_score": np.array([[0, 0.1], [2, 0.7]]),
        }
        torch.save({name: convert(array) for name, array in arrays.items()}, source / f"{image}.pth")


@pytest.mark.parametrize("convert", [torch.from_numpy, np.asarray])
def test_pth_ids_count_from_one(source, convert):
    save_pth(source, convert)
    write_source(source, SPLITS, SCENES, columns=6)  # The files that name objects win.
    found = imported(source).table("objects").to_pylist()[0]
    assert (found["names"], found["attributes"]) == (["dog", None], [None, "blue"])
    assert found["boxes"][0] == pytest.approx([0.1, 0.2, 0.5, 1])


def test_a_pth_file_cannot_run_code(source, tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    save_pth(source, torch.from_numpy)
    (source / "2.pth").write_bytes(pickle.dumps(Payload(), protocol=2))
    with pytest.raises(KddaugError, match=r"2\.pth .* not loaded"):
        imported(source)
    assert not (tmp_path / "ran").exists()


def gzipped(path):
    path.with_name(path.name + ".gz").write_bytes(gzip.compress(path.read_bytes()))
    path.unlink()


def windows(path):
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")


def through_a_data_frame(path):
    if path.suffix == ".tsv":
        path.write_text("".join('"' + line.replace("\t", '"\t"') + '"\t\n' for line in path.read_text().splitlines()))
    else:
        path.write_text(re.sub(r'_id": "(\d+)"', r'_id": \1.0', path.read_text()))


@pytest.mark.parametrize(
    "resave", [gzipped, windows, through_a_data_frame, lambda path: path.rename(path.with_name(path.name.upper()))]
)
def test_files_saved_another_way_give_the_same_corpus(source, resave):
    clean = contents(imported(source))
    for path in list(source.iterdir()):
        resave(path)
    assert contents(imported(source)) == clean


def test_the_vqa_v2_layout_and_a_test_split_without_answers(source):
    clean = imported(source).table()
    for kind, name in (("questions", "v2_OpenEnded_mscoco"), ("annotations", "v2_mscoco")):
        path = source / f"vqacp_v2_train_{kind}.json"
        (source / f"{name}_train2014_{kind}.json").write_text(
            json.dumps({"info": {}, kind: json.loads(path.read_text())})
        )
        path.unlink()
    (source / "vqacp_v2_test_annotations.json").unlink()
    corpus = imported(source)
    assert corpus.table() == clean
    assert corpus.table(split="test")["answer"].to_pylist() == [None]


def test_validation_is_split_off_by_image(world, tmp_path):
    source = tmp_path / "source"
    source.mkdir()
    for path in world.glob("demo_train_*"):
        (source / path.name).write_bytes(path.read_bytes())
    corpus = imported(source, validation=0.25)
    train, validation = (set(corpus.table(split=s)["image_id"].to_pylist()) for s in ("train", "validation"))
    assert len(train | validation) == 80 and 10 < len(validation) < 30 and not train & validation


def test_a_question_without_features_is_named_and_nothing_is_written(tmp_path):
    source = write_source(tmp_path / "source", SPLITS, {image: SCENES[image] for image in (1, 3)})
    with pytest.raises(KddaugError, match=r"no features for image 2, which 2 of the train questions .*21"):
        imported(source)
    assert not (tmp_path / "corpus").exists()


def test_a_line_cut_anywhere_is_refused_by_file_and_line(source):
    head, last = (source / "features.tsv").read_text().rstrip("\n").rsplit("\n", 1)
    for length in range(1, len(last)):
        (source / "features.tsv").write_text(f"{head}\n{last[:length]}")
        with pytest.raises(KddaugError, match=r"features\.tsv, line 3 .*cut short"):
            imported(source)
    assert not (source.parent / "corpus").exists()


def test_a_whole_line_replaces_its_damaged_twin(source):
    clean = contents(imported(source))
    tsv = source / "features.tsv"
    tsv.write_text(tsv_line(2, SCENES[2])[:-9] + "\n" + tsv.read_text())
    assert contents(imported(source)) == clean


def test_six_columns_can_be_imported_but_not_augmented(tmp_path):
    source = write_source(tmp_path / "source", SPLITS, SCENES, columns=6)
    with pytest.raises(KddaugError, match="six-column"):
        kddaug_hf.augment(source, tmp_path / "corpus")
    assert not (tmp_path / "corpus").exists()
    assert list(imported(source).configs) == ["original", "features"]
    with pytest.raises(KddaugError, match="six-column"):
        kddaug_hf.augment(tmp_path / "corpus")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("objects_vocab.txt", "dog\n", r"line 1 \(image 1\): id 3 is outside the 1 lines"),
        ("objects_vocab.txt", "__background__\ndog\ncat\n", "unclear where ids start"),
        ("objects_vocab.txt", "dog\n\ncat\n", "line 2 is empty"),
        ("vqacp_v2_test_annotations.json", '[{"question_id": 31, "answers": [', "damaged"),
        ("vqacp_v2_test_annotations.json", '[{"question_id": 32, "answers": ["red"]}]', r"\(31\).*\(32\)"),
        ("vqacp_v2_test_questions.json", '[{"question_id": 31, "image_id": 3}]', "record 1: `question` is missing"),
        ("vqacp_v1_test_questions.json", "[]", "keep one dataset in a folder"),
    ],
)
def test_bad_files_are_named_and_leave_the_earlier_corpus_whole(source, name, content, message):
    before = contents(imported(source))
    (source / name).write_text(content)
    with pytest.raises(KddaugError, match=message):
        imported(source)
    assert contents(Corpus(source.parent / "corpus")) == before


def test_out_never_overwrites_other_files(source, tmp_path):
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus" / "README.md").write_text("mine")
    with pytest.raises(KddaugError, match="holds other files"):
        imported(source)
    assert (tmp_path / "corpus" / "README.md").read_text() == "mine"


def test_an_update_interrupted_after_its_commit_is_finished_on_opening(source, monkeypatch):
    imported(source)
    write_source(source, {"train": SPLITS["train"][:1]}, SCENES)  # The test files stay.

    def interrupted(self, target):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("pathlib.Path.replace", interrupted)
        imported(source)
    corpus = Corpus(source.parent / "corpus")
    assert len(corpus.table()) == corpus.require("original")["rows"] == 1


def test_load_dataset_reads_every_config_and_never_stale_rows(corpus):
    original, default = load_dataset(str(corpus), "original"), load_dataset(str(corpus), split="train")
    assert list(original) == ["train", "validation", "test"]
    assert len(concatenate_datasets([original["train"], default])) == 320 + Corpus(corpus).require("basic")["rows"]
    assert load_dataset(str(corpus), "images", split="train")[0]["image"].size == (192, 192)
    kddaug_hf.augment(corpus, teacher=corpus / "teacher", recipe="basic", paraphrases=0, max_rows=7)
    assert len(load_dataset(str(corpus), "basic", split="train")) == 7


def test_a_new_import_never_removes_a_split_or_the_features(source):
    before = contents(imported(source, validation=0.5))
    (source / "features.tsv").unlink()
    with pytest.raises(KddaugError, match="validation split and objects and features this source would remove"):
        imported(source)
    assert contents(Corpus(source.parent / "corpus")) == before


def test_only_folders_inside_the_source_name_a_split(tmp_path):
    for folder in (tmp_path / "test", tmp_path / "test/val"):
        folder.mkdir()
        (folder / "questions.json").write_text('[{"question_id": 1, "image_id": 1, "question": "Why?"}]')
    assert list(imported(tmp_path / "test").splits()) == ["train", "validation"]


@pytest.mark.parametrize("kind", ["tsv", "pth"])
def test_features_are_found_among_pictures_and_stray_files(source, kind):
    if kind == "pth":
        save_pth(source, torch.from_numpy)
    Image.new("RGB", (4, 4)).save(source / "1.png")
    for name in ("notes.tsv", "model.pth"):
        (source / name).write_text("Monday\t12\n")
    assert imported(source).require("features")["rows"] == 3


def test_vqa_v1s_multiple_choice_twin_is_passed_over(source):
    path = (source / "vqacp_v2_train_questions.json").rename(source / "OpenEnded_mscoco_train2014_questions.json")
    (source / "MultipleChoice_mscoco_train2014_questions.json").write_text(path.read_text())
    assert imported(source).manifest["source"]["files"][0] == path.name
