import json
import shutil
import sys

import pyarrow as pa
import pytest
import torch
from datasets import load_dataset

import kddaug_hf
from kddaug_hf import Corpus, KddaugError, augment
from kddaug_hf.cli.main import main
from kddaug_hf.corpus.features import FeatureStore
from kddaug_hf.corpus.pictures import PictureStore
from kddaug_hf.models.blip.spelling import mend
from kddaug_hf.models.detector import Detector, distinct_boxes
from kddaug_hf.models.predictor import Predictor
from kddaug_hf.models.storage import StoredModel
from kddaug_hf.pipeline import teacher_choice
from kddaug_hf.pipeline.plan import make_plan
from kddaug_hf.settings.augmenting import AugmentSettings
from kddaug_hf.settings.names import TEACHER
from kddaug_hf.teachers.pretrained import picture_teacher
from kddaug_hf.text.questions import question_type
from kddaug_hf.transforms import Detect, Label, detector_nouns
from sources import SCENES, SPLITS, TINY, flags, row, rows_table, run_on_two_processes, write_source

QUESTIONS = ["Is there a dog?", "How many circles are there in the picture?", "Red?", "What color is the square?"]


@pytest.fixture(scope="module")
def pictures(augmented, tmp_path_factory):
    return PictureStore(Corpus(shutil.copytree(augmented, tmp_path_factory.mktemp("seen") / "corpus")))


@pytest.fixture(scope="module")
def pairs():
    asked = [(str(image), question) for question in QUESTIONS for image in range(1, 9)]
    return pa.Table.from_pylist([{"image_id": i, "question": q, "question_type": question_type(q)} for i, q in asked])


@pytest.fixture(scope="module")
def from_photos(photos, default_models, tmp_path_factory):
    folder = tmp_path_factory.mktemp("from-photos") / "corpus"
    return folder, augment(photos, folder, min_confidence=0, train_teacher=True, **TINY)


def test_a_classifier_gives_its_own_answers_whatever_the_batch(tiny, pictures, pairs):
    teacher = picture_teacher(str(tiny("vilt")), pictures, "fp32")
    inputs = teacher.processor(pictures["1"], QUESTIONS[0], return_tensors="pt")
    alone = dict(
        zip(teacher.model.config.id2label.values(), teacher.model(**inputs).logits[0].sigmoid().tolist(), strict=True)
    )
    assert dict(teacher.answer(pairs)[0]) == pytest.approx(alone, abs=1e-4)


@pytest.mark.parametrize("kind", ["blip", "blip2", "vilt"])
def test_a_pretrained_teacher_mixes_with_ours_and_keeps_its_own_words(tiny, pictures, pairs, augmented, kind):
    corpus, theirs = Corpus(augmented), picture_teacher(str(tiny(kind)), pictures, "fp32")
    ours = Predictor(StoredModel(augmented / "teacher").load(), FeatureStore(corpus), "fp32")

    def scores(teachers, weights):
        rows = Label(teachers, corpus.table(), weights=weights, max_labels=999)(pairs).to_pylist()
        answered = {(r["image_id"], r["question"]): dict(zip(r["labels"], r["scores"], strict=True)) for r in rows}
        return [answered.get((pair["image_id"], pair["question"]), {}) for pair in pairs.to_pylist()]

    alone = scores([theirs], "dynamic")
    assert {answer for label in alone for answer in label} - set(ours.answers)
    for mixed, one, other in zip(scores([theirs, ours], "1,0,1"), alone, scores([ours], "0,1"), strict=True):
        expected = {answer: (one.get(answer, 0) + other.get(answer, 0)) / 2 for answer in one | other}
        assert {answer: mixed.get(answer, 0) for answer in expected} == pytest.approx(expected, abs=1e-5)
    assert all(scores([theirs, ours], "dynamic"))


@pytest.mark.parametrize(
    ("text", "mended"),
    [
        ("1 : 55", "1:55"),
        ("she ' s not", "she's not"),
        ("t - shirt", "t-shirt"),
        ("$ 2. 50", "$2.50"),
        ("red, white", "red, white"),
    ],
)
def test_a_generators_text_is_mended(text, mended):
    assert mend(text) == mended


@pytest.mark.parametrize("kind", ["owlvit", "owlv2"])
def test_detection_maps_over_pictures_and_equals_the_stock_model(tiny, augmented, pictures, kind):
    detector = Detector(str(tiny(kind)), ["circle", "red square", "a " * 30], "fp32")
    inputs = detector._processor(
        text=[["circle", "red square"]], images=pictures["1"], padding=True, return_tensors="pt"
    )
    stock = detector._model(**inputs).logits[0].sigmoid().amax(0)
    torch.testing.assert_close(detector(pictures["1"]).peaks[:2], stock, atol=1e-4, rtol=0)

    detect, images = Detect(detector), load_dataset(str(augmented), "images", split="train").select(range(3))
    options = {"batched": True, "remove_columns": ["image"], "features": detect.features}
    found = list(images.map(detect, **options))
    assert [r["names"] for r in images.to_iterable_dataset().map(detect, **options)] == [r["names"] for r in found]
    assert all(len(r["names"]) >= r["shape"][0] and not set(r["absent"]) & set(r["names"][:1]) for r in found)


def test_overlapping_boxes_count_once():
    boxes = torch.tensor([[0, 0, 0.5, 0.5], [0, 0, 0.5, 0.55], [0.4, 0.4, 1, 1]])
    assert distinct_boxes(boxes, torch.tensor([0.2, 0.9, 0.5])).tolist() == [1, 2]


def test_the_detector_looks_for_compounds_too():
    rows = [
        row(1, "Is the hot dog on a tennis racket?", "no", ["dog", "tennis", "racket"]),
        row(1, "Why a dog?", "x", ["dog"]),
    ]
    assert detector_nouns(rows_table(rows)) == ["dog", "hot dog", "racket", "tennis", "tennis racket"]


def test_photos_alone_are_enough(from_photos):
    folder, summary = from_photos
    assert summary["config"] == "balanced"
    assert {"detect", "nouns", "compose", "label", "balance"} <= {step["name"] for step in summary["steps"]}
    assert {"objects", "features", "balanced"} <= Corpus(folder).configs.keys()


def test_the_better_teacher_is_chosen_and_named(from_photos, tmp_path, monkeypatch):
    folder = shutil.copytree(from_photos[0], tmp_path / "corpus")
    monkeypatch.setattr(teacher_choice, "_FEWEST_AUDITED", 1)
    summary = augment(folder, recipe="basic", paraphrases=0, max_rows=20, **TINY)
    assert summary["decisions"][0].startswith("A pair trained on the data teaches")  # The stand-in for BLIP babbles.
    assert "A pair trained on the data teaches" in (folder / "README.md").read_text()


def test_a_default_pair_must_be_sure_of_its_labels_on_plain_pictures(from_photos, tmp_path, monkeypatch):
    folder = shutil.copytree(from_photos[0], tmp_path / "corpus")
    monkeypatch.setattr(teacher_choice, "_FEWEST_AUDITED", 1)
    monkeypatch.setattr("kddaug_hf.recipes.balanced.better_rules", lambda run, kind, seen, floor: sys.exit(floor))
    for options, floor in (({}, 0.7), ({"train_teacher": True}, 0.3)):
        with pytest.raises(SystemExit) as stopped:
            augment(folder, **options, **TINY)
        assert stopped.value.code == floor


def test_no_teacher_is_trained_that_cannot_win_and_no_picture_is_detected_twice(
    from_photos, photos, tmp_path, monkeypatch
):
    folder = shutil.copytree(from_photos[0], tmp_path / "corpus")
    monkeypatch.setattr(teacher_choice, "_audit_alone", lambda *_: {"rows": 90, "accuracy": 80.0, "prior": 35.0})
    monkeypatch.setattr(teacher_choice, "train_pair", None)
    monkeypatch.setattr(Detector, "__call__", None)
    summary = augment(photos, folder, recipe="basic", paraphrases=0, max_rows=20)
    assert summary["decisions"][0].startswith(f"{TEACHER} teaches")
    assert [model["name"] for model in Corpus(folder).configs["basic"]["models"] if "teacher" in model["role"]] == [
        TEACHER
    ]


def test_the_official_layout_never_gets_the_pretrained_teacher_unasked(world, hub, default_models, tmp_path):
    hub.requests.clear()
    assert "seems to be VQA's own" in augment(world, tmp_path / "corpus", **TINY)["decisions"][0]
    assert not [path for _, path in hub.requests if "blip" in path]


def test_a_student_answers_about_a_new_picture_as_it_does_in_the_corpus(
    from_photos, augmented, photos, tmp_path, capsys
):
    folder, model = from_photos[0], tmp_path / "model"
    kddaug_hf.train(folder, model, augmented="balanced", **TINY)
    first = Corpus(folder).table("original", "validation").slice(0, 1)
    expected = Predictor(StoredModel(model).load(), FeatureStore(Corpus(folder)), "fp32").logits(first).sigmoid().max()
    picture, question = photos / "validation" / f"{first['image_id'][0]}.png", first["question"][0].as_py()
    assert main(["predict", str(model), str(picture), question, "--precision", "fp32", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["confidence"] == pytest.approx(expected.item(), abs=1e-4)
    with pytest.raises(KddaugError, match="trained on imported features"):
        kddaug_hf.predict(augmented / "teacher", picture, question)


def test_features_made_to_evaluate_one_model_serve_no_other_use(from_photos, photos, tmp_path):
    kddaug_hf.train(from_photos[0], model := tmp_path / "model", **TINY)
    shutil.copytree(photos / "validation", tmp_path / "source/train")
    kddaug_hf.import_corpus(tmp_path / "source", folder := tmp_path / "corpus")
    record = json.loads((model / "training.json").read_text())
    for nouns in (["circle"], ["square", "star"]):
        record["detector"]["nouns"] = nouns
        (model / "training.json").write_text(json.dumps(record))
        kddaug_hf.evaluate(model, folder, split="train")
        assert Corpus(folder).configs["features"]["vocabulary"] == nouns
    kddaug_hf.train(folder, tmp_path / "own", **TINY)
    assert Corpus(folder).configs["features"]["vocabulary"] == detector_nouns(Corpus(folder).table())


def test_a_pair_is_trained_where_features_are_complete_and_pictures_are_not(world, tmp_path):
    source = shutil.copytree(world, tmp_path / "source")
    kddaug_hf.import_corpus(source, tmp_path / "all")
    (source / "images" / f"{Corpus(tmp_path / 'all').table()['image_id'][0]}.png").unlink()
    kddaug_hf.import_corpus(source, tmp_path / "corpus")
    corpus = Corpus(tmp_path / "corpus")
    corpus.manifest["source"]["from_vqa"] = None
    assert "no picture" in make_plan(corpus, AugmentSettings(), "balanced", 1, labels=True).teacher_reason


def test_the_detector_supplies_objects_for_six_column_features_and_leaves_them_as_they_are(tiny, photos, tmp_path):
    source = write_source(tmp_path / "source", SPLITS, SCENES, columns=6)
    augment(
        source,
        tmp_path / "corpus",
        images=photos,
        detector=tiny("owlvit"),
        object_threshold=0,
        recipe="basic",
        paraphrases=0,
        **TINY,
    )
    corpus = Corpus(tmp_path / "corpus")
    assert (FeatureStore(corpus).size, "model" in corpus.configs["objects"]) == (6, True)


def test_other_training_questions_drop_what_the_detector_found(from_photos, photos, tmp_path):
    folder = shutil.copytree(from_photos[0], tmp_path / "corpus")
    shutil.copytree(photos / "train", tmp_path / "fewer/train")
    shutil.copytree(photos / "validation", tmp_path / "fewer/validation")
    path = tmp_path / "fewer/train/metadata.jsonl"
    path.write_text(path.read_text().partition("\n")[2])
    assert set(kddaug_hf.import_corpus(tmp_path / "fewer", folder)["configs"]) == {"original", "images", "balanced"}


def test_a_dry_run_counts_and_writes_nothing(photos, world, augmented, hub, tmp_path):
    plan = augment(photos, tmp_path / "corpus", dry_run=True, pairing="objects")
    assert (plan["rows"], plan["rows_are"], plan["images"]) == (1600, "at most", 80)
    assert plan["seconds"] > 0 and plan["steps"][0]["name"] == "detect"
    plan = augment(world, tmp_path / "corpus", recipe="basic", paraphrases=0, dry_run=True)
    assert (plan["rows"], plan["rows_are"]) == (Corpus(augmented).require("basic")["rows"], "exactly")
    assert not list(tmp_path.iterdir()) and not hub.requests


@pytest.mark.parametrize(
    ("option", "kind"), [("teacher", "clip"), ("detector", "blip"), ("clip", "resnet"), ("teacher", None)]
)
def test_a_model_of_the_wrong_kind_or_none_is_refused_before_detection(
    tiny, photos, default_models, tmp_path, option, kind
):
    with pytest.raises(KddaugError, match=r"--teacher|--train-teacher|--detector|--clip"):
        augment(
            photos,
            tmp_path / "corpus",
            keep=0.5 if option == "clip" else None,
            **{option: tiny(kind) if kind else "lab/none"},
        )
    assert "objects" not in Corpus(tmp_path / "corpus").configs


def test_a_teacher_too_weak_for_everything_makes_no_rows(photos, default_models, tmp_path, monkeypatch):
    monkeypatch.setattr(teacher_choice, "_FEWEST_AUDITED", 1)
    with pytest.raises(KddaugError, match=r"No new row.*too weak.*--train-teacher"):
        augment(photos, tmp_path / "corpus", **TINY)


def test_two_processes_share_detection_and_labelling_and_give_the_rows_of_one(photos, tiny, tmp_path):
    options = {
        "detector": tiny("owlvit"),
        "teacher": tiny("vilt"),
        "clip": tiny("clip"),
        "keep": 0.5,
        "recipe": "extra",
    }
    augment(photos, tmp_path / "one", precision="fp32", **options)
    run_on_two_processes("augment", photos, *flags(options | {"out": tmp_path / "two", "precision": "fp32"}))
    one, two = (Corpus(tmp_path / name).table("extra").select(["question_id", "answer"]) for name in ("one", "two"))
    assert len(one) > 100 and one == two
