import json
import shutil
from collections import defaultdict
from xml.etree import ElementTree

import numpy as np
import pytest
import torch

import kddaug_hf
from kddaug_hf import Corpus, KddaugError, augment, compare, evaluate, resplit, subset, train
from kddaug_hf.accuracy import harmonic_mean
from kddaug_hf.cli.main import main
from kddaug_hf.comparing.verdict import outcome, paired_gain, verdict
from kddaug_hf.demo.world import write_world
from kddaug_hf.students.classifiers.examples import Batch
from kddaug_hf.students.updn.css import softened_targets
from kddaug_hf.students.updn.network import UpDn, UpDnConfig
from kddaug_hf.students.updn.objectives import rubi
from sources import BASIC, ROOT, TINY, flags, relabel, snippets


def test_compare_reports_what_train_and_evaluate_give_and_reuses_its_runs(corpus, tmp_path, monkeypatch, capsys):
    augment(corpus, rules_only=True)
    checkpoints_before = len(list(corpus.glob(".work/checkpoints/*")))
    result = compare(corpus, seeds=2, **TINY)
    students = {student["name"]: student for student in result["students"]}
    assert list(students) == ["original", "control", "basic", "balanced", "teacher", "prior"]
    train(corpus, tmp_path / "model", augmented="balanced", seed=1, **TINY)
    near, far = (
        evaluate(tmp_path / "model", corpus, split=s, precision="fp32")["overall"] for s in ("validation", "test")
    )
    runs = students["balanced"]["seeds"]
    assert (runs["in_domain"][1], runs["out_of_distribution"][1], runs["hm"][1]) == (
        near,
        far,
        harmonic_mean(near, far),
    )
    assert students["balanced"]["hm"] == pytest.approx(sum(runs["hm"]) / 2, abs=0.01)
    assert result["prior"]["in_domain"] > result["prior"]["out_of_distribution"]
    assert len(ElementTree.parse(corpus / "comparison/plot.svg").findall(".//{*}circle")) == 3 * (4 * 2 + 2)
    assert "| updn, control |" in (corpus / "comparison/table.md").read_text()

    assert (
        students["teacher"]["in_domain"]
        == evaluate(corpus / "teacher", corpus, split="validation", precision="fp32")["overall"]
    )
    better = max(students[name]["out_of_distribution"] for name in ("original", "control"))
    for name in ("basic", "balanced"):
        gain = students[name]["gain"]
        assert gain["low"] <= gain["mean"] <= gain["high"]
        assert gain["mean"] == pytest.approx(students[name]["out_of_distribution"] - better, abs=0.02)
    # For each seed: one first phase, and a second one for each config and for the control.
    assert len(list(corpus.glob(".work/checkpoints/*"))) - checkpoints_before == 2 * 4

    monkeypatch.setattr("kddaug_hf.comparing.students.train_student", None)
    monkeypatch.setattr("kddaug_hf.comparing.students.load_student", None)
    assert main(["compare", str(corpus), "--seeds", "2", *flags(TINY)]) == 0
    shown = capsys.readouterr()
    assert "This comparison will take" in shown.err
    assert " ".join(shown.out.split()).endswith(result["verdict"])
    assert main(["compare", str(corpus), "--seeds", "2", "--json", *flags(TINY)]) == 0
    assert json.loads(capsys.readouterr().out)["students"] == result["students"]


def test_a_gains_interval_counts_pictures_not_questions():
    by_picture = np.random.default_rng(0).normal(0.05, 0.3, 400)
    once = paired_gain(by_picture, np.arange(400))
    assert once == paired_gain(np.repeat(by_picture, 8), np.repeat(np.arange(400), 8))
    assert once["high"] - once["low"] == pytest.approx(100 * 2 * 1.96 * by_picture.std() / 400**0.5, rel=0.1)


@pytest.mark.parametrize(
    ("low", "high", "pictures", "opening"),
    [
        (0.1, 3, 50, "The new rows help:"),
        (-3, -0.1, 50, "The new rows do harm:"),
        (0, 3, 50, "This data cannot tell"),
        (1, 3, 4, "This data cannot tell"),
    ],
)
def test_the_verdict_follows_the_interval(low, high, pictures, opening):
    gain, basis = {"mean": (low + high) / 2, "low": low, "high": high}, {"name": "control", "split": "test"}
    student = {"gain": gain, "gain_over": basis | {"pictures": pictures}, "outcome": outcome(gain, pictures)}
    assert verdict({"balanced": student}).startswith(opening)


def test_a_source_is_augmented_first_and_its_test_split_can_stay_unscored(world, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = compare(world, seeds=1, validation_only=True, **TINY)
    balanced = result["students"][2]
    assert (balanced["name"], balanced["out_of_distribution"]) == ("balanced", None)
    assert balanced["gain_over"]["split"] == "validation"
    assert (tmp_path / "comparison/table.md").read_text().endswith(result["verdict"] + "\n")
    assert not list(world.glob("**/kddaug.json"))


def test_a_pretrained_student_is_compared_with_itself_untuned(tiny, tmp_path):
    write_world(tmp_path / "world", pictures=8, seed=0)
    augment(tmp_path / "world", corpus := tmp_path / "corpus", rules_only=True, max_rows=8, **BASIC)
    options = {"model": tiny("blip"), "max_steps": 1, "precision": "fp32"}
    students = compare(corpus, seeds=1, validation_only=True, **options)["students"]
    assert [student["name"] for student in students] == ["original", "control", "basic", "untuned", "prior"]
    assert students[3]["in_domain"] == evaluate(tiny("blip"), corpus, split="validation", precision="fp32")["overall"]


@pytest.mark.parametrize("schedule", ["finetune", "mixed", "joint"])
def test_the_control_takes_as_many_steps_and_sees_no_new_row(corpus, tmp_path, schedule):
    options = TINY | {
        "max_steps": None,
        "epochs": 1,
        "finetune_epochs": 0.5,
        "augmented": "basic",
        "schedule": schedule,
    }
    real, control = (train(corpus, tmp_path / str(c), control=c, **options)["phases"] for c in (False, True))
    assert [p["steps"] for p in real] == [p["steps"] for p in control]
    assert {p["name"] for p in control} == {"original"}
    assert "basic" not in json.loads((tmp_path / "True/training.json").read_text())["data"]["digests"]


def test_hm_can_span_two_corpora(corpus, tmp_path):
    subset(corpus, tmp_path / "other", 0.5)
    relabel(tmp_path / "other", teacher=corpus / "teacher")
    both = compare(corpus, in_domain=tmp_path / "other", seeds=1, **TINY)["students"][2]
    near, far = (compare(c, seeds=1, **TINY)["students"][2] for c in (tmp_path / "other", corpus))
    assert (both["in_domain"], both["out_of_distribution"]) == (near["in_domain"], far["out_of_distribution"])


def test_rubis_question_branch_masks_the_logits_and_sends_no_gradient_to_the_question():
    torch.manual_seed(0)
    model = UpDn(
        UpDnConfig(question_branch=True, feature_size=4, hidden_size=8, attention_dropout=0, classifier_dropout=0)
    )
    batch = Batch(
        {"input_ids": torch.tensor([[1, 2]]), "features": torch.rand(1, 3, 4)}, torch.tensor([[0.0, 1]]), None
    )
    output, loss = model.train()(**batch.inputs), torch.nn.BCEWithLogitsLoss(reduction="sum")
    expected = loss(output.logits * output.mask_logits.sigmoid(), batch.targets) + loss(
        output.question_logits, batch.targets
    )
    torch.testing.assert_close(next(rubi(model, batch, None)), expected)
    output.question_logits.sum().backward()
    assert model.embedding.weight.grad is None and model.question_branch.classifier.weight.grad.any()


def test_css_plus_keeps_what_the_critical_part_does_not_explain():
    targets = softened_targets(torch.tensor([[1.0, 0.6, 0]]), torch.tensor([[0.75, 0.5, 0.5]]).logit())
    torch.testing.assert_close(targets, torch.tensor([[0.25, 0.3, 0]]))


def test_resplit_changes_the_priors_and_says_it_is_not_official(corpus, tmp_path):
    resplit(corpus, tmp_path / "new")
    new, sides = Corpus(tmp_path / "new"), defaultdict(set)
    tables = {split: new.table("original", split).to_pylist() for split in ("train", "validation", "test")}
    for split, rows in tables.items():
        for row in rows:
            sides[row["question_type"], row["answer"]].add(split == "test")
    assert all(len(side) == 1 for side in sides.values()) and all(tables.values())
    assert sum(map(len, tables.values())) == sum(entry["rows"] for entry in Corpus(corpus).splits().values())
    assert {r["answer"] for r in tables["test"]} <= {r["answer"] for r in tables["train"] + tables["validation"]}
    assert "not the official VQA-CP" in (tmp_path / "new/README.md").read_text() and "basic" not in new.configs
    with pytest.raises(KddaugError, match="holds another corpus"):
        resplit(corpus, corpus)


def test_a_subset_keeps_whole_images_and_the_other_splits(corpus, tmp_path):
    small, large = (Corpus(subset(corpus, tmp_path / str(share), share)["corpus"]) for share in (0.1, 0.5))
    images = [set(c.table()["image_id"].to_pylist()) for c in (small, large)]
    assert (len(images[0]), len(small.table()), images[0] < images[1]) == (8, 32, True)
    assert small.table("original", "test") == Corpus(corpus).table("original", "test")
    assert small.require("features")["rows"] == 8 + 80


RECIPES = sorted((ROOT / "trainers/kddaug").rglob("*.yaml"))


@pytest.mark.parametrize("path", RECIPES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_the_papers_recipes_run_at_toy_size(augmented, default_models, sentence_model, tmp_path, path):
    corpus, options = (
        shutil.copytree(augmented, tmp_path / "corpus"),
        ["--config", path, *flags(TINY | {"max_steps": 2})],
    )
    if "recipe:" in path.read_text():
        more = [
            "--paraphrase-model",
            sentence_model,
            *["--teacher", corpus / "teacher"] * ("--teacher" in path.read_text()),
        ]
        assert main(list(map(str, ["augment", corpus, *options, *more]))) == 0
        assert kddaug_hf.Corpus(corpus).require(list(Corpus(corpus).configs)[-1])["rows"]
    else:
        assert (
            main(list(map(str, ["train", corpus, "--out", tmp_path / "model", "--augmented", "basic", *options]))) == 0
        )
        assert json.loads((tmp_path / "model/training.json").read_text())["objective"] == path.stem


def test_a_student_that_cannot_be_trained_is_refused_before_any_is(corpus):
    with pytest.raises(KddaugError, match="alone schedule"):
        compare(corpus, model="lmh", alone=True, **TINY)
    assert not (corpus / ".work/students").exists()


def test_an_own_student_keeps_its_name_and_its_original_classes(corpus, monkeypatch):
    (snippet,) = (text for text in snippets((ROOT / "docs/extending.md").read_text()) if "class Bag(" in text)
    (corpus.parent / "my_bag.py").write_text("import torch\n" + snippet.partition("kddaug_hf.train")[0])
    monkeypatch.chdir(corpus.parent)
    monkeypatch.syspath_prepend(corpus.parent)
    monkeypatch.setattr("kddaug_hf.corpus.vocabularies._PAPER_ANSWER_COUNT", 10_000)  # Coverage alone sets the floor.
    result = compare(corpus, student="my_bag:Bag", seeds=1, max_steps=2)
    assert {student["model"] for student in result["students"][:3]} == {"Bag"}
    classes = []
    for config in (None, "basic"):
        train(corpus, "bag", student="my_bag:Bag", augmented=config, max_steps=2)
        classes.append(set(json.loads((corpus.parent / "bag/config.json").read_text())["answers"]))
    assert classes[0] <= classes[1]
