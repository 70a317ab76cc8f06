import json
import shutil

import numpy as np
import pytest
from PIL import Image

from kddaug_hf import Corpus, KddaugError, augment, compare, evaluate, import_corpus, predict, resplit, score, train
from kddaug_hf.accuracy import rare_mask
from kddaug_hf.cli.main import main
from kddaug_hf.training.seen_rows import RowHashes
from sources import BASIC, SCENES, SPLITS, TINY, row, rows_table, write_source

QUICK = TINY | {"max_steps": 2}
MANY_SCENES = {image: SCENES[1 + image % 3] for image in range(1, 101)}
COLOR_QUESTIONS = ("What color is the cat?", "What is the color of the cat?")
MANY_ROWS = [
    row(image, COLOR_QUESTIONS[image % 2], ("blue", "red")[image % 3 - 1], ["cat"], image)
    if image % 3
    else row(image, "How many dogs are there?", "2", ["dog"], image)
    for image in MANY_SCENES
]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A source, and a model that has learnt all of its 90 training rows."""
    folder = tmp_path_factory.mktemp("seen")
    write_source(folder / "source", {"train": MANY_ROWS[:90], "test": MANY_ROWS[90:]}, MANY_SCENES)
    import_corpus(folder / "source", folder / "corpus")
    train(folder / "corpus", folder / "model", **QUICK)
    return folder


def as_version_1(model, folder):
    """A copy of `model` without what version 1 did not record."""
    shutil.copytree(model, folder)
    (folder / "seen_rows.safetensors").unlink()
    record = json.loads((folder / "training.json").read_text())
    kept = {key: value for key, value in record.items() if key not in ("files", "kind", "title")}
    (folder / "training.json").write_text(json.dumps(kept | {"format_version": 1}))
    return folder


@pytest.mark.parametrize("version", [1, 2])
def test_a_model_is_never_scored_on_rows_that_were_held_out_after_its_training(trained, tmp_path, version):
    model = trained / "model" if version == 2 else as_version_1(trained / "model", tmp_path / "old")
    import_corpus(trained / "source", later := tmp_path / "later", validation=0.3)
    resplit(trained / "corpus", shifted := tmp_path / "shifted")
    augment(later, rules_only=True, **BASIC)
    for use in (
        lambda: evaluate(model, later, split="validation"),
        lambda: evaluate(model, later, split="validation", official=True),
        lambda: evaluate(model, shifted),
        lambda: train(later, tmp_path / "next", init=model, augmented="basic", **QUICK),
        lambda: augment(later, teacher=model, **BASIC),
    ):
        with pytest.raises(KddaugError, match=r"was trained on.*Train it again"):
            use()
    assert evaluate(model, later, split="test")["rows"] == 10
    assert evaluate(model, shifted, split="train")["rows"] == Corpus(shifted).require("original")["rows"]


def test_a_model_inherits_the_rows_of_the_one_that_it_started_from(trained, tmp_path):
    fewer = write_source(tmp_path / "fewer", {"train": MANY_ROWS[:40]}, MANY_SCENES)
    augment(fewer, tmp_path / "small", rules_only=True, **BASIC)
    train(tmp_path / "small", tmp_path / "next", init=trained / "model", augmented="basic", **QUICK)
    other = write_source(tmp_path / "other", {"train": MANY_ROWS[:40], "test": MANY_ROWS[40:]}, MANY_SCENES)
    with pytest.raises(KddaugError, match="trained on 50 of the 60 rows"):
        evaluate(tmp_path / "next", other)


def test_a_stray_training_row_among_many_others_is_left_out(trained, tmp_path):
    others = [row(image, "Is the dog asleep?", "no", ["dog"], 1000 + image) for image in MANY_SCENES]
    source = write_source(tmp_path / "source", {"train": MANY_ROWS[1:], "test": [MANY_ROWS[0], *others]}, MANY_SCENES)
    scores = evaluate(trained / "model", source)
    assert (scores["rows"], scores["left_out"]) == (100, 1)


def test_a_models_folder_holds_none_of_the_questions(trained):
    for path in (trained / "model").glob("*.*"):
        assert path.is_dir() or b"dogs are there" not in path.read_bytes()


def test_test_pairs_that_are_also_new_rows_are_left_out_for_every_student(tmp_path, capsys):
    test_rows = [*SPLITS["test"], row(2, "how many dogs are there ?", "1", ["dog"], 23)]
    source = write_source(tmp_path / "source", SPLITS | {"test": test_rows}, SCENES)
    augment(source, corpus := tmp_path / "corpus", rules_only=True, **BASIC)
    new_rows = Corpus(corpus).table("basic").select(["image_id", "question"]).to_pylist()
    assert {"image_id": "2", "question": "How many dogs are there?"} in new_rows
    for config in (None, "basic"):
        train(corpus, tmp_path / "model", augmented=config, **QUICK)
        scores, official = (evaluate(tmp_path / "model", corpus, official=kept) for kept in (False, True))
        assert (scores["rows"], scores["left_out"], scores["number"]) == (1, 1, None)
        assert (official["rows"], official["left_out"]) == (2, 0)
    assert evaluate(tmp_path / "model", source)["left_out"] == 1  # The model knows, where no config does.
    assert main(["evaluate", str(tmp_path / "model"), str(corpus)]) == 0
    assert "Left out: 1 row" in capsys.readouterr().out

    result = compare(corpus, seeds=1, **QUICK)
    assert result["left_out"] == {"out_of_distribution": 1}
    assert {student["by_answer_type"]["out_of_distribution"]["number"] for student in result["students"]} == {None}


def test_photos_are_known_by_their_pixels_whatever_their_names_and_metadata(tmp_path):
    def hashed(folder, name, color, comment):
        folder.mkdir()
        Image.new("RGB", (16, 16), color).save(folder / name, comment=comment)
        (folder / "train.csv").write_text(f"file_name,question,answer\n{name},Is it red?,yes\n")
        corpus = Corpus(import_corpus(folder, f"{folder}-corpus")["corpus"])
        return RowHashes(corpus).of(corpus.table()).item()

    first = hashed(tmp_path / "a", "1.jpg", "red", "mine")
    assert first == hashed(tmp_path / "b", "renamed.jpg", "red", "")
    assert first != hashed(tmp_path / "c", "1.jpg", "blue", "mine")


def test_an_answer_is_rare_below_a_fifth_over_its_question_types_mean_count():
    def colors(*answers):
        return [row(1, "What color is the cat?", answer, []) for answer in answers]

    training = rows_table(colors(*["red"] * 4, *["Red"] * 2, *["blue"] * 5, *["green"] * 4))  # The mean count is 5.
    asked = rows_table([*colors("red", "blue", "green", "mauve"), row(1, "Is it red?", "red", [])])
    assert rare_mask(asked, training).tolist() == [False, True, True, True, True]


def test_score_and_evaluate_give_the_accuracy_on_rare_answers(augmented, world, tmp_path):
    corpus, path = Corpus(augmented), tmp_path / "answers.json"
    scores = evaluate(augmented / "teacher", augmented, split="validation", predictions=path)
    rows = corpus.table(split="validation")
    right = np.array([found["answer"] for found in json.loads(path.read_text())]) == rows["answer"].to_numpy()
    expected = round(100 * right[rare_mask(rows, corpus.table())].mean(), 2)
    assert scores["rare"] == expected != scores["overall"]
    assert [score(path, place, split="validation")["rare"] for place in (augmented, world)] == [expected] * 2


def test_untuned_models_are_evaluated_and_asked_on_a_source(photos, tiny):

    source_row = json.loads((photos / "validation/metadata.jsonl").read_text().splitlines()[0])
    answer = predict(tiny("vilt"), photos / "validation" / source_row["file_name"], source_row["question"])
    scores = evaluate(tiny("vilt"), photos, predictions=(path := photos.parent / "vilt.json"))
    assert (scores["split"], scores["rows"]) == ("validation", 160)
    assert json.loads(path.read_text())[0]["answer"] == answer["answer"]


def test_a_teacher_object_that_gives_plain_tuples_is_evaluated(trained):
    class AlwaysTwo:
        identity, needs = "two", "features"

        def answer(self, pairs):
            return [[("2", 1.0)]] * len(pairs)

    scores = evaluate(AlwaysTwo(), trained / "corpus")
    assert (scores["number"], scores["other"]) == (100, 0)
