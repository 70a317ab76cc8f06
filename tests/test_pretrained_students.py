"""BLIP and chat models as students, from `train` to a colleague's `from_pretrained`."""

import json
import re
import shutil

import pytest
import torch
from huggingface_hub import HfApi
from peft import PeftModel
from PIL import Image
from safetensors.torch import load_file, save_file
from transformers import BlipForQuestionAnswering

from kddaug_hf import evaluate, predict, push, train
from kddaug_hf.errors import KddaugError
from kddaug_hf.models.blip.spelling import mend
from kddaug_hf.settings.names import TEACHER
from kddaug_hf.students.pretrained.adapter import WEIGHTS
from kddaug_hf.training import trainer

COLORS = {"red": (220, 20, 20), "blue": (20, 20, 220)}
COLOR, IS_RED = "What color is the picture?", "Is the picture red?"
QUICK = {"precision": "fp32", "batch_size": 8, "max_steps": 2}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """Plain red and blue pictures, whose questions cannot be answered without looking."""
    folder = tmp_path_factory.mktemp("colors")
    for split, shades in (("train", (0, 20)), ("test", (10,))):
        (folder / split).mkdir()
        rows = []
        for color, values in COLORS.items():
            for shade in shades:
                name = f"{color}-{shade}.png"
                Image.new("RGB", (40, 30), tuple(value + shade for value in values)).save(folder / split / name)
                rows.append({"file_name": name, "question": COLOR, "answer": color})
                rows.append({"file_name": name, "question": IS_RED, "answer": "yes" if color == "red" else "no"})
        (folder / split / "metadata.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder


def run_snippet(card):
    """The `answer` function of a card."""
    (code,) = re.findall(r"```python\n(.*?)```", card.read_text(), re.DOTALL)
    assert "kddaug" not in code
    exec(code, names := {})
    return names["answer"]


@pytest.mark.parametrize("kind", ["idefics3", "blip"])
def test_a_student_learns_to_look_and_its_card_gives_a_colleague_the_same_answers(kind, tiny, source, tmp_path, hub):
    base = f"lab/base-{kind}"
    HfApi().create_repo(base)
    HfApi().upload_folder(repo_id=base, folder_path=tiny(kind))
    model = tmp_path / "model"
    train(source, model, model=base, epochs=60, learning_rate=0.01, precision="fp32")

    assert evaluate(base, source, precision="fp32")["overall"] < 30
    assert evaluate(model, source, precision="fp32")["overall"] >= 75
    files = {path.name for path in model.iterdir() if path.is_file()}
    assert files == {"README.md", "adapter_config.json", WEIGHTS, "training.json", "seen_rows.safetensors"}

    push(model, f"lab/tuned-{kind}", version="v1")
    HfApi().snapshot_download(f"lab/tuned-{kind}", revision="v1", local_dir=tmp_path / "card")
    answer = run_snippet(tmp_path / "card" / "README.md")
    assert f"base_model: {base}" in (tmp_path / "card" / "README.md").read_text()
    for question in (COLOR, IS_RED, "How many dogs are there?"):
        picture = source / "test" / "red-10.png"
        ours = predict(f"lab/tuned-{kind}@v1", picture, question, precision="fp32")
        assert mend(answer(picture, question)) == mend(ours["answer"])


def test_blips_card_warns_that_merging_changes_the_word_embeddings(tiny, source, tmp_path):
    train(source, tmp_path / "model", model=str(tiny("blip")), **QUICK)
    card = tmp_path / "model" / "README.md"
    assert "Do not call `merge_and_unload`" in card.read_text()
    base = BlipForQuestionAnswering.from_pretrained(tiny("blip"))
    embeddings = base.text_decoder.bert.embeddings.word_embeddings.weight
    before = embeddings.clone()
    PeftModel.from_pretrained(base, tmp_path / "model").merge_and_unload()
    assert not torch.equal(embeddings, before)


def test_raw_pictures_get_a_pretrained_student_unless_the_options_describe_another(source, default_models, tmp_path):
    train(source, tmp_path / "model", **QUICK)
    assert json.loads((tmp_path / "model" / "training.json").read_text())["base"]["name"] == TEACHER
    train(source, tmp_path / "model", hidden_size=16, word_vectors="random", **QUICK)
    assert json.loads((tmp_path / "model" / "training.json").read_text())["kind"] == "updn"
    assert not (tmp_path / "model" / WEIGHTS).exists()


def test_accumulated_and_resumed_runs_give_the_same_adapter(tiny, source, tmp_path, monkeypatch):
    options = {"model": str(tiny("qwen2_vl")), **QUICK, "max_steps": 3, "epochs": 3, "lora_rank": 2}
    train(source, tmp_path / "whole", **options)

    def save_then_stop(path, *arguments):
        save_checkpoint(path, *arguments)
        assert all("lora_" in name for name in load_file(path) if name.startswith("model/"))
        raise KeyboardInterrupt

    save_checkpoint = trainer.save_checkpoint
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(trainer, "save_checkpoint", save_then_stop)
        patched.setattr(trainer, "CHECKPOINT_SECONDS", 0)
        patched.setattr(trainer, "_CHECK_STEPS", 2)
        train(source, tmp_path / "parts", micro_batch_size=3, **options)
    assert train(source, tmp_path / "parts", micro_batch_size=3, **options)["phases"][0]["resumed_from"] == 2

    whole, parts = (load_file(tmp_path / name / WEIGHTS) for name in ("whole", "parts"))
    assert all(weights.any() for weights in whole.values())
    torch.testing.assert_close(whole, parts, rtol=0, atol=2e-5)


def test_a_tuned_model_goes_on_with_augmented_rows(tiny, corpus, tmp_path, monkeypatch):
    monkeypatch.setattr("kddaug_hf.models.prompts.LONGEST_REPLY", 1)
    options = {"augmented": "basic", **QUICK, "precision": "bf16"}
    phases = train(corpus, tmp_path / "first", model=str(tiny("idefics3")), **options)["phases"]
    assert [phase["name"] for phase in phases] == ["original", "augmented"]
    train(corpus, tmp_path / "second", init=str(tmp_path / "first"), **options)
    assert (tmp_path / "first" / WEIGHTS).read_bytes() != (tmp_path / "second" / WEIGHTS).read_bytes()
    with pytest.raises(KddaugError, match="tuned already"):
        train(corpus, tmp_path / "third", model=str(tmp_path / "first"))
    with pytest.raises(KddaugError, match="`kddaug train` did not make"):
        train(corpus, tmp_path / "third", init=str(tiny("idefics3")), **options)


def test_a_moved_base_or_a_damaged_adapter_is_named(tiny, source, tmp_path):
    base = shutil.copytree(tiny("llava"), tmp_path / "base")
    model = tmp_path / "model"
    train(source, model, model=str(base), **QUICK)
    expected = evaluate(model, source)

    base.rename(tmp_path / "moved")
    with pytest.raises(KddaugError, match="Say where it is with --base-model"):
        evaluate(model, source)
    with pytest.raises(KddaugError, match="has other files"):
        evaluate(model, source, base_model=str(tiny("idefics3")))
    assert evaluate(model, source, base_model=str(tmp_path / "moved")) == expected

    save_file(dict(list(load_file(model / WEIGHTS).items())[1:]), tmp_path / "fewer")
    (tmp_path / "fewer").replace(model / WEIGHTS)
    with pytest.raises(KddaugError, match="damaged"), pytest.warns(UserWarning, match="missing adapter keys"):
        evaluate(model, source, base_model=str(tmp_path / "moved"))
    (model / WEIGHTS).unlink()
    with pytest.raises(KddaugError, match="cannot be loaded"):
        evaluate(model, source, base_model=str(tmp_path / "moved"))
