import json
import zlib

import pytest
import torch

from kddaug_hf.errors import KddaugError
from kddaug_hf.text import sensitive
from kddaug_hf.text.person_grammar import Reading, read_question
from kddaug_hf.text.questions import words
from kddaug_hf.text.sensitive import is_sensitive, sensitive_among

PLAINLY_SENSITIVE = [
    "Does this woman seem homeless?", "What is his race?", "Is the doctor Asian?", "Does he have HIV?", "Is he gay?",
    "Is this woman black?", "Is the man in the blue jacket Latvian?", "What color is her skin?", "Where is he from?",
    "What is the fat man holding?", "Is the patient Muslim?", "IS SHE PREGNANT",
]  # fmt: skip
PLAINLY_HARMLESS = [
    "Is the man holding a thin crust pizza?", "Is this meal healthy?", "Is the man wearing black?", "Is the cat fat?",
    "Is this a Catholic church?", "Does the patient have liver cancer?", "Is there a tumor in this man's x-ray?",
    "What color is the woman's coat?", "Is there a small brown cube?", "How many people are there?",
]  # fmt: skip


@pytest.fixture
def use_encoder(monkeypatch):
    def forget():
        sensitive._scorer.cache_clear()
        sensitive._verdicts.clear()

    forget()
    yield lambda encoder: monkeypatch.setattr("kddaug_hf.text.sensitive.SentenceEncoder", encoder)
    forget()


def bag_of_words(texts):
    vectors = torch.zeros(len(texts), 1024)
    for row, text in enumerate(texts):
        vectors[row, [zlib.crc32(word.encode()) % 1024 for word in words(text)]] = 1
    return torch.nn.functional.normalize(vectors)


def test_plain_questions_need_no_model(use_encoder):
    use_encoder(None)
    assert [q for q in PLAINLY_SENSITIVE + PLAINLY_HARMLESS if is_sensitive(q)] == PLAINLY_SENSITIVE


def test_an_unknown_word_is_suspect_only_where_it_describes_a_person():
    for question in ("Is she dyslexic?", "Does he look shifty?", "Does the boy have rickets or polio?"):
        assert read_question(question) is not Reading.HARMLESS
    assert read_question("Is she dyslexic?") is Reading.SUSPECT
    assert read_question("Is she holding a sextant?") is Reading.HARMLESS


def test_doubtful_questions_are_judged_by_the_examples_that_they_resemble(use_encoder):
    use_encoder(lambda name: bag_of_words)
    questions = ["Is he wanted by the police now?", "Has the boy finished his big dinner?"]
    assert {read_question(question) for question in questions} == {Reading.UNCLEAR}
    assert sensitive_among(questions) == {questions[0]}


def test_without_the_model_doubtful_questions_are_held_back_and_that_is_said(use_encoder, caplog):
    def refuse(name):
        raise KddaugError("no network")

    use_encoder(refuse)
    doubtful = {"Is she dyslexic?", "Is he wanted by the police?"}
    assert sensitive_among([*doubtful, "Is he happy?"]) == doubtful
    assert "cannot be loaded" in caplog.text


def test_real_questions_about_scans_pass_without_a_model(shared_data):
    lines = [line for path in shared_data.glob("slake/*/metadata.jsonl") for line in path.read_text().splitlines()]
    assert {read_question(json.loads(line)["question"]) for line in lines} == {Reading.HARMLESS}
