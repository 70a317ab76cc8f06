"""BLIP's packed path, against the stock model run on one row at a time."""

import numpy as np
import pyarrow as pa
import pytest
import torch
from peft import LoraConfig, PeftModel, get_peft_model
from PIL import Image
from transformers import BlipForQuestionAnswering

import tiny_models
from benchmarks.plain.pretrained import generate_batch, generate_one, loss_of_batch, loss_of_one
from kddaug_hf.models.blip import BlipNetwork
from kddaug_hf.models.blip.spelling import mend
from kddaug_hf.students.pretrained.phases import augmented_tuning_phase
from kddaug_hf.training.muon import Muon

QUESTIONS = ["Is there a dog?", "How many circles are there in the picture?", "Red?"]
PAIRS = [{"image_id": str(image), "question": question} for question in QUESTIONS for image in range(3)]
LABELS = [{"yes": 1.0}, {"red circle": 0.6, "red": 0.3, "blue square": 0.1}, {"2": 0.5, "3": 0.5}]
ROWS = [
    pair | {"answer": next(iter(label)), "labels": list(label), "scores": list(label.values())}
    for pair, label in zip(PAIRS, LABELS * 3, strict=True)
]


class NoisePictures:
    def __init__(self):
        self.opened = 0

    def __getitem__(self, image):
        self.opened += 1
        return Image.fromarray(np.random.default_rng(int(image)).integers(0, 256, (32, 32, 3), dtype=np.uint8))

    def digest_of(self, image):
        return f"noise{image}"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A random BLIP whose answers depend on the picture and end at different lengths."""
    with torch.random.fork_rng([]), torch.no_grad():
        torch.manual_seed(2)
        model, processor = tiny_models.blip()
        for parameter in model.parameters():
            if parameter.ndim > 1:
                parameter.normal_(0, 0.3)
        model.text_decoder.cls.predictions.bias[:5] = torch.tensor([-99, -99, -99, 2, -99])  # Only the end is special.
    folder = tmp_path_factory.mktemp("blip")
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder)


def with_adapter(network, targets):
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        return get_peft_model(network.module, LoraConfig(r=2, target_modules=targets, init_lora_weights=False))


def assert_answers_are_stock(network, model):
    pictures = NoisePictures()
    expected = [generate_one(model, network.processor, pictures[p["image_id"]], p["question"]) for p in PAIRS]
    assert len({len(text.split()) for text, _ in expected if text}) > 1
    found = network.answer(pictures, pa.Table.from_pylist(PAIRS))
    for candidates, (text, probability) in zip(found, expected, strict=True):
        if text:  # An empty answer is no candidate.
            assert candidates[0].answer == mend(text)
            assert candidates[0].probability == pytest.approx(probability, rel=1e-3)


@pytest.mark.parametrize("pack_tokens", [448, 12])
def test_packed_answers_equal_stock_generate(folder, monkeypatch, pack_tokens):
    monkeypatch.setattr("kddaug_hf.models.blip.network._PACK_TOKENS", pack_tokens)
    network = BlipNetwork(folder, torch.float32)
    assert_answers_are_stock(network, network.module)


def test_a_saved_adapter_gives_the_same_answers_with_peft_alone(folder, tmp_path):
    network = BlipNetwork(folder, torch.float32)
    with_adapter(network, network.lora_targets).save_pretrained(tmp_path, save_embedding_layers=False)
    colleagues = PeftModel.from_pretrained(BlipForQuestionAnswering.from_pretrained(folder), tmp_path)
    assert_answers_are_stock(network, colleagues)


def test_further_candidates_have_the_probability_that_the_stock_model_gives_them(folder, monkeypatch):
    monkeypatch.setattr("kddaug_hf.models.blip.answers._LEAST_PROBABILITY", 0)
    network = BlipNetwork(folder, torch.float32)
    pictures = NoisePictures()
    checked = 0
    for pair, candidates in zip(PAIRS, network.answer(pictures, pa.Table.from_pylist(PAIRS)), strict=True):
        for answer, probability in candidates[1:]:
            if len(answer.split()) <= 10 and "[DEC]" not in answer:  # Others do not give the same tokens again.
                loss = loss_of_one(
                    network.module, network.processor, pictures[pair["image_id"]], pair["question"], answer
                )
                assert probability == pytest.approx(torch.exp(-loss).item(), rel=1e-3)
                checked += 1
    assert checked >= 3


def test_packed_loss_and_gradients_equal_one_row_at_a_time(folder):
    network = BlipNetwork(folder, torch.float32)
    with_adapter(network, network.lora_targets)
    trained = [parameter for parameter in network.module.parameters() if parameter.requires_grad]
    pictures = NoisePictures()
    expected = sum(
        weight * loss_of_one(network.module, network.processor, pictures[row["image_id"]], row["question"], answer)
        for row in ROWS
        for answer, weight in zip(row["labels"], row["scores"], strict=True)
    ) / len(ROWS)
    expected_gradients = torch.autograd.grad(expected, trained)
    for _ in range(2):  # The second time, the frozen parts come from the caches.
        loss = network.loss(pictures, pa.Table.from_pylist(ROWS))
        torch.testing.assert_close(loss, expected, rtol=1e-4, atol=0)
        torch.testing.assert_close(torch.autograd.grad(loss, trained), expected_gradients, rtol=1e-2, atol=1e-3)


def test_the_batched_baselines_equal_one_row_at_a_time(folder):
    network = BlipNetwork(folder, torch.float32)
    stock = network.module, network.processor
    pictures = [NoisePictures()[image] for image in "01"]
    questions, answers = [QUESTIONS[0]] * 2, ["yes", "red circle"]
    expected = [generate_one(*stock, picture, QUESTIONS[0])[0] for picture in pictures]
    assert any(expected) and generate_batch(*stock, pictures, questions) == expected
    losses = [loss_of_one(*stock, *row) for row in zip(pictures, questions, answers, strict=True)]
    tokens = 2 + 3  # Each answer's words and its end.
    torch.testing.assert_close(
        loss_of_batch(*stock, pictures, questions, answers), sum(losses) / tokens, rtol=1e-3, atol=0
    )


def test_a_picture_is_encoded_once_for_all_networks(folder):
    pairs = pa.table({"image_id": ["7", "7"], "question": QUESTIONS[:2]})
    pictures = NoisePictures()
    for _ in range(2):
        BlipNetwork(folder, torch.float32).answer(pictures, pairs)
    assert pictures.opened == 1


def test_choices_and_context_are_shown_and_a_long_context_does_not_hide_the_question(folder):
    network = BlipNetwork(folder, torch.float32)
    long = "red " * 600
    rows = [
        {"question": "Red?", "context": None, "choices": None},
        {"question": "Red?", "context": None, "choices": ["dog", "cat"]},
        {"question": "Red?", "context": long, "choices": None},
        {"question": "Blue?", "context": long, "choices": None},
    ]
    label = {"image_id": "0", "answer": "yes", "labels": ["yes"], "scores": [1.0]}
    losses = {network.loss(NoisePictures(), pa.Table.from_pylist([row | label])).item() for row in rows}
    assert len(losses) == len(rows)


@pytest.mark.parametrize(("new_rows", "share"), [(100, 0.25), (400, 1), (900, 1)])
def test_few_new_rows_are_learnt_at_a_lower_rate(new_rows, share):
    phase = augmented_tuning_phase(BlipNetwork.defaults, 100, new_rows)
    assert phase.uses_muon and phase.learning_rate == pytest.approx(share * BlipNetwork.defaults.muon_rate)


@pytest.mark.parametrize("shape", [(4, 48), (48, 4)])
def test_muon_steps_as_torchs_does(shape):
    ours, theirs = (torch.nn.Parameter(torch.zeros(shape)) for _ in range(2))
    stock = torch.optim.Muon([theirs], 0.01, weight_decay=0, momentum=0.9, adjust_lr_fn="match_rms_adamw")
    optimizers = Muon([ours], 0.01), stock
    for gradient in torch.randn(4, *shape, generator=torch.Generator().manual_seed(0)):
        ours.grad, theirs.grad = gradient.clone(), gradient.clone()
        for optimizer in optimizers:
            optimizer.step()
    assert (ours - theirs).norm() < 0.05 * theirs.norm()  # torch rounds to bfloat16.
