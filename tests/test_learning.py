"""Students learn, and gain from new rows. Each floor is far from what other seeds and number formats give."""

import json

import pytest

from kddaug_hf import augment, compare, evaluate, train
from kddaug_hf.demo.world import write_world

OPTIONS = {"max_steps": 200, "hidden_size": 48, "learning_rate": 0.01, "dropout": False, "word_vectors": "random"}


@pytest.fixture(scope="module")
def balanced(tmp_path_factory):
    """The demo's world at half its size, with the default recipe's rows and teacher."""
    folder = tmp_path_factory.mktemp("learning")
    write_world(folder / "source", pictures=300, seed=0)
    augment(folder / "source", folder / "corpus", **OPTIONS)
    return folder / "corpus"


@pytest.mark.parametrize("objective", ["updn", "lmh", "rubi", "css", "css+"])
def test_each_objective_learns_to_see_colours_in_held_out_pictures(balanced, tmp_path, objective):
    model = balanced / "teacher"
    if objective != "css":  # The teacher was trained with that one.
        train(balanced, model := tmp_path / "model", model=objective, **OPTIONS)
    assert json.loads((model / "training.json").read_text())["objective"] == objective
    scores = evaluate(model, balanced, split="validation", bias_branch=objective in ("lmh", "css", "css+"))
    assert scores["other"] > 40  # The question alone gives 28, and these models 53 to 77.


def test_balanced_rows_beat_their_control_where_the_priors_change(balanced):
    result = compare(balanced, seeds=1, **OPTIONS)
    (student,) = (student for student in result["students"] if student["name"] == "balanced")
    assert student["gain"]["low"] > 15  # The gain is about 45 points.
    assert result["verdict"].startswith("The new rows help")
