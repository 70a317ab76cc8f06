"""Chat models: the packed path against the stock one, with a random model of each family."""

import logging
from functools import cache

import numpy as np
import pyarrow as pa
import pytest
import torch
from PIL import Image

from benchmarks.plain import chat as plain
from kddaug_hf.errors import KddaugError
from kddaug_hf.models.answering import OnePicture
from kddaug_hf.models.chat import packed
from kddaug_hf.models.chat.branches import rivals
from kddaug_hf.models.chat.conversation import Conversation, Reply
from kddaug_hf.models.chat.network import ChatNetwork
from kddaug_hf.models.chat.tree import TokenTree
from kddaug_hf.models.fast_products import fast_products
from kddaug_hf.models.networks import is_answering_network, load_network
from kddaug_hf.models.prompts import chat_prompt
from tiny_models import ID

FAMILIES = ["idefics3", "llava", "llava_next", "llava_onevision", "qwen2_vl", "qwen2_5_vl", "qwen3_vl"]
ROWS = [
    {"image_id": "wide", "question": "What color is the circle?", "labels": ["red", "red blue"], "scores": [0.9, 0.3]},
    {"image_id": "tall", "question": "Is there a dog?", "labels": ["no"], "scores": [1.0], "context": "A photo."},
    {"image_id": "wide", "question": "What color is the dog?", "labels": ["blue"], "scores": [0.5]},
]
TABLE = pa.Table.from_pylist([{"answer": row["labels"][0], "context": None} | row for row in ROWS])


class Noise(dict):
    """Two pictures of different shapes. `opened` counts how often their pixels were asked for."""

    def __init__(self, seed=0):
        random = np.random.default_rng(seed)
        shapes = {"wide": (24, 48, 3), "tall": (40, 24, 3)}
        super().__init__({name: random.integers(256, size=shape, dtype=np.uint8) for name, shape in shapes.items()})
        self.seed = seed
        self.opened = 0

    def __getitem__(self, image):
        self.opened += 1
        return Image.fromarray(super().__getitem__(image))

    def digest_of(self, image):
        return f"{image}-{self.seed}"


def stock(network):
    return plain.PlainChat(network.module, network.processor, network.processor_options)


@pytest.fixture(scope="module")
def networks(tiny):
    return cache(lambda kind: load_network(str(tiny(kind)), "fp32"))


@pytest.fixture(autouse=True)
def _short_replies(monkeypatch):
    """A random model seldom ends its reply."""
    monkeypatch.setattr(plain, "LONGEST_REPLY", 4)
    monkeypatch.setattr("kddaug_hf.models.prompts.LONGEST_REPLY", 4)


@pytest.mark.parametrize("kind", [*FAMILIES, "vipllava"])
def test_answers_equal_those_of_stock_generate(networks, kind, monkeypatch):
    network = networks(kind)
    monkeypatch.setattr(network, "is_tuned", True)
    assert network.is_packed == (kind in FAMILIES)
    replies = [stock(network).reply(Noise()[row["image_id"]], chat_prompt(row)) for row in ROWS]
    assert any(text for text, _ in replies)
    for (text, probability), candidates in zip(replies, network.answer(Noise(), TABLE), strict=True):
        assert not text or candidates[0] == (text, pytest.approx(probability, rel=1e-3))


@pytest.mark.parametrize("kind", [*FAMILIES, "vipllava"])
def test_loss_and_gradients_equal_those_of_one_row_at_a_time(networks, kind):
    network = networks(kind)
    weights = [network.module.get_submodule(name).weight.requires_grad_() for name in network.lora_targets]
    assert len(weights) == 2 * 7

    expected = 0
    for row in ROWS:
        asked = (Noise()[row["image_id"]], chat_prompt(row))
        for label, score in zip(row["labels"], row["scores"], strict=True):
            expected += stock(network).answer_loss(*asked, label) * score / sum(row["scores"]) / len(ROWS)
    found = network.loss(Noise(), TABLE)

    torch.testing.assert_close(found, expected)
    gradients = [torch.autograd.grad(loss, weights) for loss in (found, expected)]
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-4)


def test_the_batched_baseline_replies_as_one_row_at_a_time_does(networks):
    model = stock(networks("idefics3"))
    pictures, prompts = [Noise()[row["image_id"]] for row in ROWS], [chat_prompt(row) for row in ROWS]
    expected = [text for text, _ in map(model.reply, pictures, prompts, strict=True)]
    assert any(expected) and model.replies(pictures, prompts) == expected


def test_reasoning_that_a_template_opens_is_closed_before_the_answer(networks):
    network = networks("thinking")
    conversation = Conversation(network.processor, network.processor_options, network.module.generation_config)
    assert conversation.text("Why").endswith("<model> , ?")
    assert conversation.answer_tokens("red") == [ID["red"], ID["<end>"]]
    assert network.is_packed


def test_smolvlm2_passes_the_check(networks):
    pytest.importorskip("num2words", reason="its processor needs num2words")
    assert networks("smolvlm").is_packed


def test_a_model_that_fails_the_check_says_so_and_gives_the_same_candidates(tiny, networks, monkeypatch, caplog):
    expected = networks("idefics3").answer(Noise(), TABLE)
    assert max(map(len, expected)) == 3
    monkeypatch.setattr(TokenTree, "visibility", lambda tree, first: np.tri(len(tree), dtype=bool)[first:])
    with caplog.at_level(logging.WARNING, "kddaug_hf"):
        network = load_network(str(tiny("idefics3")), "fp32")
    assert "one question at a time" in caplog.text and not network.is_packed
    for found, wanted in zip(network.answer(Noise(), TABLE), expected, strict=True):
        assert dict(found) == pytest.approx(dict(wanted), rel=1e-3)


def test_small_packs_change_nothing_and_a_picture_is_opened_once(networks, monkeypatch):
    network = networks("qwen3_vl")
    pictures = Noise(seed=1)
    rows = pa.concat_tables([TABLE, TABLE])
    weights = network.module.get_submodule(network.lora_targets[0]).weight.requires_grad_()

    def loss_and_gradient():
        loss = network.loss(pictures, rows)
        return loss, torch.autograd.grad(loss, weights)

    expected = network.answer(pictures, rows), loss_and_gradient()
    monkeypatch.setattr(packed, "_PACK_TOKENS_ON_CPU", 1)
    monkeypatch.setattr(packed, "_PACK_TOKENS_ON_GPU", 1)
    for found, wanted in zip(network.answer(pictures, rows), expected[0], strict=True):
        assert dict(found) == pytest.approx(dict(wanted), rel=1e-3)
    torch.testing.assert_close(loss_and_gradient(), expected[1], rtol=1e-3, atol=1e-4)
    assert pictures.opened == 2
    assert network.answer(pictures, rows.slice(0, 0)) == []


@pytest.mark.parametrize("kind", ["idefics3", "qwen2_vl"])
def test_a_larger_picture_size_is_packed_too_and_cached_apart(tiny, networks, kind):
    large = ChatNetwork(str(tiny(kind)), torch.float32, picture_size=64)
    picture = Image.new("RGB", (128, 128))
    lengths = [
        stock(network).inputs([plain.user_turn(picture, "What?")])["input_ids"].shape[1]
        for network in (networks(kind), large)
    ]
    assert large.is_packed and large.identity != networks(kind).identity and lengths[0] < lengths[1]


@pytest.mark.parametrize("kind", ["llava", "vipllava"])
def test_control_tokens_in_a_row_stay_text(networks, kind):
    def loss(text):
        rows = [{"image_id": "wide", "question": f"What is {text}?", "answer": text, "labels": [], "scores": []}]
        return networks(kind).loss(Noise(), pa.Table.from_pylist(rows))

    assert loss("<image> <end>") == loss("< image> < end>")


def test_a_chatty_reply_has_the_probability_of_its_answer(networks):
    tokens = [ID[word] for word in "yes , there is a dog <end>".split()]
    reply = Reply(tokens, np.log([0.8, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5]).tolist())
    assert networks("llava")._read(reply, {"question": "Is there a dog?"}) == ("yes", pytest.approx(0.8))


def test_replies_part_ways_at_their_first_visible_token(networks):
    conversation = networks("llava")._conversation
    step = torch.full([len(ID)], 1e-4)
    step[[ID["1"], ID["2"], ID["3"]]] = torch.tensor([0.6, 0.3, 0.04])
    found = rivals(conversation, Reply([ID["[PAD]"]], [np.log(0.5)]), step.log())
    assert [reply.tokens for reply in found] == [[ID["[PAD]"], ID["2"]]]
    assert not rivals(conversation, Reply([ID["red"]], [0.0]), step.log())


def test_what_cannot_be_asked_is_refused(tiny, networks):
    assert is_answering_network(str(tiny("qwen2_vl"))) and is_answering_network(str(tiny("blip")))
    assert not is_answering_network(str(tiny("vilt"))) and not is_answering_network(str(tiny("blip2")))
    with pytest.raises(KddaugError, match="no chat template"):
        load_network(str(tiny("blip2")))
    with pytest.raises(KddaugError, match="leave out --picture-size"):
        load_network(str(tiny("llava")), picture_size=64)
    with pytest.raises(KddaugError, match=r"cannot take the image picture .*aspect ratio"):
        strip = OnePicture(Image.new("RGB", (900, 2)))
        networks("qwen2_vl").answer(strip, pa.table({"image_id": [strip.image], "question": ["What?"]}))
    with pytest.raises(KddaugError, match="up to 4,096 tokens"):
        networks("llava").answer(Noise(), pa.table({"image_id": ["wide"], "question": ["dog " * 5000]}))


def test_fast_products_give_the_same_values_and_gradients(monkeypatch):
    monkeypatch.setattr("kddaug_hf.models.fast_products.uses_avx512", lambda: True)
    layer = torch.nn.Linear(256, 256)
    inputs = torch.randn(2, 8, 256, requires_grad=True)
    with fast_products(inputs.device, inputs.dtype):
        fast = layer(inputs)
    results = [(out, *torch.autograd.grad(out.sum(), [inputs, *layer.parameters()])) for out in (fast, layer(inputs))]
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)
