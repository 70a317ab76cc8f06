"""The fitted teacher, its neighbours, and pairing by similar pictures."""

import numpy as np
import pyarrow as pa
import pytest

import kddaug_hf
from kddaug_hf.corpus.schema import row_table
from kddaug_hf.errors import KddaugError
from kddaug_hf.models.storage import StoredModel
from kddaug_hf.settings.training import ModelSettings, TrainSettings
from kddaug_hf.teachers import fitting, neighbours
from kddaug_hf.teachers.fitted import among_choices, best_neighbour_weight, mix
from kddaug_hf.teachers.kinds import load_teacher
from kddaug_hf.text.answers import normalize
from kddaug_hf.transforms import SimilarQuestions


def clusters(count, seed):
    """Pairs around three centres, of which the untuned model knows nothing, and each one's answer."""
    kinds = np.arange(count) % 3
    vectors = np.eye(8)[kinds, None] + np.random.default_rng(seed).normal(0, 0.1, (count, 2, 8))
    pairs = neighbours.SeenPairs(["Which scan?"] * count, vectors.astype(np.float32), np.zeros((count, 3)))
    return pairs, [["CT", "MRI", "X-Ray"][kind] for kind in kinds]


def fitted_to(pairs, answers):
    """With two pairs a picture."""
    return neighbours.fit_neighbours(pairs, [[(answer, 1)] for answer in answers], np.arange(len(answers)) // 2)


def first_answers(found):
    return [next(iter(probabilities)) for probabilities in found]


def test_neighbours_answer_as_similar_pairs_were_answered_also_once_stored(tmp_path):
    fitted, _ = fitted_to(*clusters(30, seed=0))
    fitted.save(tmp_path / "file")
    new_pairs, expected = clusters(9, seed=1)
    found = neighbours.Neighbours.load(tmp_path / "file")(new_pairs)
    assert first_answers(found) == expected
    assert all(0.7 < sum(probabilities.values()) <= 1 + 1e-6 for probabilities in found)


def test_left_out_scores_equal_those_of_a_regression_without_the_picture(monkeypatch):
    monkeypatch.setattr(neighbours, "_RIDGES", [0.5])
    vectors = np.random.default_rng(0).normal(size=(12, 8))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    targets = np.eye(3)[np.arange(12) % 3]
    _, left_out = neighbours.regress(vectors, targets, np.arange(12) // 2)

    kernel = np.exp(2 * (vectors @ vectors.T - 1))
    expected = kernel[:2, 2:] @ np.linalg.solve(kernel[2:, 2:] + 0.5 * np.eye(10), targets[2:])
    assert left_out[:2] == pytest.approx(expected)


def test_an_answer_that_only_its_own_picture_has_is_not_known_when_that_is_left_out():
    pairs, answers = clusters(12, seed=0)
    answers[0] = "seen once"
    sure_of_it = np.eye(4)[[0] * 12] * 20 - 20
    fitted, left_out = fitted_to(pairs._replace(first_tokens=sure_of_it), answers)
    assert "seen once" not in left_out[0] and "seen once" in left_out[2]
    assert fitted.known_share == pytest.approx(12 / 13)


@pytest.mark.parametrize("clue", ["the untuned model", "the question"])
def test_other_evidence_decides_where_similar_pairs_say_nothing(clue):
    def with_clue(count, seed):
        pairs, answers = clusters(count, seed)
        pairs = pairs._replace(vectors=np.random.default_rng(seed).normal(size=pairs.vectors.shape))
        if clue == "the question":
            return pairs._replace(questions=[f"Is it {answer} or PET?" for answer in answers]), answers
        return pairs._replace(first_tokens=np.eye(3)[np.arange(count) % 3] * 2 - 2), answers

    fitted, _ = fitted_to(*with_clue(150, seed=0))
    new_pairs, expected = with_clue(30, seed=1)
    assert first_answers(fitted(new_pairs)) == expected


def test_the_better_part_gets_the_weight_and_the_mix_keeps_peoples_spelling():
    right, wrong = [{"X-Ray": 0.9}] * 50, [{"ct": 0.6, "x-ray": 0.3}] * 50
    truths = [{"x-ray": 1}] * 50
    assert best_neighbour_weight(wrong, right, truths) > 0.9
    assert best_neighbour_weight(right, wrong, truths) < 0.1
    assert best_neighbour_weight([], [], []) == 0.5
    assert mix(wrong, right, 0.5)[0] == [("X-Ray", pytest.approx(0.6)), ("ct", pytest.approx(0.3))]


def test_neighbours_offer_only_a_pairs_own_choices():
    pairs = pa.table({"question": ["Which?", "Which?"], "choices": [["Cat", "dog"], None]})
    assert among_choices([{"cow": 0.6, "cat": 0.3}] * 2, pairs) == [{"cat": 0.3}, {"cow": 0.6, "cat": 0.3}]


def test_a_fitted_teacher_is_a_model_that_answers_in_the_users_words(photos, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(fitting, "_MOST_NEIGHBOURS", 60)
    kddaug_hf.import_corpus(photos, tmp_path / "corpus")
    corpus = kddaug_hf.Corpus(tmp_path / "corpus")
    rows = corpus.table().slice(0, 100)
    held_out_images = rows["image_id"].unique().to_pylist()[:3]
    out = tmp_path / "teacher"
    settings = TrainSettings(model=str(tiny("blip")), max_steps=2, precision="fp32")
    fitting.fit_teacher(corpus, rows, held_out_images, out, settings, {"inputs": "these"})

    assert StoredModel(out).record["inputs"] == "these"
    held_out = fitting.held_out_answers(out)
    image_of = dict(zip(rows["question_id"].to_pylist(), rows["image_id"].to_pylist(), strict=True))
    assert len(held_out.question_ids) == len(held_out.mixed) > 0
    assert {image_of[question] for question in held_out.question_ids} <= set(held_out_images)

    teacher = load_teacher(str(out), corpus, ModelSettings(precision="fp32")).teacher
    known = {normalize(answer) for labels in rows["labels"].to_pylist() for answer in labels}
    assert all(normalize(found[0].answer) in known for found in teacher.answer(corpus.table().slice(100, 8)))
    picture = next((photos / "validation").glob("*.png"))
    assert normalize(kddaug_hf.predict(out, picture, "What color is the circle?")["answer"]) in known
    with pytest.raises(KddaugError, match="cannot be trained further"):
        fitting.train_on_rows(corpus, rows, tmp_path / "more", TrainSettings(init=str(out)))


VECTORS = {
    "kitchen": np.array([1.0, 0, 0]),
    "scan": np.array([0, 1.0, 0]),
    "new kitchen": np.array([0.9, 0, 0.1]),
    "new scan": np.array([0, 0.9, 0.1]),
}
ASKED = [
    ("kitchen", "What is on the stove?", None, None),
    ("kitchen", "How many pans are there?", None, None),
    ("kitchen", "What race is the man?", None, None),
    ("kitchen", "Which is larger?", ["pan", "pot"], None),
    ("scan", "Is the lung healthy?", None, None),
    ("scan", "is the lung healthy", None, None),
    ("scan", "Where is the liver?", None, None),
    ("scan", "What changed?", None, "Last year it was clear."),
]


def similar_pairs(images, per_picture, asked=ASKED):
    columns = dict(
        zip(("image_id", "question", "choices", "context"), map(list, zip(*asked, strict=True)), strict=True)
    )
    rows = row_table(columns | {"question_id": [str(number) for number in range(len(asked))]})
    return SimilarQuestions(rows, VECTORS, per_picture)(pa.table({"image_id": images})).to_pylist()


def test_a_picture_gets_the_questions_of_pictures_like_it_whatever_the_batch():
    pairs = similar_pairs(["new kitchen", "new scan"], per_picture=2)
    assert {pair["question"] for pair in pairs[:2]} == {"What is on the stove?", "How many pans are there?"}
    assert {pair["source_question_id"] for pair in pairs[2:]} == {"4", "6"}
    assert similar_pairs(["new scan"], per_picture=2) == pairs[2:]


def test_questions_that_are_asked_already_or_belong_to_their_picture_are_not_moved():
    assert {pair["source_question_id"] for pair in similar_pairs(["scan"], per_picture=99)} == {"0", "1"}
    assert {pair["source_question_id"] for pair in similar_pairs(["kitchen"], per_picture=99)} == {"4", "6"}
    assert similar_pairs(["new scan"], per_picture=99, asked=ASKED[2:4]) == []
