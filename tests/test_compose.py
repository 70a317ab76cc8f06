import pickle

import pyarrow as pa
import pytest
import torch
from datasets import Dataset
from datasets.fingerprint import Hasher
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.plain.pairs import nearest, reasonable_pairs
from kddaug_hf.models import sentences
from kddaug_hf.text.inflection import plural
from kddaug_hf.text.questions import question_key
from kddaug_hf.transforms import Compose, InitialAnswers, Paraphrases, select_questions
from kddaug_hf.transforms.rules import human_rows
from kddaug_hf.transforms.selection import borrowed, distinct_questions
from sources import fitted, objects_table, row, rows_table
from strategies import NOUNS, rows_about, scenes_of


def composed(rows, scenes, **options):
    table, rules = fitted(rows, scenes)
    pairs = Compose(select_questions(table, rules)[0], table, rules, **options)(objects_table(scenes))
    return {(p["image_id"], p["question"]): p["labels"] for p in InitialAnswers(rules)(pairs).to_pylist()}


def box(name, attribute="wooden", score=0.9, attribute_score=0.9):
    return name, score, attribute, attribute_score


@settings(max_examples=150)
@given(rows_about(range(1, 6)), scenes_of(range(1, 8)), st.booleans(), st.integers(1, 4))
def test_composition_equals_a_double_loop(rows, scenes, swap, batch_size):
    table, rules = fitted(rows, scenes)
    questions = borrowed(list(distinct_questions(human_rows(table)).values()))
    used = {noun for r in rows for noun in r["nouns"]}
    colors = {r["answer"] for r in rows if "color" in r["question_type"]}

    sure = {r["image_id"]: [b for b in scenes[int(r["image_id"])] if b[1] > 0.8] for r in rows}
    expected = set()
    for pair in reasonable_pairs(questions.to_pylist(), {i: [b[0] for b in boxes] for i, boxes in sure.items()}):
        image, text, nouns = pair["image_id"], pair["question"], pair["nouns"]
        expected.add((image, question_key(text)))
        if swap and pair["method"] == "color" and len(nouns) == 1:
            form = plural if " are " in text else str
            for name in (b[0] for b in sure[image] if b[0] in used and b[2] in colors and b[3] > 0.4):
                expected.add((image, question_key(text.replace(form(nouns[0]), form(name)))))
    expected -= {(r["image_id"], question_key(r["question"])) for r in rows}

    compose, images = Compose(questions, table, rules, swap_colors=swap), objects_table(scenes)
    pairs = [p for i in range(0, len(images), batch_size) for p in compose(images.slice(i, batch_size)).to_pylist()]
    assert sorted((p["image_id"], question_key(p["question"])) for p in pairs) == sorted(expected)
    assert len({p["question_id"] for p in pairs}) == len(pairs)


def test_a_count_is_the_number_of_sure_boxes_and_a_hot_dog_is_no_dog():
    rows = [row(1, "How many dogs are there?", "1", ["dog"]), *(row(i, "Why?", "x", []) for i in (2, 3))]
    scenes = {1: [box("dog")], 2: [box("dog"), box("dog"), box("dog", score=0.8)], 3: [box("hot dog")]}
    assert composed(rows, scenes) == {("2", "How many dogs are there?"): ["2"]}


def test_a_colour_is_the_best_box_that_has_one_and_is_asked_of_other_nouns():
    rows = [row(1, "What color are the dogs?", "red", ["dog"]), row(3, "What color is it?", "blue", [])]
    rows += [row(2, "Why is the cat here?", "x", ["cat"]), row(4, "Why?", "x", [])]
    dogs = [box("dog", "red", 0.85), box("dog", "blue", 0.9), box("dog", "wooden", 0.95), box("dog", "red", 1, 0.4)]
    scenes = {1: [box("dog", "red")], 2: [*dogs, box("cat", "red"), box("table", "red")], 3: [], 4: [box("dog")]}
    assert composed(rows, scenes) == {
        ("2", "What color are the dogs?"): ["blue"],
        ("2", "What color are the cats?"): ["red"],
    }


def test_what_takes_every_source_answer_that_is_in_the_image():
    question = "What sits on the table?"
    rows = [
        row(1, question, "cat", ["table"]),
        row(2, question, "dogs", ["table"]),
        *(row(i, "Why?", "x", []) for i in (3, 4)),
    ]
    scenes = {i: [box("table"), *map(box, names)] for i, names in enumerate([["cat"], ["dog"], ["cat", "dog"], []], 1)}
    assert composed(rows, scenes) == {("3", question): ["cat", "dogs"]}


@pytest.mark.parametrize(("answers", "kept"), [("112", True), ("12", False), ("122", False)])
def test_a_rule_must_be_right_on_most_source_images(answers, kept):
    rows = [row(i, "How many dogs?", answer, ["dog"]) for i, answer in enumerate(answers)] + [row(9, "Why?", "x", [])]
    assert bool(composed(rows, {i: [box("dog")] for i in (0, 1, 2, 9)})) == kept


def test_a_human_answer_on_the_target_image_overrules():
    rows = [row(1, "How many dogs?", "1", ["dog"]), row(2, "How many dogs are there?", "3", ["dog"])]
    assert composed(rows, {1: [box("dog")], 2: [box("dog")]}) == {}


def test_three_yes_no_questions_are_drawn_for_each_noun_set_and_none_is_sensitive():
    rows = [row(1, f"Is the {noun} {state}?", "no", [noun]) for noun in NOUNS for state in "wet old big sad up".split()]
    table, rules = fitted([*rows, row(1, "Is the person gay?", "no", ["person"])], {1: []})
    draws = [select_questions(table, rules, seed)[0].to_pylist() for seed in (0, 1)]
    assert sorted(q["nouns"][0] for q in draws[0]) == sorted(NOUNS * 3)
    assert draws[0] != draws[1]
    assert len(select_questions(table, rules, allow_sensitive=True)[0]) == len(draws[0]) + 1


def test_paraphrases_inherit_the_label_but_never_across_a_decisive_word():
    texts = ["Is the left dog wet?", "Is that left dog wet?", "Is the right dog wet?", "Is the left dog not wet?"]
    rows = rows_table([row(i, text, "yes" if i else "no", ["dog"]) for i, text in enumerate(texts)])
    pairs = Paraphrases(rows, lambda questions: torch.ones(len(questions), 1))(rows).to_pylist()
    assert [(p["image_id"], p["question"], p["labels"], p["method"]) for p in pairs] == [
        ("0", texts[1], ["no"], "paraphrase"),
        ("1", texts[0], ["yes"], "paraphrase"),
    ]


def test_blockwise_neighbours_equal_the_full_matrix(monkeypatch):
    monkeypatch.setattr(sentences, "_BLOCK", 16)
    vectors = torch.nn.functional.normalize(torch.randn(70, 3, generator=torch.Generator().manual_seed(0)), dim=1)
    expected = nearest(vectors, 3, 0.95)
    assert {len(near) for near in expected} == {0, 1, 2, 3}
    assert sentences.nearest_others(vectors, 3, 0.95) == expected


def test_transforms_run_in_plain_streaming_and_forked_maps():
    rows = [row(i, f"How many dogs {word}?", "1", ["dog"]) for i, word in enumerate(["sit", "run", "eat"])]
    scenes = {i: [box("dog")] for i in range(3)}
    table, rules = fitted(rows, scenes)
    compose, answer = Compose(select_questions(table, rules)[0], table, rules), InitialAnswers(rules)
    images, identity = Dataset(objects_table(scenes)), Hasher.hash(compose)
    expected = answer(compose(objects_table(scenes))).to_pylist()
    assert len(expected) == 6

    options = {"batched": True, "remove_columns": images.column_names, "features": compose.features}
    for source, extra in ((images, {}), (images.to_iterable_dataset(), {}), (images, {"num_proc": 2})):
        assert list(source.map(compose, **options, **extra).map(answer, batched=True, **extra)) == expected
    assert Hasher.hash(compose) == identity != Hasher.hash(Compose(select_questions(table, rules)[0][:1], table, rules))
    assert len(pickle.loads(pickle.dumps(compose))(pa.table({"image_id": ["0"]}))) == 2


def test_a_swapped_noun_agrees_with_its_verb():
    rows = [row(1, "What color are the pants?", "red", ["pants"]), row(1, "What color is the dog?", "red", ["dog"])]
    scenes = {image: [box("pants", "red"), box("dog", "red")] for image in (1, 2)}
    questions = {question for image, question in composed([*rows, row(2, "Why?", "x", [])], scenes) if image == "2"}
    assert questions == {"What color are the pants?", "What color is the dog?", "What color are the dogs?"}
