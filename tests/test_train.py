import json
import shutil
from itertools import islice

import numpy as np
import pytest
import torch
from forked import run_forked
from safetensors.torch import load_file

from kddaug_hf import Corpus, KddaugError, UpDnConfig, train
from kddaug_hf.corpus.vocabularies import frequent_answers
from kddaug_hf.models.storage import StoredModel, save_model
from kddaug_hf.settings.training import TrainSettings
from kddaug_hf.students.classifiers.defaults import first_phase, hidden_size, second_phase
from kddaug_hf.students.kinds import load_student
from kddaug_hf.students.updn.hints import Hints
from kddaug_hf.students.updn.student import grown_network, new_network
from kddaug_hf.students.updn.word_vectors import word_vectors
from kddaug_hf.text.lexicon import Lexicon
from kddaug_hf.training import trainer
from kddaug_hf.training.phase import Phase
from sources import (
    ROOT,
    SCENES,
    TINY,
    flags,
    objects_table,
    reimport_with_another_question,
    row,
    rows_table,
    run_on_two_processes,
)


def weights(folder):
    return load_file(folder / "model.safetensors")


def test_defaults_are_the_papers_at_the_papers_size():
    settings = TrainSettings()
    first, second = first_phase(settings, 400_000), second_phase(settings, 400_000, 4_000_000)
    assert (hidden_size(settings, 400_000), first.epochs, first.batch_size, first.learning_rate) == (
        1024,
        30,
        512,
        2e-3,
    )
    assert (second.epochs, second.batch_size, second.learning_rate) == (5, 512, 2e-4)
    assert frequent_answers({"yes": 400_000, "No": 8, "no": 1, "rare": 8, " ": 99}) == ["No", "yes"]
    assert frequent_answers({"yes": 9, "rare": 1}) == ["rare", "yes"]


@pytest.mark.parametrize(("schedule", "phases"), [(None, 2), ("mixed", 2), ("joint", 1)])
def test_schedules_see_the_right_rows(corpus, tmp_path, schedule, phases):
    options = TINY | {"max_steps": None, "epochs": 1, "finetune_epochs": 1}
    summary = train(corpus, tmp_path / "model", augmented="basic", schedule=schedule, **options)
    new = Corpus(corpus).require("basic")["rows"]
    expected = [("original", 320), ("augmented", new + (320 if schedule else 0))]
    assert [(phase["name"], phase["rows"]) for phase in summary["phases"]] == expected[-phases:]


def test_init_replaces_the_first_phase_and_drops_the_bias_branch(corpus, tmp_path):
    summary = train(corpus, tmp_path / "model", augmented="basic", init=corpus / "teacher", max_steps=2, hidden_size=99)
    config = UpDnConfig.from_pretrained(tmp_path / "model")
    assert ([phase["name"] for phase in summary["phases"]], config.hidden_size, config.question_types) == (
        ["augmented"],
        16,
        None,
    )


def test_growing_the_vocabularies_keeps_what_the_model_knew(augmented):
    old = StoredModel(augmented / "teacher").load()
    new = grown_network(
        old, ["Is the zebra red?"], {"mauve": 50, "RED": 50, "once": 1}, TrainSettings(min_answer_count=2)
    ).eval()
    assert (new.config.words, new.config.answers) == ([*old.config.words, "zebra"], [*old.config.answers, "mauve"])
    inputs = old.tokenize(["Is the circle red?"]), torch.rand(1, 3, 88)
    torch.testing.assert_close(new(*inputs).logits[:, :-1], old(*inputs).logits)


def test_an_epoch_has_every_row_once_and_can_start_at_any_step(augmented):
    corpus = Corpus(augmented)
    settings, phase = TrainSettings(), Phase(epochs=2, batch_size=100, learning_rate=1)
    data = load_student(StoredModel(augmented / "teacher"), settings).examples(
        corpus, corpus.batches(rows=50), settings
    )
    batches = [rows.tolist() for rows in islice(data.order(phase, 0), 8)]
    assert sorted(np.concatenate(batches[:4])) == sorted(np.concatenate(batches[4:])) == list(range(320))
    assert batches[:4] != batches[4:]
    assert [rows.tolist() for rows in islice(data.order(phase, 3), 5)] == batches[3:]


def test_hints_point_at_the_nouns_of_the_question_and_the_answer():
    rows = rows_table([row(1, "What is the dog on?", "tables", ["dog"]), row(2, "Is the cat wet?", "no", ["cat"])])
    hints = Hints(rows, [objects_table(SCENES)], Lexicon(), TrainSettings(word_vectors="random"))
    assert (hints.regions(np.arange(2), 4) > 0.99).tolist() == [[True, True, True, False], [False, True, False, False]]
    assert hints.prefix_lengths.tolist() == [3, 2]


def test_a_resumed_run_ends_with_the_weights_of_an_undisturbed_one(corpus, tmp_path, monkeypatch):
    options = TINY | {"model": "css", "max_steps": 47}
    train(corpus, tmp_path / "undisturbed", **options)
    shutil.rmtree(corpus / ".work")
    save = trainer.save_checkpoint

    def save_and_stop(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(trainer, "CHECKPOINT_SECONDS", 0)
        patch.setattr(trainer, "save_checkpoint", save_and_stop)
        train(corpus, tmp_path / "resumed", **options)
    assert train(corpus, tmp_path / "resumed", **options)["phases"][0]["resumed_from"] == 20
    torch.testing.assert_close(weights(tmp_path / "resumed"), weights(tmp_path / "undisturbed"), atol=0, rtol=0)
    assert train(corpus, tmp_path / "other", **options, learning_rate=0.001)["phases"][0]["resumed_from"] == 0


def test_two_processes_train_as_one_does(corpus, tmp_path):
    options = TINY | {"model": "css", "augmented": "basic", "max_steps": 6, "batch_size": 50, "learning_rate": 1e-3}
    summary = run_on_two_processes(
        "train", corpus, "--out", tmp_path / "two", "--no-dropout", "--json", *flags(options)
    )
    assert [phase["processes"] for phase in json.loads(summary)["phases"]] == [2, 2]
    shutil.rmtree(corpus / ".work")
    train(corpus, tmp_path / "one", dropout=False, **options)
    torch.testing.assert_close(weights(tmp_path / "two"), weights(tmp_path / "one"), atol=2e-4, rtol=0)


def test_accelerate_launch_runs_the_papers_recipe(corpus, tmp_path):
    launch = ["-m", "accelerate.commands.launch", "--num_processes=1", "trainers/train.py", corpus, "--json"]
    options = {"out": tmp_path / "model", "config": ROOT / "trainers/kddaug/students/updn.yaml", "augmented": "basic"}
    phases = json.loads(run_forked(*launch, *flags(options | TINY)))["phases"]
    assert [(phase["batch_size"], phase["learning_rate"]) for phase in phases] == [(512, 2e-3), (512, 2e-4)]


def test_a_diverging_run_stops_and_saves_no_model(corpus, tmp_path):
    with pytest.raises(KddaugError, match="diverged"):
        train(corpus, tmp_path / "model", learning_rate=1e30, **TINY)
    assert not (tmp_path / "model").exists()


def test_rows_made_from_another_training_split_are_refused(world, corpus, tmp_path):
    reimport_with_another_question(world, corpus)
    with pytest.raises(KddaugError, match="made from other training rows"):
        train(corpus, tmp_path / "model", augmented="basic")


def test_a_model_never_overwrites_other_files(corpus):
    with pytest.raises(KddaugError, match="is not a model and holds other files"):
        train(corpus, corpus)


def test_word_vectors_come_from_a_text_file(tmp_path):
    (tmp_path / "vectors.txt").write_text("3 2\ndog 1 2\n\ncat\t3\t4\r\nbird 5 6\n")
    vectors = word_vectors(["cat", "3", "dog"], str(tmp_path / "vectors.txt"), seed=0)
    assert (vectors.shape, vectors[0].tolist(), vectors[2].tolist()) == ((3, 2), [3, 4], [1, 2])


def test_word_vectors_come_from_a_model_and_a_failed_download_is_an_error(sentence_model, corpus, tmp_path, hub):
    dog, again, cat = word_vectors(["dog", "dog", "cat"], str(sentence_model), seed=0)
    assert dog.tolist() == again.tolist() != cat.tolist()
    for source in (None, "lab/absent"):  # The stand-in for the Hub has neither.
        with pytest.raises(KddaugError, match="--word-vectors random"):
            train(corpus, tmp_path / "model", word_vectors=source)


@pytest.mark.parametrize("schedule", ["finetune", "mixed", "joint", "alone"])
def test_the_finetune_options_apply_under_every_schedule(corpus, tmp_path, schedule):
    options = TINY | {"max_steps": 1, "epochs": 7, "learning_rate": 0.07, "augmented": "basic", "schedule": schedule}
    phases = train(corpus, tmp_path / "model", finetune_epochs=3, finetune_learning_rate=0.03, **options)["phases"]
    assert (phases[-1]["epochs"], phases[-1]["learning_rate"]) == (3, 0.03)


def test_micro_batches_train_as_the_whole_batch_does(corpus, tmp_path):
    options = TINY | {"model": "css", "max_steps": 6, "batch_size": 50, "learning_rate": 1e-3, "dropout": False}
    train(corpus, tmp_path / "whole", **options)
    phase = train(corpus, tmp_path / "parts", micro_batch_size=13, **options)["phases"][0]
    assert phase["resumed_from"] == 0
    torch.testing.assert_close(weights(tmp_path / "parts"), weights(tmp_path / "whole"), atol=2e-4, rtol=0)


def test_a_checkpoint_holds_only_the_weights_that_are_trained(tmp_path):
    network = torch.nn.Sequential(torch.nn.Linear(2, 2).requires_grad_(False), torch.nn.Linear(2, 2))
    trainer.save_checkpoint(tmp_path / "state", network, None, {"steps": 1})
    assert set(load_file(tmp_path / "state")) == {"model/1.weight", "model/1.bias"}


def test_training_leaves_the_callers_random_state_alone(corpus, tmp_path):
    before = torch.get_rng_state()
    train(corpus, tmp_path / "model", augmented="basic", **TINY | {"max_steps": 2})
    assert torch.equal(torch.get_rng_state(), before)


def test_a_model_of_another_kind_leaves_no_files_of_the_one_that_it_replaces(augmented, tmp_path):
    folder = shutil.copytree(augmented / "teacher", tmp_path / "model")
    (folder / "notes.txt").touch()
    save_model(lambda stage: (stage / "adapter.safetensors").touch(), folder, StoredModel(folder).record)
    names = {path.name for path in folder.iterdir() if path.is_file()}
    assert names == {"adapter.safetensors", "training.json", "README.md", "notes.txt"}


def test_a_control_keeps_its_objective(corpus, tmp_path):
    train(corpus, tmp_path / "model", model="lmh", augmented="basic", control=True, **TINY)
    assert StoredModel(tmp_path / "model").load().bias_branch is not None


def test_training_leaves_a_callers_accelerator_alone(corpus, tmp_path):
    call = f"kddaug_hf.train({str(corpus)!r}, {str(tmp_path / 'model')!r}, **{TINY})"
    make = "print(accelerate.Accelerator(mixed_precision='bf16', cpu=True).mixed_precision)"
    code = f"import accelerate, kddaug_hf; {make}; {call}; {make}"
    assert run_forked("-c", code, ACCELERATE_USE_CPU="true").split() == ["bf16", "bf16"]


def test_long_questions_are_read_to_their_end():
    short, long = ([row(i, "Is it" + f" x{i}" * n, "no", []) for i in range(9)] for n in (3, 30))
    settings = TrainSettings(hidden_size=4, word_vectors="random")
    assert [new_network(rows_table(rows), 4, settings).config.max_words for rows in (short, long)] == [14, 32]
