import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import kddaug_hf
from kddaug_hf.accuracy import answer_accuracy, harmonic_mean
from kddaug_hf.readers.vqa import read_split
from kddaug_hf.text.answers import answer_type, normalize, official_form, soft_labels, soft_score
from kddaug_hf.text.inflection import plural, singular
from kddaug_hf.text.lexicon import Lexicon
from kddaug_hf.text.questions import are_english, question_key, question_type
from kddaug_hf.text.sensitive import is_sensitive
from kddaug_hf.transforms import Nouns
from sources import SPLITS, write_source

NORMAL_FORMS = {
    "Two": "2", "The dog.": "dog", "1,000": "1000", "t-shirt": "t shirt", "2.5": "2.5", "U.S.A.": "usa",
    "no one": "no 1", "the": "", "dont know": "don't know", "red, white": "red white", " YES!\n": "yes",
}  # fmt: skip


@pytest.mark.parametrize(("answer", "form"), NORMAL_FORMS.items())
def test_answers_take_the_official_normal_form(answer, form):
    assert normalize(answer) == form


@given(st.lists(st.sampled_from("xyz"), min_size=4, max_size=12))
def test_soft_score_is_the_mean_over_leaving_each_person_out(answers):
    left_out = [min(1, (answers[:i] + answers[i + 1 :]).count("x") / 3) for i in range(len(answers))]
    assert soft_score(answers.count("x"), len(answers)) == pytest.approx(sum(left_out) / len(answers))


def test_a_single_answer_scores_one_and_an_empty_form_is_no_label():
    assert soft_labels(["Dog"], "dog") == {"dog": 1}
    assert soft_labels(["the", "dog"], "the") == {"dog": 0.5}


def test_only_the_official_scorer_minds_case_when_people_agree():
    assert answer_accuracy("Yes", ["yes"] * 10) == 1
    assert answer_accuracy("Yes", ["yes"] * 10, official=True) == 0
    assert answer_accuracy("Yes", ["yes"] * 9 + ["no"], official=True) == 1
    assert harmonic_mean(63.48, 39.74) == 48.88


def test_official_score_of_real_predictions(shared_data, tmp_path):
    source = shared_data / "vqa2"
    kddaug_hf.import_corpus(source, tmp_path / "corpus")
    for corpus in (source, tmp_path / "corpus"):
        scores = kddaug_hf.score(source / "val_predictions.json", corpus, official=True)
        assert [scores[name] for name in ("overall", "yes/no", "number", "other")] == [61.02, 65.86, 59.70, 57.65]


def test_predictions_that_do_not_match_the_split_are_named(tmp_path):
    source = write_source(tmp_path / "source", SPLITS, None)
    (tmp_path / "p.json").write_text(json.dumps([{"question_id": 99, "answer": "red"}]))
    with pytest.raises(kddaug_hf.KddaugError, match=r"1 of the 1 questions in the test split .*\(31\).*\(99\)"):
        kddaug_hf.score(tmp_path / "p.json", source)


def test_question_types_match_the_official_labels(shared_data):
    folder = shared_data / "vqa2"
    rows = read_split(*(next(folder.glob(f"*val2014_{kind}*")) for kind in ("questions", "annotations"))).to_pylist()
    assert sum(question_type(row["question"]) == row["question_type"] for row in rows) / len(rows) > 0.998


def test_question_type_and_key():
    assert question_type("How many people are in the room?") == "how many people are in"
    assert question_type("Is the man's hat red?") == "is the"
    assert question_type("Island or lake?") == "none of the above"
    assert question_key("What  color is the DOG ?") == question_key("what color is the dog") != question_key("what dog")


@pytest.mark.parametrize("noun", "dog bus glass leaf person woman puppy bench ski cookie shoe tomato sheep tie".split())
def test_singular_undoes_plural(noun):
    assert singular(plural(noun)) == singular(noun) == noun


def test_lexicon_joins_aliases_plurals_and_people():
    lexicon = Lexicon(["doughnuts", "donut,doughnut", "people", "man"])
    assert [lexicon.noun(word) for word in ("Doughnuts", "donuts", "women", "men")] == [
        "donut",
        "donut",
        "person",
        "man",
    ]


NOUNS = {
    "How many people are on the bus?": ["person", "bus"],
    "Is the man eating a hot dog?": ["person", "hot dog"],
    "What color is the fire hydrant?": ["fire hydrant"],
    "Is the zebra black?": ["zebra"],
    "Are the leaves in the picture green?": ["leaf"],
    "How many doughnuts are in this photo?": ["donut"],
    "How many oranges are on the plate?": ["orange", "plate"],
    "Is the orange peeled?": ["orange"],
    "Is the orange cat wearing glasses?": ["cat", "glasses"],
    "Are the wine glasses full?": ["wine glass"],
    "What time of day is it?": [],
    "What animal is on the dog's bed?": ["dog", "bed"],
}


def test_nouns_of_real_questions(tagger):
    lexicon = Lexicon(
        ["person", "dog", "hot dog", "fire hydrant,hydrant", "donut,doughnut", "zebra", "orange", "wine glass"]
    )
    assert Nouns(lexicon)({"question": list(NOUNS)})["nouns"] == list(NOUNS.values())


def test_given_nouns_spare_the_tagger(monkeypatch):
    monkeypatch.setattr("kddaug_hf.transforms.nouns.load_tagger", None)
    assert Nouns()({"question": ["Are the dogs wet?"], "nouns": [["Dogs", "dog"]]})["nouns"] == [["dog"]]


def test_a_tagger_that_cannot_be_had_gives_both_install_commands(monkeypatch):
    from kddaug_hf.models import tagger

    def refuse(*args, **kwargs):
        raise OSError("no network")

    monkeypatch.setattr(tagger, "MODEL", "xx_absent_model")
    monkeypatch.setattr(tagger, "snapshot_download", refuse)
    with pytest.raises(kddaug_hf.KddaugError, match=r"no network.*spacy download.*conda-forge"):
        tagger.load_tagger.__wrapped__()


def test_sensitive_questions_are_told_from_ordinary_ones():
    assert all(map(is_sensitive, ["What race is the man?", "Is she pregnant?", "Is this woman black?", "Is he gay?"]))
    assert not any(map(is_sensitive, ["Is this meal healthy?", "Is the man's hat black?", "Who will win the race?"]))


def test_letters_grades_and_signs_are_answers_of_their_own_except_for_the_official_scorer():
    answers = ["A", "A+", "A-", "B", "B+", "B-", "AB+", "5", "-5", "-0.5", "-5 degrees"]
    assert list(map(normalize, answers)) == [answer.lower() for answer in answers]
    assert list(map(normalize, ["(A)", " a.", "\u22125", "a dog", "5-6", "x-ray"])) == [
        "a",
        "a",
        "-5",
        "dog",
        "5 6",
        "x ray",
    ]
    assert (soft_labels(["A"], "A"), answer_type("-5")) == ({"a": 1}, "number")
    assert list(map(official_form, ["A", "B+", "-5"])) == ["", "b", "5"]


def test_short_english_questions_are_english_and_their_neighbours_are_not():
    english = ["Is he happy?", "Is a fracture present?", "Do dogs appear?", "Is pneumonia visible?", "Was he here?"]
    others = ["Is de hond nat?", "Is er een kat?", "Was ist das?", "Qual a cor do carro?", "Y a-t-il un chien ?"]
    assert [question for question in english + others if are_english([question])] == english
