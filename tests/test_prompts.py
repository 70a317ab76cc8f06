"""Wording a row for a chat model, and reading its reply."""

import pyarrow as pa
import pytest

from kddaug_hf.models.answering import weighted_answers
from kddaug_hf.models.prompts import chat_prompt, short_answer


@pytest.mark.parametrize(
    ("question", "reply", "answer"),
    [
        ("Is there a dog?", "Yes, there is a dog.", "yes"),
        ("Is there a dog?", " No.", "no"),
        ("What does the sign say?", "No parking.", "no parking"),
        ("What does the sign say?", '"Stop."', "stop"),
        ("What color is the car?", "The car in the image is **dark red**. It is parked.", "dark red"),
        ("Is the car red or blue?", "The car is red.", "red"),
        ("Is the car red?", "The car is not red.", "no"),
        ("How many dogs are there?", "There are 3 dogs in the picture.", "3"),
        ("What is on the table?", "A lamp is on the table.", "lamp"),
        ("What is the man holding?", "The man is holding a baseball bat.", "baseball bat"),
        ("What is on the desk?", "Desk lamp.", "desk lamp"),
        ("Which modality is this?", "Answer: CT\nIt shows a chest.", "CT"),
        ("How long is it?", "2.5", "2.5"),
        ("Which city?", "St. Louis", "St. Louis"),
        ("Why?", "<think>Let me see.\nYes.</think>\nRain.", "rain"),
        ("Why?", "Let me see.</think> Rain.", "rain"),
        ("Why?", "<think>Let me", ""),
        ("Why?", "...", ""),
    ],
)
def test_a_reply_is_cut_to_its_answer(question, reply, answer):
    assert short_answer(reply, {"question": question}) == answer


@pytest.mark.parametrize("reply", ["B", "(B)", "Answer: B", "B. a Cat", "cat.", "It is a cat."])
def test_a_choice_is_known_by_its_letter_or_its_text(reply):
    assert short_answer(reply, {"question": "Which animal?", "choices": ["A dog", "A Cat"]}) == "A Cat"


def test_a_prompt_has_the_context_and_the_choices():
    row = {"question": "Which?", "context": "Two pets.", "choices": ["dog", "cat"]}
    assert chat_prompt(row) == "Two pets.\nWhich?\nChoices:\nA. dog\nB. cat\nAnswer with one of the choices."


def test_targets_keep_the_spelling_of_the_answer_and_sum_to_one():
    rows = pa.table({"answer": ["T-shirt", None], "labels": [["t shirt", "top"], None], "scores": [[0.75, 0.25], None]})
    assert weighted_answers(rows) == [[("T-shirt", 0.75), ("top", 0.25)], []]
