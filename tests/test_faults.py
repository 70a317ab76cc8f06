import json
import os
import shutil
import subprocess
import sys

import pytest
from forked import Program, run_forked

from kddaug_hf import Corpus, KddaugError, augment, evaluate, import_corpus, train, write_report
from kddaug_hf.cli.main import main
from kddaug_hf.corpus.features import FeatureStore
from kddaug_hf.demo.world import write_world
from kddaug_hf.models.storage import StoredModel
from kddaug_hf.pipeline import perception
from kddaug_hf.settings.training import ModelSettings
from kddaug_hf.students.classifiers import student as classifiers
from kddaug_hf.students.kinds import load_student
from kddaug_hf.training import trainer
from kddaug_hf.transforms import Embed, Label
from sources import BASIC, ROOT, TINY, flags, reimport_with_another_question, relabel

EVERY = {"import": 19, "augment": 47, "train": 19, "push": 13}


@pytest.fixture(scope="module")
def small_world(tmp_path_factory):
    write_world(folder := tmp_path_factory.mktemp("small"), pictures=20, seed=0)
    return folder


@pytest.mark.parametrize("command", EVERY)
def test_a_stop_at_any_step_leaves_the_old_state_or_the_new_and_a_rerun_finishes(
    small_world, tmp_path, request, command
):
    every = request.config.getoption("--every") or EVERY[command]
    tried = json.loads(run_forked("tests/interruptions.py", small_world, tmp_path, command, every, timeout=9000))
    print(f"{command}: {tried} points")
    assert list(tried) == ["kill", "interrupt", "full"]
    assert min(tried.values()) > 0


def test_two_runs_at_once_both_finish_whole(corpus, tmp_path):
    alone = shutil.copytree(corpus, tmp_path / "alone")
    options = [
        {"name": name, "seed": seed, "teacher": corpus / "teacher", "precision": "fp32", **BASIC}
        for seed, name in enumerate("ab")
    ]
    runs = [Program("-m", "kddaug_hf", "augment", corpus, *flags(chosen)) for chosen in options]
    assert [run.finish().status for run in runs] == [0, 0]
    for chosen in options:
        augment(alone, **chosen)
        assert Corpus(corpus).table(chosen["name"])["question_id"] == Corpus(alone).table(chosen["name"])["question_id"]
    assert "basic" in Corpus(corpus).configs


def test_a_run_never_reads_rows_that_another_replaced_meanwhile(world, corpus):
    opened = Corpus(corpus)
    reimport_with_another_question(world, corpus)
    with pytest.raises(KddaugError, match="Another run replaced `original`"):
        opened.table()


def test_a_changed_teacher_feature_or_step_version_is_never_served_from_the_cache(world, corpus, tmp_path, monkeypatch):
    def scores():
        relabel(corpus, teacher=tmp_path / "model", initial_answers=False)
        return Corpus(corpus).digest("basic")

    seen = set()
    for seed in (0, 1):
        train(corpus, tmp_path / "model", seed=seed, **TINY)
        seen.add(scores())
    path = shutil.copytree(world, tmp_path / "source") / "features.tsv"
    lines = [line.split("\t") for line in path.read_text().splitlines()]
    lines[0][-1] = "A" * len(lines[0][-1].rstrip("=")) + "=" * lines[0][-1].count("=")
    path.write_text("\n".join(map("\t".join, lines)))
    import_corpus(path.parent, corpus)
    assert len(seen | {scores()}) == 3

    for change in (0, 1):
        before = set(corpus.glob(".work/pairs/*"))
        monkeypatch.setattr(Label, "version", Label.version + change)
        scores()
        after = set(corpus.glob(".work/pairs/*"))
        assert (
            len(after - before) == len(before - after) == 2 * change
        )  # Labelled, then calibrated; the old are pruned.


def test_a_loss_that_turns_nan_keeps_the_last_good_checkpoint(corpus, tmp_path, monkeypatch):
    options, plain, steps = TINY | {"max_steps": 60}, classifiers.plain, iter(range(99))
    with monkeypatch.context() as patch, pytest.raises(KddaugError, match="diverged by step 40"):
        patch.setattr(trainer, "CHECKPOINT_SECONDS", 0)
        patch.setattr(classifiers, "plain", lambda *batch: (loss / (next(steps) < 30) for loss in plain(*batch)))
        train(corpus, tmp_path / "model", **options)
    assert train(corpus, tmp_path / "model", **options)["phases"][0]["resumed_from"] == 20


@pytest.mark.parametrize(("status", "cause"), [(None, "lab/none"), (401, "rejected the token"), (429, "rate limit")])
def test_a_model_that_cannot_be_had_gives_one_line(hub, corpus, capsys, monkeypatch, status, cause):
    monkeypatch.setattr("time.sleep", lambda _: None)
    hub.refuse = lambda *_: status
    assert main(["augment", str(corpus), "--teacher", "lab/none"]) == 1
    (line,) = (line for line in capsys.readouterr().err.splitlines() if line.startswith("kddaug"))
    assert cause in line and "--train-teacher" in line


def test_a_run_that_would_not_fit_the_disk_is_refused_before_it_starts(world, corpus, tmp_path, monkeypatch):
    shutil.rmtree(corpus / ".work")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: shutil._ntuple_diskusage(1, 1, 1000))
    for start in (
        lambda: import_corpus(world, tmp_path / "new"),
        lambda: augment(corpus, rules_only=True),
        lambda: augment(corpus, rules_only=True, **BASIC),
        lambda: FeatureStore(Corpus(corpus)),
    ):
        with pytest.raises(KddaugError, match=r"needs about .* GB"):
            start()
    assert not (tmp_path / "new").exists() and not list(corpus.glob(".work/pairs/*/*.parquet"))


@pytest.mark.parametrize("version", sorted((ROOT / "tests/stored").iterdir()), ids=lambda path: path.name)
def test_what_each_format_version_stored_still_opens_whole(version, tmp_path):
    folder = shutil.copytree(version, tmp_path / "stored")
    expected = json.loads((folder / "expected.json").read_text())
    for name, facts in expected.items():
        corpus = Corpus(folder / name)
        tables = {f"{c}/{s}": corpus.table(c, s) for c in corpus.configs for s in corpus.splits(c)}
        assert {key: len(table) for key, table in tables.items()} == facts["rows"]
        assert tables[f"{facts['config']}/train"].select(["question", "answer"]).to_pylist()[0] == facts["first"]
        assert evaluate(folder / f"{name}-model", folder / name, precision="fp32")["overall"] == facts["accuracy"]
        settings = ModelSettings(precision="fp32")
        teacher = load_student(StoredModel(folder / f"{name}-model"), settings).teacher(corpus, settings)
        logits = teacher.logits(corpus.table()[:1])
        assert logits.flatten().tolist() == pytest.approx(facts["logits"], abs=1e-3)
        write_report(folder / name)


def test_a_newer_format_is_refused_by_name(corpus):
    for path, opened in (
        (corpus / "teacher/training.json", lambda: relabel(corpus)),
        (corpus / "kddaug.json", lambda: Corpus(corpus)),
    ):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 3}))
        with pytest.raises(KddaugError, match=rf"{path.name} has format version 3; this release reads 1 to 2"):
            opened()


def test_an_import_during_embedding_stops_the_run_and_leaves_nothing_behind(world, corpus, tiny, monkeypatch):
    embed = perception.map_shards
    monkeypatch.setattr(
        perception, "map_shards", lambda *job: (embed(*job), reimport_with_another_question(world, corpus))[0]
    )
    with pytest.raises(KddaugError, match="Another run replaced the source"):
        relabel(corpus, keep=0.5, clip=tiny("clip"))
    assert not (corpus / "embeddings").exists()


def test_a_new_version_of_a_step_looks_at_the_pictures_again(corpus, tiny, monkeypatch):
    for version in (1, 2):
        monkeypatch.setattr(Embed, "version", version)
        assert relabel(corpus, keep=0.5, clip=tiny("clip"))["steps"][0]["name"] == "embed"
    assert relabel(corpus, keep=0.5, clip=tiny("clip"))["steps"][0]["name"] == "nouns"


def test_no_network_gives_one_line(corpus):
    command = [sys.executable, "-m", "kddaug_hf", "augment", corpus, "--teacher", "lab/elsewhere"]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | {"HF_HUB_OFFLINE": "1"}, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1) and "couldn't connect" in done.stderr
