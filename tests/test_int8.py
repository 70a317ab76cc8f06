"""Pictures encoded with 8-bit integers, against float32."""

import pyarrow as pa
import pytest
import torch
from PIL import Image
from torch import nn

import tiny_models
from kddaug_hf.hardware import has_fast_int8
from kddaug_hf.models.answering import OnePicture
from kddaug_hf.models.int8_products import Int8Products
from kddaug_hf.models.networks import load_network
from kddaug_hf.training.randomness import seeded

pytestmark = pytest.mark.skipif(not has_fast_int8(), reason="needs an x86 CPU with AVX2")


@pytest.fixture(autouse=True)
def _seeded_without_gradients():
    with seeded(0), torch.no_grad():
        yield


def token_errors(layer, tokens):
    """Each token's error, as a share of how far its output is from that of the typical token."""
    expected = layer(tokens)
    with Int8Products(layer):
        found = layer(tokens)
    return (found - expected).norm(dim=-1) / (expected - expected.median(-2, keepdim=True).values).norm(dim=-1)


@pytest.mark.parametrize("channels", [256, 272, 257])
def test_a_layer_is_rounded_and_stays_close(channels):
    errors = token_errors(nn.Linear(channels, 300), torch.randn(2, 50, channels))
    assert errors.shape == (2, 50)
    assert errors.min() > 0.001 and errors.max() < 0.02


def test_a_large_channel_does_not_drown_the_others():
    layer = nn.Linear(256, 256)
    layer.weight[:, 7] /= 50
    tokens = torch.randn(100, 256)
    tokens[:, 7] *= 50
    assert token_errors(layer, tokens).mean() < 0.07  # Without the rotation it is 0.09.


def test_a_large_token_or_a_common_offset_does_not_drown_the_tokens():
    tokens = torch.randn(500, 256) + 100 * torch.randn(256)
    tokens[0] += 100 * torch.randn(256)
    assert token_errors(nn.Linear(256, 256), tokens).max() < 0.02


def test_the_largest_products_do_not_overflow():
    """Only a CPU without VNNI, or one held to AVX2, can fail this."""
    layer = nn.Linear(256, 256, bias=False)
    layer.weight.zero_()
    layer.weight[:, ::32] = 1  # The rotation makes all of these weights, and all of a token's inputs, equally large.
    assert token_errors(layer, torch.stack([layer.weight[0], -layer.weight[0], 0 * layer.weight[0]]))[:2].max() < 1e-4


def test_a_blank_picture_and_zero_weights_give_exact_results():
    layer = nn.Linear(256, 256)
    layer.weight[3] = 0
    tokens = torch.ones(8, 256)
    expected = layer(tokens)
    with Int8Products(layer):
        torch.testing.assert_close(layer(tokens), expected)


def test_only_the_towers_layers_are_rounded():
    tower = nn.Linear(256, 256)
    other = nn.Linear(256, 256)
    tokens = torch.randn(8, 256)
    expected = other(tokens)
    with Int8Products(tower):
        assert torch.equal(other(tokens), expected)


@pytest.mark.parametrize("kind", ["blip"])
def test_int8_and_fp32_never_share_a_cached_picture(kind, tmp_path, monkeypatch):
    monkeypatch.setattr("kddaug_hf.models.int8_products._LEAST_WEIGHTS", 0)
    tiny_models.save(kind, tmp_path)
    pictures = OnePicture(Image.radial_gradient("L").convert("RGB"))
    row = {"image_id": pictures.image, "question": "Red?", "answer": "yes", "labels": ["yes"], "scores": [1.0]}
    rows = pa.Table.from_pylist([row])
    rounded, exact = (load_network(str(tmp_path), precision) for precision in ("int8", "fp32"))
    assert rounded.identity != exact.identity
    rounded_loss = rounded.loss(pictures, rows).item()
    exact_loss = exact.loss(pictures, rows).item()
    assert rounded_loss != exact_loss
    assert rounded_loss == pytest.approx(exact_loss, rel=0.02)
