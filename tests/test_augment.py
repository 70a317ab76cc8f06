import json
import shutil

import pyarrow.compute as pc
import pytest
from hypothesis import Phase, assume, given, settings

import kddaug_hf
from kddaug_hf import Corpus, KddaugError, augment
from kddaug_hf.corpus.vocabularies import question_words
from kddaug_hf.pipeline import plan, shards
from kddaug_hf.pipeline.training_set import TrainingSet
from sources import BASIC, SCENES, SPLITS, TINY, flags, relabel, row, run_on_two_processes, write_source
from strategies import rows_about, scenes_of


@pytest.mark.parametrize("recipe", ["basic", "balanced"])
@settings(max_examples=10, phases=[Phase.generate])  # Shrinking a failure would train hundreds of teachers.
@given(
    rows_about(range(1, 6), least=8),
    scenes_of(range(1, 6), least=2),
    rows_about(range(1, 9)),
    scenes_of(range(6, 9), least=5),
)
def test_no_validation_or_test_row_affects_any_output_row(
    tmp_path_factory, sentence_model, recipe, train, scenes, others, more
):
    others = [
        r | {"question_id": f"other {i}", "human_answers": [r["answer"].upper()] * 30} for i, r in enumerate(others)
    ]
    outputs = []
    for splits in ({"train": train}, {"train": train, "val": others[::2], "test": others}):
        folder = tmp_path_factory.mktemp("leak")
        source = write_source(folder / "source", splits, more | scenes)
        try:
            audit = augment(
                source,
                folder / "corpus",
                recipe=recipe,
                paraphrase_model=sentence_model,
                paraphrase_threshold=0.5,
                **TINY,
            )["audit"]
            outputs.append((Corpus(folder / "corpus").table(recipe).to_pylist(), audit))
        except KddaugError as error:
            assume(outputs or "No new row" not in str(error))
            raise
    assert outputs[0] == outputs[1]


def test_the_summary_accounts_for_every_row(corpus, sentence_model):
    summary = relabel(corpus, paraphrases=3, paraphrase_model=sentence_model, paraphrase_threshold=0.5)
    steps, stored = {step["name"]: step for step in summary["steps"]}, Corpus(corpus)
    rows = stored.table("basic").to_pylist()
    assert list(steps) == [
        "nouns",
        "questions",
        "compose",
        "initial answers",
        "paraphrases",
        "merge",
        "label",
        "calibrate",
    ]
    assert steps["nouns"]["rows_in"] == 320
    assert steps["merge"]["rows_in"] == steps["initial answers"]["rows_out"] + steps["paraphrases"]["rows_out"]
    assert summary["rows"] == steps["merge"]["rows_out"] == sum(summary["counts"].values()) == len(rows)
    assert set(summary["counts"]) == {"yes/no", "color", "number", "paraphrase"}

    original = stored.table().to_pylist()
    assert len({(r["image_id"], r["question"]) for r in rows + original}) == len(rows) + len(original)
    assert len({int(r["question_id"]) for r in rows + original}) == len(rows) + len(original)
    assert {r["source_question_id"] for r in rows} <= {r["question_id"] for r in original}
    assert str(corpus.parent.parent) not in (corpus / "kddaug.json").read_text()


def test_the_same_seed_gives_the_same_rows_and_another_does_not(world, augmented, tmp_path):
    for seed in (0, 1):
        augment(world, tmp_path / "again", seed=seed, **BASIC, **TINY)
        assert (Corpus(tmp_path / "again").table("basic") == Corpus(augmented).table("basic")) == (seed == 0)


def test_max_rows_gives_exactly_that_many_of_the_full_rows(corpus):
    full = Corpus(corpus).table("basic")["question_id"].to_pylist()
    for limit in (1, 100, 10**6):
        assert relabel(corpus, name="few", max_rows=limit)["rows"] == min(limit, len(full))
        ids = Corpus(corpus).table("few")["question_id"].to_pylist()
        assert len(ids) == min(limit, len(full))
        assert set(ids) <= set(full)


def test_an_interrupted_run_keeps_the_old_config_and_resumes(corpus, augmented, monkeypatch, tmp_path):
    monkeypatch.setattr(plan, "IMAGES_PER_SHARD", 20)
    relabel(corpus, out=tmp_path / "undisturbed", seed=3, name="x")
    written, write = [], shards.write_shard

    def write_two(rows, path):
        if rows["confidence"].null_count == 0 and len(written) < 5:
            written.append(path.name)
        if len(written) == 3:
            raise KeyboardInterrupt
        write(rows, path)

    monkeypatch.setattr(shards, "write_shard", write_two)
    with pytest.raises(KeyboardInterrupt):
        relabel(corpus, seed=3)
    assert Corpus(corpus).table("basic") == Corpus(augmented).table("basic")
    relabel(corpus, seed=3)
    assert written == [f"0000{shard}.parquet" for shard in (0, 1, 2, 2, 3)]
    assert Corpus(corpus).table("basic") == Corpus(tmp_path / "undisturbed").table("x")


def test_a_rerun_reuses_its_teacher_and_the_work_folder_can_go(corpus, augmented, monkeypatch):
    shutil.rmtree(corpus / ".work")
    monkeypatch.setattr("kddaug_hf.pipeline.trained_teachers.train_on_rows", None)
    augment(corpus, **BASIC, **TINY)
    assert Corpus(corpus).digest("basic") == Corpus(augmented).digest("basic")


def test_two_processes_give_the_rows_of_one(tmp_path):
    scenes = {image: SCENES[image % 3 + 1] for image in range(1, 700)}
    rows = [row(i, f"Is the {scenes[i][0][0]} {i % 7}?", "yes" if i % 2 else "no", [scenes[i][0][0]]) for i in scenes]
    source = write_source(tmp_path / "source", {"train": rows}, scenes)
    augment(source, tmp_path / "one", **BASIC, **TINY)
    options = {"out": tmp_path / "two", "teacher": tmp_path / "one/teacher", "precision": "fp32"} | BASIC
    summary = json.loads(run_on_two_processes("augment", source, "--json", *flags(options)))
    one, two = (Corpus(tmp_path / name).table("basic") for name in ("one", "two"))
    assert summary["rows"] == len(one)
    assert one.select(["question_id", "answer"]) == two.select(["question_id", "answer"])
    assert pc.list_flatten(two["scores"]).to_pylist() == pytest.approx(
        pc.list_flatten(one["scores"]).to_pylist(), abs=1e-5
    )


def test_the_audit_uses_images_that_the_teacher_never_saw(world, tmp_path):
    source = shutil.copytree(world, tmp_path / "source")
    kddaug_hf.import_corpus(source, tmp_path / "corpus")
    held_out, path = TrainingSet(Corpus(tmp_path / "corpus")).audit_images, source / "demo_train_questions.json"
    questions = json.loads(path.read_text())
    path.write_text(
        json.dumps(
            [q | {"question": q["question"] + " Secret"} if str(q["image_id"]) in held_out else q for q in questions]
        )
    )

    audit = augment(source, tmp_path / "corpus", **BASIC, **TINY)["audit"]
    assert "secret" in question_words(Corpus(tmp_path / "corpus").table()["question"].to_pylist())
    assert "secret" not in kddaug_hf.UpDnConfig.from_pretrained(tmp_path / "corpus/teacher").words
    assert (len(held_out), audit["rows"], audit["teacher_may_have_seen"]) == (16, 64, False)
    for groups in ("by_method", "by_confidence"):
        assert sum(group["rows"] for group in audit[groups].values()) == 64


def test_the_audit_scores_the_labels_and_says_when_a_teacher_may_have_seen_them(corpus, tmp_path):
    audit = relabel(corpus, teacher_weights="in-domain")["audit"]
    assert audit["by_method"]["color"]["accuracy"] == audit["by_method"]["color"]["rule"] > 70
    assert not audit["teacher_may_have_seen"]
    kddaug_hf.train(corpus, tmp_path / "model", **TINY)
    assert relabel(corpus, teacher=tmp_path / "model")["audit"]["teacher_may_have_seen"]


def test_an_empty_result_says_why_before_any_teacher_is_trained(tmp_path):
    source = write_source(tmp_path / "source", {"train": [row(1, "Is the zebra wet?", "no", ["zebra"])]}, SCENES)
    with pytest.raises(KddaugError, match=r"No new row.*1: a noun is not among the detector's names"):
        augment(source, tmp_path / "corpus", **BASIC)
    assert not (tmp_path / "corpus/teacher").exists()


@pytest.mark.parametrize("name", ["original", "Features", "../up", "teacher", "notes"])
def test_a_config_cannot_take_another_things_name(corpus, name):
    (corpus / "notes").mkdir()
    with pytest.raises(KddaugError, match=r"--name|not a config of this corpus"):
        relabel(corpus, name=name)


def test_a_teacher_for_other_features_is_refused(augmented, tmp_path):
    source = write_source(tmp_path / "source", SPLITS, SCENES)
    with pytest.raises(KddaugError, match="regions of 88 values; this corpus has 6"):
        augment(source, tmp_path / "corpus", teacher=augmented / "teacher", **BASIC)


def test_a_users_model_in_the_teacher_folder_is_not_replaced(corpus):
    kddaug_hf.train(corpus, corpus / "teacher", **TINY)
    with pytest.raises(KddaugError, match="a model of your own"):
        augment(corpus, **BASIC, **TINY)


def test_a_teacher_that_is_replaced_is_kept(corpus):
    earlier = (corpus / "teacher/model.safetensors").read_bytes()
    augment(corpus, seed=1, **BASIC, **TINY)
    (kept,) = corpus.glob("teacher-*/model.safetensors")
    assert kept.read_bytes() == earlier != (corpus / "teacher/model.safetensors").read_bytes()


def test_another_recipes_option_is_refused(corpus):
    with pytest.raises(KddaugError, match="--growth is for --recipe balanced"):
        augment(corpus, recipe="basic", growth=2)
