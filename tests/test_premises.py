"""Dropping pairs that ask about what is not there."""

from kddaug_hf.corpus.schema import row_table
from kddaug_hf.teachers.base import Candidate
from kddaug_hf.transforms import Premises

SHOWN = {"bedroom": ["bed", "night stand"], "kitchen": ["stove"]}


class Viewer:
    """Sees what `SHOWN` lists or, if it is blind, says yes to everything."""

    identity, needs = "viewer", "images"

    def __init__(self, is_blind=False):
        self.is_blind = is_blind

    def answer(self, pairs):
        answers = []
        for pair in pairs.to_pylist():
            sees = any(f" a {noun} in " in pair["question"] for noun in SHOWN[pair["image_id"]])
            yes = 0.8 if sees or self.is_blind else 0.3
            answers.append([Candidate("no", 1 - yes), Candidate("yes", yes)])
        return answers


def table(rows):
    names = ("image_id", "question", "answer", "answer_type")
    return row_table({name: [row[index] for row in rows] for index, name in enumerate(names)})


LABELLED = table(
    [("bedroom", "What is beside the bed?", "night stand", "other")] * 20
    + [("kitchen", "What is on the stove?", "pan", "other")] * 20
)


def test_a_pair_stays_if_all_its_nouns_are_seen_or_it_asks_for_yes_or_no():
    pairs = table(
        [
            ("bedroom", "What is on the night stand?", None, "other"),
            ("bedroom", "What is between the bed and the stove?", None, "other"),
            ("kitchen", "What is on the bed?", None, "other"),
            ("kitchen", "Is there a bed?", None, "yes/no"),
            ("kitchen", "What is on the left?", None, "other"),
        ]
    )
    premises = Premises(Viewer(), LABELLED)
    assert premises(pairs) == pairs.take([0, 3, 4])
    assert sum(premises.tally.dropped.values()) == 2


def test_the_trial_passes_only_a_viewer_that_tells_pictures_apart_on_enough_rows():
    assert Premises(Viewer(), LABELLED).trial().passed
    assert not Premises(Viewer(is_blind=True), LABELLED).trial().passed
    assert not Premises(Viewer(), LABELLED.slice(15, 10)).trial().passed
    assert not Premises(Viewer(), table([("kitchen", "Is there a bed?", "no", "yes/no")])).trial().passed
