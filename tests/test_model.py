import pickle

import pytest
import torch
from transformers import AutoModel

from benchmarks.plain.updn import PlainUpDn
from kddaug_hf import UpDn, UpDnConfig
from kddaug_hf.models.fast_products import fast_products
from kddaug_hf.models.scores import StudentOutput
from kddaug_hf.settings.training import TrainSettings
from kddaug_hf.students.classifiers.vocabularies import SPECIAL_WORDS
from kddaug_hf.students.updn.css import counterfactual_targets, critical_regions, critical_word
from kddaug_hf.students.updn.layers import rnn_precision
from kddaug_hf.students.updn.objectives import lmh_loss
from kddaug_hf.students.updn.sparse_inputs import SparseInputLinear
from kddaug_hf.students.updn.student import UpDnStudent
from sources import run_python

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))]


@pytest.fixture
def model():
    torch.manual_seed(0)
    sizes = {"feature_size": 7, "word_size": 5, "hidden_size": 12, "max_words": 6}
    model = UpDn(UpDnConfig([*SPECIAL_WORDS, *"abc"], list("uvwxyz"), ["is", "what"], **sizes))
    model.bias_branch.prior.uniform_()
    return model.eval()


def inputs_for(rows, images):
    """Rows that share prefixes and images; the first image has most of them."""
    ids = torch.randint(3, 6, (rows, 6)) * (torch.arange(6) < torch.randint(1, 7, (rows, 1)))
    real = torch.arange(4) < (torch.arange(images)[:, None] + 2) % 5  # The fourth image has no region.
    index = torch.randint(images, (rows,)) * (torch.rand(rows) < 0.4)
    return ids, torch.randn(images, 4, 7), real[index], index, torch.randint(3, (rows,))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("rows", "images"), [(1, 1), (9, 9), (20, 6), (90, 5)])
def test_logits_gradients_and_contributions_equal_the_plain_way(model, device, rows, images, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn.rnn, "fp32_precision", "ieee")
    model.to(device).gru.train()  # cuDNN keeps what a backward pass needs only in training mode.
    ids, features, real, index, kinds = (part.to(device) for part in inputs_for(rows, images))
    probes = [torch.zeros(part.shape, device=device, requires_grad=True) for part in (ids, real)]
    true = PlainUpDn(model)(ids, features, real, index, kinds, *probes)
    in_domain, bare = true.logits + true.bias_logits, true.logits
    expected = torch.autograd.grad(in_domain.sin().sum(), [*model.parameters(), *probes])

    for given in ([], probes):
        output = model(ids, features, real, index, kinds, *given)
        torch.testing.assert_close(output.logits, bare)
        torch.testing.assert_close(output.logits + output.bias_logits, in_domain)
        gradients = torch.autograd.grad((output.logits + output.bias_logits).sin().sum(), [*model.parameters(), *given])
        torch.testing.assert_close(gradients, expected[: len(gradients)], atol=1e-4, rtol=1e-3)


def test_a_saved_model_loads_whole_and_can_be_pickled(model, tmp_path):
    model.save_pretrained(tmp_path)
    inputs = inputs_for(5, 2)
    for copy in (AutoModel.from_pretrained(tmp_path), pickle.loads(pickle.dumps(model)), model.frozen(torch.float32)):
        torch.testing.assert_close(dict(copy(*inputs)), dict(model(*inputs)))
        assert copy.tokenize(["B, a unheard" + " c" * 9, "?"]).tolist() == [[4, 3, 1, 5, 5, 5], [1, 0, 0, 0, 0, 0]]


@pytest.mark.parametrize(
    "imports",
    [
        "import kddaug_hf, transformers",
        "import transformers, kddaug_hf",
        "import kddaug_hf.students.updn.network, transformers",
    ],
)
def test_auto_model_knows_updn_whichever_is_imported_first(model, tmp_path, imports):
    model.save_pretrained(tmp_path)
    code = f"{imports}; print(type(transformers.AutoModel.from_pretrained({str(tmp_path)!r})).__name__)"
    assert run_python("-c", code) == "UpDn\n"


def test_the_gru_sets_its_precision_also_where_the_caller_has_set_torchs(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn.rnn, "fp32_precision", "ieee")
    with rnn_precision("tf32"):
        assert torch.backends.cudnn.rnn.fp32_precision == "tf32"
    assert torch.backends.cudnn.rnn.fp32_precision == "ieee"


def test_lmh_loss_adds_the_entropy_of_the_bias():
    targets, logits, bias = torch.rand(4, 3), torch.randn(4, 3), torch.randn(4, 3)
    error = torch.nn.functional.binary_cross_entropy((logits + bias).sigmoid(), targets, reduction="sum") / 4
    entropy = torch.distributions.Bernoulli(logits=bias).entropy().mean()
    torch.testing.assert_close(
        lmh_loss(targets, StudentOutput(logits=logits, bias_logits=bias)), error + 0.36 * entropy
    )


def test_the_critical_word_is_the_top_candidate():
    candidates = torch.tensor([[False, True, True], [False, False, False]])
    assert critical_word(torch.tensor([[9.0, -2, -1]] * 2), candidates).nonzero().tolist() == [[0, 2]]


def test_critical_regions_are_top_contributors_among_the_nine_best_hinted():
    shares = torch.tensor([[0.02] * 6 + [0.28, 0.35, 0.25, 9, 9], [0.9] + [0.01] * 10])
    hints, real = torch.tensor([[1.0] * 9 + [0, 2]] * 2), torch.tensor([[True] * 10 + [False]] * 2)
    assert critical_regions(shares.log() / 10, hints, real).nonzero().tolist() == [[0, 6], [0, 7], [1, 0]]


def test_counterfactual_targets_lose_the_top_five_predictions():
    assert counterfactual_targets(torch.ones(1, 7), torch.arange(7.0)[None]).tolist() == [[1, 1, 0, 0, 0, 0, 0]]


@pytest.mark.parametrize("densities", [[0.0], [1.0], [0.1], [0, 0.05, 0.3, 0.9]])
def test_skipping_zeros_leaves_a_layers_outputs_as_they_are(densities):
    torch.manual_seed(0)
    layer = torch.nn.Linear(400, 200).requires_grad_(False)
    inputs = torch.randn(50, 400) * (torch.rand(50, 400) < torch.tensor(densities).repeat(400 // len(densities)))
    inputs[[0, 7, -1]] = 0
    with fast_products(inputs.device, inputs.dtype):
        torch.testing.assert_close(SparseInputLinear(layer)(inputs), layer(inputs))


def test_wide_layers_train_with_the_plain_ways_gradients():
    torch.manual_seed(0)
    sizes = {"feature_size": 256, "word_size": 5, "hidden_size": 256, "attention_dropout": 0, "classifier_dropout": 0}
    model = UpDn(UpDnConfig([*SPECIAL_WORDS, *"abc"], question_branch=True, **sizes)).train()
    ids, _, real, index, _ = inputs_for(20, 3)
    inputs = (ids.repeat(2, 1), torch.randn(3, 4, 256), real.repeat(2, 1), index.repeat(2))

    def gradients(network):
        loss = sum(logits.sin().mean() for logits in network(*inputs).values())
        return torch.autograd.grad(loss, list(model.parameters()))

    torch.testing.assert_close(gradients(model), gradients(PlainUpDn(model)), atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize(("feature_size", "first_rate"), [(86, 1), (2048, 1 / 200)])
def test_the_rate_rises_slowly_on_wide_features_however_short_the_phase(feature_size, first_rate):
    student = UpDnStudent(UpDn(UpDnConfig(feature_size=feature_size, hidden_size=4)))
    settings = TrainSettings(schedule="mixed")
    for phase in (student.first_phase(settings, 1000), student.second_phase(settings, 1000, 3000)):
        assert phase.rate_factor(0, 40) == first_rate
        assert phase.rate_factor(200, 1000) == 1
