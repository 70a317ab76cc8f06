from collections import Counter

import pyarrow as pa
import pytest
import torch

from kddaug_hf import Corpus, augment
from kddaug_hf.corpus.schema import with_columns
from kddaug_hf.pipeline.method_choice import can_teach
from kddaug_hf.text.forms import claim_of, plain_form, sought_noun, topic_of
from kddaug_hf.text.lexicon import Lexicon
from kddaug_hf.transforms import (
    Agreement,
    Balance,
    Compose,
    Detections,
    NounCheck,
    Paraphrases,
    Screen,
    Shortlist,
    WiderRules,
    questions_with_variants,
    select_every_question,
    shortlist,
)
from sources import OBJECTS, TINY, objects_table, relabel, row, rows_table, write_source

LEXICON = Lexicon(OBJECTS)


def boxes(*names, color="wooden"):
    return [(name, 0.9, color, 0.9) for name in names]


def rules_for(rows, scenes):
    return WiderRules(rows_table(rows), Detections(objects_table(scenes), list(map(str, scenes)), LEXICON))


@pytest.mark.parametrize(
    ("question", "noun", "form"),
    [
        ("Are there any dogs in this photo?", "dog", "exist"),
        ("Can you see a hot dog?", "hot dog", "exist"),
        ("Is there a dog on it?", "dog", None),
        ("Is there a brown dog?", "dog", None),
        ("How many people can be seen?", "person", "number"),
        ("How many women are there?", "person", None),
        ("How many dogs are asleep?", "dog", None),
        ("What is the colour of the cat?", "cat", "color"),
        ("Are these cats grey?", "cat", "attribute"),
    ],
)
def test_only_plain_questions_have_a_form(question, noun, form):
    assert (plain_form(question, noun, LEXICON) or [None])[0] == form


def test_topics_claims_and_sought_objects():
    assert [topic_of(q, LEXICON) for q in ("What kind of animals are these?", "What is he riding?", "What is it?")] == [
        "animal",
        "riding",
        None,
    ]
    assert [claim_of(q, LEXICON) for q in ("Is this a cat?", "Is the man riding a dog?", "Is the cat wet?")] == [
        (None, "cat"),
        ("riding", "dog"),
        None,
    ]
    assert sought_noun("Is a cat on the table?", ["cat", "table"], LEXICON) == "cat"
    assert sought_noun("Is it a cat or not?", ["cat"], LEXICON) is None


def test_the_rules_answer_categories_claims_colour_checks_and_absence():
    rows = [row(i, "What animal is this?", ["cat", "dog"][i % 2], []) for i in range(4)]
    scenes = {i: boxes(["cat", "dog"][i % 2]) for i in range(4)}
    scenes |= {4: boxes("cat", "dog", "dog", color="red"), 5: [*boxes("table"), ("cat", 0.3, "red", 0.9)]}
    answers = rules_for(rows, scenes).answers
    assert [answers(image, "what", ["animal"], "What animal is it?") for image in "014"] == [["cat"], ["dog"], []]
    assert [answers(image, "yes/no", ["animal"], "Is this a dog?") for image in "01"] == [["no"], ["yes"]]
    assert answers("4", "number", ["animal"], "How many animals are there?") == ["3"]
    assert [answers("4", "attribute", ["dog"], f"Is the dog {color}?") for color in ("red", "blue")] == [
        ["yes"],
        ["no"],
    ]
    assert answers("5", "absent", ["dog"], "How many dogs?") == ["0"]
    assert answers("5", "absent", ["cat"], "Is there a cat?") == []  # A faint box is neither a yes nor a no.


def test_a_noun_takes_only_the_gaps_that_people_have_used_it_in():
    texts = [
        "Is there a dog?",
        "How many dogs?",
        "Why are the cats wet?",
        "Where are the cats?",
        "Why the table?",
        "Where is the table?",
    ]
    nouns = ["dog", "dog", "cat", "cat", "table", "table"]
    rows = [
        row(1, text, answer, [noun]) for text, answer, noun in zip(texts, ["yes", "1", *"xxxx"], nouns, strict=True)
    ]
    questions, _ = questions_with_variants(rows_table(rows), rules_for(rows, {1: boxes("dog", "cat", "table")}))
    assert set(questions["question"].to_pylist()) - set(texts) == {"Is there a cat?", "How many cats?"}


@pytest.mark.parametrize("counts_zero", [True, False])
def test_the_recipes_rows_are_true_even_and_new(tmp_path, counts_zero):
    scenes = {
        i: boxes(*["dog"] * (i % 4), *["cat"] * (i % 3), "table", color=["red", "blue"][i % 2]) for i in range(1, 121)
    }

    def truth(image, question):
        found = [box for box in scenes[int(image)] if box[0] in question]
        if question.startswith("How"):
            return str(len(found))
        return found[0][2] if question.startswith("What") else "yes" if found else "no"

    asked = [
        (i, "Is there a dog?" if i % 4 else "How many cats are there?" if i % 3 else "What color is the table?")
        for i in scenes
    ]
    asked += [(4, "How many dogs are there?")] * counts_zero
    rows = [row(i, q, truth(i, q), [next(n for n in ("dog", "cat", "table") if n in q)]) for i, q in asked]
    augment(write_source(tmp_path / "source", {"train": rows}, scenes), tmp_path / "corpus", rules_only=True, growth=3)
    made = Corpus(tmp_path / "corpus").table("balanced").to_pylist()
    assert all(r["answer"] == truth(r["image_id"], r["question"]) for r in made)
    assert len({(r["image_id"], r["question"]) for r in made + rows}) == len(made) + len(rows)
    assert 200 < len(made) <= 3 * len(rows)
    assert sum(r["answer_type"] == "yes/no" for r in made) <= 0.75 * len(made)
    answers = Counter((r["question"], r["answer"]) for r in made)
    assert answers["Is there a dog?", "no"] > answers["Is there a dog?", "yes"]  # People always said yes.
    assert answers["Is there a cat?", "no"] and answers["Is there a cat?", "yes"]
    assert bool(answers["How many cats are there?", "0"]) == counts_zero


def balanced(rows, original, budget, per_image=99, per_question=99):
    table = rows_table(rows)
    kept = Balance([table[:7], table[7:]], rows_table(original), budget, {"human": 1}, per_image, per_question)(table)
    return Counter(kept["answer"].to_pylist())


def test_balance_evens_answers_counting_the_original_rows_and_keeps_its_caps():
    rows = [row(i, "Which?", "ab"[i % 2], []) for i in range(40)]
    original = [row(100 + i, "which", "A", []) for i in range(4)]
    assert balanced(rows, original, 10) == {"a": 3, "b": 7}
    assert balanced(rows, original, 99, per_question=6).total() == 6
    assert balanced([row(1, f"Which {i}?", "a", []) for i in range(20)], original, 99, per_image=4).total() == 4
    assert balanced([*rows[:5], *(row(i, f"Is it {i}?", "no", []) for i in range(30))], original, 99)["no"] == 5
    lopsided = [row(i, "Is it?", "no" if i else "yes", []) for i in range(30)]
    assert balanced([*rows, *lopsided], original, 99)["no"] == 6


def test_the_screen_drops_unsure_unfitting_and_disputed_labels():
    cases = [
        ("other", "other", "cake", 0.31, True),
        ("other", "other", "cake", 0.29, False),
        ("yes/no", "yes/no", "no", 0.5, False),
        ("yes/no", "yes/no", "red", 0.9, False),
        ("color", "other", "no flowers", 0.9, False),
        ("absent", "yes/no", "yes", 0.9, False),
        ("absent", "number", "none", 0.9, True),
        ("exist", "yes/no", "no", 0.9, False),
    ]
    *columns, kept = zip(*cases, strict=True)
    table = pa.table(dict(zip(("method", "answer_type", "answer", "confidence"), columns, strict=True)))
    assert Screen(0.3)(table) == table.filter(kept)


def test_a_question_about_several_needs_several():
    detections = rules_for([row(1, "Why?", "x", [])], {1: boxes("dog"), 2: boxes(*["dog"] * 4)}).detections
    pairs = rows_table([row(i, q, "x", ["dog"]) for i in (1, 2) for q in ("Are the dogs wet?", "Is this dog wet?")])
    kept = Agreement(detections)(with_columns(pairs, labels=[None] * 4)).to_pylist()
    assert [(r["image_id"], r["question"]) for r in kept] == [("1", "Is this dog wet?"), ("2", "Are the dogs wet?")]


def test_the_noun_check_removes_what_the_teacher_does_not_see():
    class SeesDogs:
        answers, has_bias_branch, identity = ["no", "yes"], False, "dogs"

        def remember(self, questions):
            pass

        def opinion(self, pairs):
            dogs = ["Is there a dog" in question for question in pairs["question"].to_pylist()]
            return self.answers, torch.tensor([[[-3.0, 3] if dog else [3.0, -3] for dog in dogs]])

    rows = [row(1, "Why?", "x", [])]
    check = NounCheck(
        rules_for(rows, {1: boxes("dog", "cat", "table")}).detections, {"dog", "cat"}, [SeesDogs()], rows_table(rows)
    )
    confirmed = check.confirmed([check(pa.table({"image_id": ["1"]}))], ["1"])
    assert (list(confirmed["1"]), confirmed.lacks("1", "cat")) == (["dog", "table"], False)


def test_the_audit_prefers_a_good_rule_and_a_named_teacher_is_always_used(corpus):
    summary = augment(corpus, **TINY)
    assert summary["decisions"][1].endswith("The rule answers them.") and "too weak" in summary["decisions"][-1]
    assert set(Corpus(corpus).table("balanced")["label_source"].to_pylist()) == {"rule"}
    relabel(corpus, recipe="balanced", initial_answers=False, min_confidence=0)
    assert set(Corpus(corpus).table("balanced")["label_source"].to_pylist()) == {"teacher"}
    assert (can_teach(85, 10), can_teach(60, 10), can_teach(97, 96)) == (True, False, False)


def sitting_dogs(count):
    """Images that all show a dog, each with an open question of its own, and one plain question."""
    rows = [row(i, f"Why does the dog sit on seat {i}?", "tired", ["dog"]) for i in range(count)]
    rows.append(row(0, "How many dogs are there?", "1", ["dog"]))
    return rows, {i: boxes("dog") for i in range(count)} | {count: boxes("cat")}


def test_an_image_meets_as_many_questions_in_a_larger_corpus(monkeypatch):
    monkeypatch.setattr(shortlist, "POOL_QUESTIONS", 20)
    for count in (20, 200):
        rows, scenes = sitting_dogs(count)
        table, rules = rows_table(rows), rules_for(rows, scenes)
        questions = select_every_question(table, rules, allow_sensitive=True)[0]
        chooser = Shortlist(questions, table, rules, ["number"], budget=1, shares={"other": 1})
        compose = Compose(questions, table, rules, swap_colors=False, shortlist=chooser)
        pairs = compose(objects_table(scenes))
        assert 15 < (compose.tally.kept + compose.tally.dropped.total()) / len(scenes) < 25
        assert Counter(pairs["method"].to_pylist()) == {"other": 5 * count, "number": count - 1}
        assert len(set(pairs["question"].to_pylist())) > 0.9 * count
        halves = [compose(objects_table(scenes).slice(*part)) for part in ((0, 7), (7,))]
        assert pa.concat_tables(halves) == pairs


def test_a_question_with_choices_or_a_context_stays_with_its_picture():
    rows, scenes = sitting_dogs(3)
    rows[1]["choices"] = ["tired", "bored"]
    rows[2]["context"] = "It has run all day."
    table = rows_table(rows)
    questions, _ = questions_with_variants(table, rules_for(rows, scenes), allow_sensitive=True)
    reworded = Paraphrases(table, lambda texts: torch.ones(len(texts), 1), allow_sensitive=True)
    reworded(table)
    assert [text for text in questions["question"].to_pylist() if "seat" in text] == [rows[0]["question"]]
    assert reworded.tally.kept + reworded.tally.dropped.total() == 2  # Only the other two are tried, on each other.


def test_max_rows_is_exact(corpus):
    assert augment(corpus, rules_only=True, max_rows=37)["rows"] == Corpus(corpus).require("balanced")["rows"] == 37


@pytest.mark.parametrize("recipe", ["balanced", "basic", "extra"])
def test_no_recipe_moves_a_sensitive_question_unasked(tmp_path, recipe):
    rows = [
        row(1, "Is the person gay?", "no", ["person"]),
        row(1, "Is the person wet?", "no", ["person"]),
        row(2, "Why?", "x", []),
    ]
    source = write_source(tmp_path / "source", {"train": rows}, {1: boxes("person"), 2: boxes("person")})
    for allowed in (False, True):
        augment(
            source,
            tmp_path / "c",
            recipe=recipe,
            keep=1,
            paraphrases=0,
            train_teacher=True,
            min_confidence=0,
            allow_sensitive=allowed,
            **TINY,
        )
        assert ("Is the person gay?" in Corpus(tmp_path / "c").table(recipe)["question"].to_pylist()) == allowed
