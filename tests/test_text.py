import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import kddaug_hf
from kddaug_hf.accuracy import answer_accuracy, harmonic_mean
from kddaug_hf.corpus.schema import row_table
from kddaug_hf.corpus.soft_labels import repair_answers, with_soft_labels
from kddaug_hf.readers.vqa import read_split
from kddaug_hf.text.answers import answer_type, normalize, official_form, soft_labels, soft_score
from kddaug_hf.text.forms import Template
from kddaug_hf.text.inflection import plural, singular
from kddaug_hf.text.language import are_english, in_another_language
from kddaug_hf.text.lexicon import Lexicon
from kddaug_hf.text.questions import question_key, question_type
from kddaug_hf.transforms import Nouns
from sources import SPLITS, write_source

OFFICIAL_FORMS = {
    "Two": "2", "The dog.": "dog", "1,000": "1000", "t-shirt": "t shirt", "2.5": "2.5", "U.S.A.": "usa", "B+": "b",
    "no one": "no 1", "a": "", "dont know": "don't know", "red, white": "red white", " YES!\n": "yes", "none": "0",
}  # fmt: skip
# Each line is one meaning, in several spellings.
MEANINGS = """
    dog|The dog.|a dog|"dog"|**Dog**|DOG!
    2|Two|two.|\uff12
    22|twenty-two|twenty two
    1000|1,000
    t-shirt|T shirt|a t-shirt
    garbage bin|garbage_bin
    U.S.A.|usa
    don't know|dont know|don\u2019t know
    red, white|red white|red,white
    black and white|black & white
    on a table|on the table|on table
    A|(A)|a.|a)
    -5|\u22125
    .5|0.5
    >5|> 5
    3-4|3 - 4|3\u20134
    5%|5 %
""".strip().splitlines()
MEANINGS += """
    5;+5;<5;\u22655;5+;5!;5';5";$5;-$5;(5);3/4;3 4;34;3.4;3:4;3,4;1,50;150;1.000;0,125;125;10\u00b2;102
    0;none;no one;No. 1
    HER2;HER2+;HER2-;ER+/PR-;ER-/PR+;C;C++;C#;A+;A-;A positive;positive;A and B;and B;A-frame;frame;vitamin;vitamin A
    vitamin A deficiency;vitamin deficiency;+;-;->;<-;?;!;the;x+y;x-y;x/y;[0,1];(0,1);n/a;3.5.1;35.1
""".strip().replace("\n    ", ";").split(";")  # fmt: skip


def test_the_official_form_is_that_of_the_official_scorer():
    assert {answer: official_form(answer) for answer in OFFICIAL_FORMS} == OFFICIAL_FORMS


def test_answers_match_when_they_mean_the_same_and_only_then():
    meaning_of = {}
    for meaning in MEANINGS:
        (form,) = {normalize(spelling) for spelling in meaning.split("|")}
        assert form and meaning_of.setdefault(form, meaning) == meaning


def test_none_is_zero_only_in_counting():
    for question in ("How many dogs?", "What is the number of dogs?", "Count the dogs."):
        assert answer_type("None", question) == "number"
    for question in ("What hat is he wearing?", "What is the number of the bus?", "What country is it?"):
        assert answer_type("None", question) == "other"
    assert soft_labels(["none", "0"], "0", counting=True) == ("0", {"0": 1})
    assert soft_labels(["none", "0"], "0") == ("0", {"0": 0.5, "none": 0.5})


@given(st.lists(st.sampled_from(["Two", "2", "HER2+", "her2-", "none", "0"]), min_size=1), st.sampled_from("20z"))
def test_a_rows_answer_and_labels_are_its_own_peoples_words(people, best):
    answer, scores = soft_labels(people, best)
    assert answer in scores and set(scores) <= set(people)
    assert answer == best or best not in people


def test_a_best_answer_that_nobody_gave_gives_way_to_the_commonest():
    rows = row_table(
        {"question": ["Wet?"], "answer": ["zz"], "answer_type": ["other"], "human_answers": [["no", "yes", "yes"]]}
    )
    (row,) = with_soft_labels(rows).to_pylist()
    assert (row["answer"], row["answer_type"], row["labels"]) == ("yes", "yes/no", ["yes", "no"])


def test_answers_that_version_1_merged_are_repaired():
    stored = [
        ("Status?", "HER2+", "other", ["HER2-", "HER2+", "HER2-"]),
        ("Which hat?", "0", "number", ["none"]),
        ("How many hats?", "0", "number", ["none"]),
        ("Which pet?", "cat", "other", ["kitten", "kitten", "cat"]),
        ("Which pet?", "dog", "other", None),
        ("Which pet?", None, None, None),
    ]
    names = ["question", "answer", "answer_type", "human_answers"]
    rows = repair_answers(row_table(dict(zip(names, map(list, zip(*stored, strict=True)), strict=True)))).to_pydict()
    assert rows["answer"] == ["HER2-", "none", "none", "cat", "dog", None]
    assert rows["answer_type"] == ["other", "other", "number", "other", "other", None]
    assert rows["labels"][:2] == [["HER2-", "HER2+"], ["none"]]


@given(st.lists(st.sampled_from("xyz"), min_size=4, max_size=12))
def test_soft_score_is_the_mean_over_leaving_each_person_out(answers):
    left_out = [min(1, (answers[:i] + answers[i + 1 :]).count("x") / 3) for i in range(len(answers))]
    assert soft_score(answers.count("x"), len(answers)) == pytest.approx(sum(left_out) / len(answers))


def test_a_single_answer_scores_one_and_a_blank_is_no_label():
    assert soft_labels(["Dog"], "dog") == ("Dog", {"Dog": 1})
    assert soft_labels([" ", "dog"], " ") == ("dog", {"dog": 0.5})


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


NOUN_SAMPLES = "dog bus glass leaf person woman puppy bench ski cookie shoe tomato sheep tie virus pelvis taxi hoodie"


def test_the_article_goes_by_the_sound():
    filled = [Template("Is there a ", "?", False).fill(noun) for noun in ("uniform", "hourglass", "x-ray", "egg")]
    assert filled == [f"Is there {thing}?" for thing in ("a uniform", "an hourglass", "an x-ray", "an egg")]


@pytest.mark.parametrize("noun", NOUN_SAMPLES.split())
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

    def refuse(repo, revision, **kwargs):
        assert re.fullmatch("[0-9a-f]{40}", revision), "not pinned"
        raise OSError("no network")

    monkeypatch.setattr(tagger, "MODEL", "xx_absent_model")
    monkeypatch.setattr(tagger, "snapshot_download", refuse)
    with pytest.raises(kddaug_hf.KddaugError, match=r"no network.*spacy download.*conda-forge"):
        tagger.load_tagger.__wrapped__()


def test_other_languages_are_found_beside_english_however_terse():
    english = ["Is he happy?", "Modality?", "Yamaha?", "Corpus callosum normal?", "What does 出口 mean?", "Café menu?"]
    others = ["Is er een kat?", "Is de hond nat?", "Was ist das?", "Y a-t-il un chien ?", "门开着吗", "Это кошка?"]
    assert in_another_language(english + others) == [False] * 6 + [True] * 6
    assert are_english(["Is it the dog?", "Plane?"]) and not are_english(others)
