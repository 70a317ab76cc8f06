import json
import shutil

import pytest
import torch
from forked import run_forked
from transformers import AutoModel

from benchmarks.plain.engine import engine_forward
from kddaug_hf import (
    Corpus,
    Engine,
    EngineConfig,
    KddaugError,
    augment,
    compare,
    evaluate,
    import_corpus,
    subset,
    train,
)
from kddaug_hf.corpus.features import FeatureStore
from kddaug_hf.models.storage import StoredModel
from kddaug_hf.scenes.programs import parse_node, program_texts, split_nodes
from kddaug_hf.settings.training import ModelSettings
from kddaug_hf.students.engine.levels import NONE, plan
from kddaug_hf.students.kinds import open_teacher
from kddaug_hf.training import trainer
from shapes import write_clevr
from sources import ROOT, flags, rows_table, run_on_two_processes

QUICK = {"hidden_size": 8, "max_steps": 4, "precision": "fp32"}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("engine")
    augment(write_clevr(folder / "source", 60), folder / "corpus", counting=3, relations=3, same_attribute=3)
    return folder / "corpus"


@pytest.fixture
def corpus(made, tmp_path):
    return shutil.copytree(made, tmp_path / "corpus")


@pytest.mark.parametrize("design", ["", "compact", "compact pixels", "pixels", "selects_objects"])
def test_batched_modules_give_the_outputs_and_gradients_of_one_sample_at_a_time(made, design):
    torch.manual_seed(0)
    rows = Corpus(made).table("templates").slice(0, 90)
    programs = program_texts(rows["program"]).to_pylist()
    nodes = {(name, len(inputs)) for text in programs for name, inputs in map(parse_node, split_nodes(text))}
    unary, binary = (sorted(name for name, inputs in nodes if (inputs == 2) == joins) for joins in (False, True))
    side = 16 if "pixels" in design else 4
    config = EngineConfig(unary[1:], binary, list("abc"), (3, side, side), 6, **dict.fromkeys(design.split(), True))
    model = Engine(config).double().eval()
    ids, features, images = model.tokenize(programs), torch.randn(5, 3, side**2).double(), torch.arange(90) // 18
    assert binary
    if config.selects_objects:
        features *= torch.rand(5, 1, side**2) < torch.arange(5)[:, None, None] / 6  # The first image has no object.
        torch.nn.init.normal_(model.selections.rules, std=0.2)

    def with_gradients(logits):
        return logits, torch.autograd.grad(logits.square().sum(), list(model.parameters()))

    batched = with_gradients(model(ids, features, image_index=images).logits)
    torch.testing.assert_close(batched, with_gradients(engine_forward(model, ids, features[images])))


def test_a_node_with_time_to_spare_waits_for_its_modules_next_call():
    long, short = [[0, NONE, NONE], [1, 0, NONE], [2, 1, NONE]], [[2, NONE, NONE]]
    levels, roots = plan([long, short], [0, 1])
    assert [[node[0] for node in level] for level in levels] == [[0], [1], [2, 2]]
    assert roots == [(3, 0), (3, 1)]


@pytest.mark.parametrize("compact", [True, None])
def test_the_engine_learns_to_count_and_loads_through_auto_model(tmp_path, compact):
    import_corpus(write_clevr(tmp_path / "source", 300), corpus := tmp_path / "corpus")
    train(corpus, tmp_path / "model", backbone="attributes", compact=compact, max_steps=300, batch_size=32)
    scores = evaluate(tmp_path / "model", corpus)
    # The commonest count scores under 50, and a trained engine 100.
    assert scores["overall"] == scores["by_question_type"]["count"] == scores["by_length"]["1-5"] > 75
    model = AutoModel.from_pretrained(tmp_path / "model")
    assert isinstance(model, Engine) and model.config.selects_objects == (compact is None)


@pytest.mark.parametrize(
    ("backbone", "shape"), [(None, [16, 14, 14]), ("pixels", [3, 64, 64]), ("attributes", [15, 8, 8])]
)
def test_each_kind_of_grid_trains_and_another_kinds_model_is_refused(corpus, default_models, tmp_path, backbone, shape):
    phases = train(corpus, tmp_path / "model", augmented="templates", backbone=backbone, **QUICK)["phases"]
    names = ["original", "augmented"] if backbone == "attributes" else ["augmented"]
    assert ([phase["name"] for phase in phases], FeatureStore(Corpus(corpus), "grid").shape) == (names, shape)
    assert evaluate(tmp_path / "model", corpus)["rows"] == 24
    train(corpus, tmp_path / "other", backbone="attributes" if backbone == "pixels" else "pixels", **QUICK)
    with pytest.raises(KddaugError, match="was trained on what"):
        evaluate(tmp_path / "model", corpus)


def test_an_interrupted_engine_ends_with_the_same_weights(corpus, tmp_path, monkeypatch):
    options = QUICK | {"max_steps": 100, "backbone": "attributes", "augmented": "templates", "batch_size": 8}
    train(shutil.copytree(corpus, tmp_path / "copy"), tmp_path / "whole", **options)
    save = trainer.save_checkpoint
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(trainer, "CHECKPOINT_SECONDS", 0)
        patch.setattr(trainer, "save_checkpoint", lambda *state: save(*state) or 1 / 0)
        train(corpus, tmp_path / "resumed", **options)
    assert train(corpus, tmp_path / "resumed", **options)["phases"][0]["resumed_from"] == 20
    assert len({(tmp_path / name / "model.safetensors").read_bytes() for name in ("whole", "resumed")}) == 1


def test_the_engine_follows_the_finetune_options_and_declines_a_question_without_a_program(corpus, tmp_path):
    options = {"augmented": "templates", "backbone": "attributes", "finetune_epochs": 3, "finetune_learning_rate": 0.03}
    phase = train(corpus, tmp_path / "model", **options, **QUICK)["phases"][-1]
    assert (phase["epochs"], phase["learning_rate"]) == (3, 0.03)
    rows = Corpus(corpus).table().slice(0, 3).to_pylist()
    rows[1]["program"] = None
    teacher = open_teacher(StoredModel(tmp_path / "model"), Corpus(corpus), ModelSettings())
    assert [bool(candidates) for candidates in teacher.answer(rows_table(rows))] == [True, False, True]


def test_compare_gives_the_papers_table_by_share_from_that_shares_scenes_alone(corpus):
    result = compare(corpus, shares=["0.25", "1"], alone=True, seeds=1, backbone="attributes", **QUICK)
    names = ["original", "control", "templates", "templates alone", "prior"]
    assert [(s["share"], s["name"]) for s in result["students"]] == [
        (share, name) for share in (0.25, 1) for name in names
    ]
    assert "| 6-10 |" not in (table := (corpus / "comparison/table.md").read_text()) and "| 1-5 |" in table
    images = [len(Corpus(path).table("templates")["image_id"].unique()) for path in corpus.glob(".work/subsets/*")]
    assert sorted(images) == [15, 60]


def test_the_papers_recipes_run_and_the_real_pictures_pass_through_a_backbone(shared_data, default_models, tmp_path):
    recipes = ROOT / "trainers/low_data"
    run_forked(
        "-m",
        "kddaug_hf",
        "augment",
        shared_data / "clevr",
        "--out",
        tmp_path / "all",
        "--config",
        recipes / "wide.yaml",
        "--max-rows",
        50,
    )
    with pytest.raises(KddaugError, match=r"no picture for 9\d\d images.*--pictured"):
        train(tmp_path / "all", tmp_path / "model")
    subset(tmp_path / "all", tmp_path / "some", 1, pictured=True)
    options = ["--config", recipes / "engine.yaml", "--hidden-size", 8, "--max-steps", 2]
    run_forked("trainers/train.py", tmp_path / "some", "--out", tmp_path / "model", *options)
    assert Corpus(tmp_path / "some").require("grid")["rows"] == 45
    assert json.loads((tmp_path / "model/training.json").read_text())["scores"][0]["rows"] % 10 == 0


def test_the_engine_trains_on_two_processes_though_some_modules_go_unused(corpus, tmp_path):
    options = flags(QUICK | {"out": tmp_path / "model", "backbone": "attributes", "augmented": "templates"})
    assert json.loads(run_on_two_processes("train", corpus, "--json", *options))["phases"][0]["processes"] == 2
