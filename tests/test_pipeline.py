import math
import pickle
from collections import Counter
from dataclasses import FrozenInstanceError

import pytest
import torch

from kddaug_hf import Corpus, KddaugError, augment
from kddaug_hf.pipeline.plan import make_plan
from kddaug_hf.settings.augmenting import AugmentSettings
from kddaug_hf.transforms import Screen, base
from sources import BASIC, TINY, relabel


class Counting:
    """Says yes, red or 2, and counts how often it is asked about each pair."""

    identity, needs = "counting", "images"

    def __init__(self, probability=0.9):
        self.asked, self.probability = Counter(), probability

    def answer(self, pairs):
        questions = pairs["question"].to_pylist()
        self.asked.update(zip(pairs["image_id"].to_pylist(), questions, strict=True))
        answers = {"Is": "yes", "Are": "yes", "How": "2"}
        return [[(answers.get(question.split()[0], "red"), self.probability)] for question in questions]


def test_nothing_is_asked_twice_within_a_run_or_by_the_next(corpus):
    first, second = Counting(), Counting()
    augment(corpus, teacher=first)
    assert set(first.asked.values()) == {1}
    augment(corpus, teacher=second, seed=1)
    assert second.asked and not second.asked.keys() & first.asked.keys()


def test_a_few_rows_ask_about_a_few_pictures(corpus):
    few, full = Counting(), Counting()
    full.identity = "another"
    assert augment(corpus, teacher=few, max_rows=30, initial_answers=False)["rows"] == 30
    augment(corpus, teacher=full, initial_answers=False)
    assert len(few.asked) < len(full.asked) / 4
    assert len({image for image, _ in few.asked}) < 80 / 3


def test_a_teacher_without_probabilities_gets_its_audited_accuracy(corpus):
    audit = augment(corpus, teacher=Counting(math.nan), **BASIC)["audit"]
    rows = Corpus(corpus).table("basic").to_pylist()
    (confidence,) = {row["confidence"] for row in rows if row["method"] == "number"}
    counting = audit["by_method"]["number"]
    assert confidence == pytest.approx(counting["accuracy"] / 100, abs=1 / counting["rows"] + 0.1)
    assert {row["label_source"] for row in rows} == {"teacher"}


@pytest.mark.parametrize("options", [BASIC, BASIC | {"max_rows": 50}, {}, {"max_rows": 50}])
def test_the_dry_run_has_the_real_runs_plan_and_count(corpus, options):
    options = options | {"teacher": corpus / "teacher"}
    dry, real = augment(corpus, dry_run=True, **options), augment(corpus, **options)
    assert dry["plan"].items() <= real["plan"].items()
    assert (
        real["rows"] == dry["rows"] if dry["rows_are"] == "exactly" else dry["rows"] / 2 < real["rows"] <= dry["rows"]
    )
    assert Corpus(corpus).configs[real["config"]]["plan"]["object_threshold"] == 0.8


def test_the_dry_run_refuses_a_teacher_that_cannot_load(corpus):
    (corpus / "teacher/model.safetensors").write_bytes(b"cut")
    with pytest.raises(KddaugError, match="cannot be loaded"):
        augment(corpus, teacher=corpus / "teacher", dry_run=True)


def test_the_plan_and_the_settings_are_frozen(augmented):
    settings = AugmentSettings()
    for frozen in (settings, settings.pairs, make_plan(Corpus(augmented), settings, "basic", 1, labels=True)):
        with pytest.raises(FrozenInstanceError):
            setattr(frozen, next(iter(vars(frozen))), None)


def test_steps_keep_examples_of_what_they_drop(corpus):
    steps = {step["name"]: step for step in relabel(corpus, recipe="balanced")["steps"]}
    assert steps["balance"]["examples"].keys() == steps["balance"]["dropped"].keys() != set()


def test_a_run_leaves_the_callers_random_state_alone(world, tmp_path):
    before = torch.get_rng_state()
    augment(world, tmp_path / "corpus", **BASIC, **TINY)
    assert torch.equal(torch.get_rng_state(), before)


def test_a_transform_is_pickled_whole_for_workers_that_are_not_forked(monkeypatch):
    screen = Screen(0.25)
    monkeypatch.setattr(base.multiprocess, "get_start_method", lambda allow_none: "spawn")
    copy = pickle.loads(pickle.dumps(screen))
    assert copy is not screen and vars(copy) == vars(screen)


def test_a_forked_worker_does_not_touch_the_gpu(monkeypatch):
    screen = Screen()
    monkeypatch.setattr(Screen, "uses_device", True)
    monkeypatch.setattr(base, "processes", lambda: type("State", (), {"device": torch.device("cuda")}))
    monkeypatch.setattr(base.os, "getpid", lambda: -1)
    with pytest.raises(KddaugError, match="without `num_proc`"):
        screen({})
