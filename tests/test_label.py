import copy

import pyarrow as pa
import pytest
import torch
from datasets import Dataset

from benchmarks.plain.updn import PlainLabeller, largest_difference
from kddaug_hf import Corpus, KddaugError
from kddaug_hf.corpus.features import FeatureStore
from kddaug_hf.corpus.schema import with_columns
from kddaug_hf.corpus.targets import Prior
from kddaug_hf.models.predictor import Predictor
from kddaug_hf.models.storage import StoredModel
from kddaug_hf.transforms import Label
from kddaug_hf.transforms.teacher_weights import dynamic_weights, fixed_weights
from sources import row, rows_table


@pytest.fixture(scope="module")
def parts(augmented):
    corpus = Corpus(augmented)
    features = FeatureStore(corpus)
    pairs = corpus.table("basic").slice(0, 300)
    # No initial answer, a known one, and a soft one with an answer that the teacher lacks.
    initial = {"labels": [None, ["Red"], ["2", "mauve"]] * 100, "scores": [None, [1.0], [0.6, 0.9]] * 100}
    return StoredModel(augmented / "teacher").load(), features, corpus.table(), with_columns(pairs, **initial)


def labeller(models, features, rows, precision="fp32", **options):
    return Label([Predictor(model, features, precision) for model in models], rows, **options)


def scores_of(rows):
    return [dict(zip(r["labels"], r["scores"], strict=True)) for r in rows.to_pylist()]


def bare(teacher):
    model = copy.deepcopy(teacher)
    model.bias_branch = None
    return model


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-5), ("bf16", 0.03)])
def test_labels_equal_one_full_pass_per_pair(parts, precision, tolerance):
    teacher, features, rows, pairs = parts
    labelled = labeller([teacher], features, rows, precision)(pairs)
    expected = PlainLabeller(teacher, features, rows)(pairs)
    assert largest_difference(labelled, expected) < tolerance < largest_difference(labelled, expected[::-1])
    for record in labelled.to_pylist():
        assert record["scores"] == sorted(record["scores"], reverse=True)
        assert (record["answer"], record["confidence"]) == (record["labels"][0], record["scores"][0])


def test_the_teacher_further_from_the_reference_weighs_more():
    reference, probabilities = torch.tensor([[1.0, 0]]), torch.tensor([[[0.9, 0.1]], [[0.5, 0.5]], [[0.1, 0.9]]])
    distances = -2 * torch.tensor([0.9, 0.5, 0.1]).log()
    torch.testing.assert_close(dynamic_weights(reference, probabilities.logit())[:, 0], distances / distances.sum())


def test_fixed_weights_mix_the_teachers_and_initial_answers_replace_the_in_domain_one(parts):
    teacher, features, rows, pairs = parts

    def label(teachers, **options):
        return scores_of(labeller(teachers, features, rows, max_labels=99, **options)(pairs))

    near, far = label([teacher], weights="in-domain"), label([teacher], weights="out-of-distribution")
    assert near[1] == {"red": 1}
    assert len(label([teacher], weights="in-domain", use_initial_answers=False)[1]) == len(teacher.config.answers)
    assert label([bare(teacher)]) == far
    for mixed, one, other in zip(label([teacher], weights="1,3"), near, far, strict=True):
        assert mixed == pytest.approx({a: (one.get(a, 0) + 3 * other.get(a, 0)) / 4 for a in one | other}, abs=1e-6)
    assert label([bare(teacher)], in_domain=[True])[1] == {"red": 1}


def test_teachers_align_by_answer_whatever_their_order_and_spelling(parts):
    teacher, features, rows, pairs = parts
    one, other = bare(teacher), bare(teacher)
    other.config.answers = [answer.upper() for answer in reversed(one.config.answers)]
    for parameter in (other.classifier.direction, other.classifier.bias):
        parameter.data = parameter.data.flip(0)
    alone, together = (scores_of(labeller(t, features, rows)(pairs)) for t in ([one], [one, other, one]))
    assert together == [pytest.approx(scores, abs=1e-5) for scores in alone]


@pytest.mark.parametrize("choice", ["1", "0,0", "-1,2", "nan,1", "best"])
def test_weights_that_do_not_fit_are_refused(choice):
    with pytest.raises(KddaugError, match="--teacher-weights"):
        fixed_weights(choice, [True, False])


def test_bias_is_each_types_mean_label_and_the_overall_mean_for_a_new_type():
    rows = [row(1, "Is it?", "yes", []), row(2, "Is it?", "no", []), row(3, "Why?", "no", []), row(4, "Why?", "x", [])]
    assert Prior(rows_table(rows)).bias(["No", "yes"]).tolist() == [[0.5, 0.5], [0.5, 0], [0.5, 0.25]]


def test_labelling_maps_over_bare_pairs_streamed_or_not(parts):
    teacher, features, rows, pairs = parts
    label = labeller([teacher], features, rows)
    dataset = Dataset(pairs.select(["image_id", "question", "question_type"]))
    expected = scores_of(label(pairs.select(["image_id", "question", "question_type"])))
    for source in (dataset, dataset.to_iterable_dataset()):
        mapped = pa.Table.from_pylist(list(source.map(label, batched=True, batch_size=64)))
        assert scores_of(mapped) == [pytest.approx(scores, abs=1e-5) for scores in expected]


class Says:
    identity, needs = "says", "images"

    def __init__(self, *candidates):
        self.candidates = list(candidates)

    def answer(self, pairs):
        return [self.candidates] * len(pairs)


class Leans:
    """A classifier whose opinion lists its answers in another order than `answers` does."""

    answers, has_bias_branch, identity = ["no", "yes"], False, "leans"

    def remember(self, questions):
        pass

    def opinion(self, pairs):
        return ["yes", "no"], torch.tensor([0.7, 0.3]).logit().expand(1, len(pairs), 2)


YES_AND_NO = rows_table([row(1, "Is it?", "yes", []), row(2, "Is it?", "yes", []), row(3, "Is it?", "no", [])])
PAIR = pa.table({"image_id": ["1"], "question": ["Is it wet?"], "question_type": ["is it"]})


def test_a_single_teachers_order_of_answers_does_not_change_them():
    assert scores_of(Label([Leans()], YES_AND_NO)(PAIR)) == [pytest.approx({"yes": 0.7, "no": 0.3})]


def test_a_generators_dynamic_weight_follows_its_confidence():
    def weight(probability):
        label = scores_of(Label([Says(("maybe", probability)), Leans()], YES_AND_NO)(PAIR))[0]
        return 1 - label["yes"] / 0.7

    assert 0.45 < weight(0.05) < 0.55 and weight(0.05) < weight(0.5) < weight(0.95)


def test_a_pair_that_the_teacher_declines_is_dropped_and_counted():
    label = Label([Says()], YES_AND_NO)
    assert (len(label(PAIR)), +label.tally.dropped) == (0, {"no teacher answers it": 1})
