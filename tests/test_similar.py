"""`balanced` on plain pictures, with unlabelled ones and a fitted teacher."""

import json
import shutil

import pytest

import kddaug_hf
from kddaug_hf import Corpus, KddaugError, augment
from kddaug_hf.text.answers import normalize
from kddaug_hf.transforms import Screen

QUICK = {"max_steps": 2, "precision": "fp32", "min_confidence": 0, "growth": 1}


@pytest.fixture(scope="module")
def source(photos, world, tmp_path_factory):
    folder = shutil.copytree(photos, tmp_path_factory.mktemp("similar") / "source")
    (folder / "unlabelled").mkdir()
    for image in range(121, 141):  # The world's test pictures, which `photos` leaves out.
        shutil.copy(world / "images" / f"{image}.png", folder / "unlabelled")
    return folder


@pytest.fixture(scope="module")
def made(source, default_models):
    return augment(source, source.parent / "corpus", **QUICK)


def test_unlabelled_pictures_get_questions_and_answers_in_the_users_words(made):
    corpus = Corpus(made["corpus"])
    rows, original = corpus.table("balanced").to_pylist(), corpus.table().to_pylist()
    assert "objects" not in corpus.configs and made["plan"]["pairing"] == "similar"
    images, unlabelled = {row["image_id"] for row in rows}, set(corpus.unlabelled_images())
    assert images & unlabelled and images <= unlabelled | {row["image_id"] for row in original}
    assert {normalize(row["answer"]) for row in rows} <= {normalize(row["answer"]) for row in original}
    assert 0 < len(rows) <= len(original)


def test_the_fitted_teacher_is_audited_on_answers_from_before_it_saw_those_pictures(made):
    folder = Corpus(made["corpus"]).folder
    assert (made["audit"]["rows"], made["audit"]["teacher_may_have_seen"]) == (64, False)
    assert made["audit"]["accuracy"] < kddaug_hf.evaluate(folder / "teacher", folder, split="train")["overall"]
    assert "the tuned model alone" in made["decisions"][0]
    named = augment(folder, name="again", teacher=folder / "teacher", **QUICK)
    assert named["audit"] == made["audit"]


def test_held_out_rows_affect_no_new_row(made, source, tmp_path):
    other = shutil.copytree(source, tmp_path / "source")
    path = other / "validation/metadata.jsonl"
    changed = [json.loads(line) | {"question": "Why?", "answer": "mauve"} for line in path.read_text().splitlines()]
    path.write_text("\n".join(map(json.dumps, changed[::4])))
    augment(other, tmp_path / "corpus", **QUICK)
    assert Corpus(tmp_path / "corpus").table("balanced") == Corpus(made["corpus"]).table("balanced")


def test_the_dry_run_plans_no_detector_and_bounds_the_rows(made):
    dry = augment(made["corpus"], dry_run=True, **QUICK)
    assert [step["name"] for step in dry["steps"]] == ["fit a teacher", "encode pictures", "audit", "label"]
    assert dry["rows"] / 2 < made["rows"] <= dry["rows"]


def test_the_plan_says_when_unlabelled_pictures_go_unused(made):
    dry = augment(made["corpus"], dry_run=True, pairing="objects")
    assert dry["decisions"][-1].startswith("The unlabelled pictures get no questions")
    with pytest.raises(KddaugError, match="--pairing similar does not fit"):
        augment(made["corpus"], dry_run=True, pairing="similar", rules_only=True)


@pytest.mark.parametrize(("setting", "value", "floor"), [("_CLEAR_LEAD", -100, 0.3), ("_FEWEST_AUDITED", 999, 0.5)])
def test_unsure_labels_are_kept_only_from_a_teacher_that_beats_the_student(made, monkeypatch, setting, value, floor):
    monkeypatch.setattr(f"kddaug_hf.pipeline.teacher_choice.{setting}", value)
    floors = []

    def keep_all(min_confidence, known_answers):
        floors.append(min_confidence)
        return Screen(0, known_answers)

    monkeypatch.setattr("kddaug_hf.recipes.steps.Screen", keep_all)
    augment(made["corpus"], name=f"floor{abs(value)}", **QUICK | {"min_confidence": None})
    assert floors == [floor]


def test_a_teacher_that_does_not_beat_the_student_makes_rows_only_when_asked(made, monkeypatch):
    monkeypatch.setattr("kddaug_hf.pipeline.teacher_choice._CLEAR_LEAD", 101)
    with pytest.raises(KddaugError, match=r"No new rows were written.*no teacher clearly beats.*--min-confidence 0.5"):
        augment(made["corpus"], name="weak", **QUICK | {"min_confidence": None})
    assert "weak" not in Corpus(made["corpus"]).configs
    assert augment(made["corpus"], name="weak", **QUICK)["rows"] == made["rows"]


def test_a_source_whose_questions_cannot_move_is_refused_before_a_teacher_is_fitted(source, tmp_path):
    other = shutil.copytree(source, tmp_path / "source")
    path = other / "train/metadata.jsonl"
    changed = [json.loads(line) | {"context": "Taken at noon."} for line in path.read_text().splitlines()]
    path.write_text("\n".join(map(json.dumps, changed)))
    with pytest.raises(KddaugError, match="none can be asked of another picture"):
        augment(other, tmp_path / "corpus", **QUICK)
    assert not (tmp_path / "corpus/teacher").exists()
