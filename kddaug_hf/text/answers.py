"""An answer's type, and the soft score that people's answers give it."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from kddaug_hf.text.normal_form import normalize as normalize
from kddaug_hf.text.normal_form import official_form as official_form
from kddaug_hf.text.normal_form import trim as trim
from kddaug_hf.text.questions import is_counting

ANSWER_TYPES = ("yes/no", "number", "other")


def answer_type(answer: str, question: str = "") -> str:
    """One of `ANSWER_TYPES`. The `question` tells whether `none` is a number."""
    form = normalize(answer, is_counting(question))
    if form in ("yes", "no"):
        return "yes/no"
    return "number" if re.fullmatch(r"[-+]?\d+(\.\d+)?", form) else "other"


def leave_one_out_score(votes: int, people: int) -> float:
    """The mean, over leaving each person out, of min(1, matches / 3)."""
    return (votes * min(3, votes - 1) + (people - votes) * min(3, votes)) / (3 * people)


def soft_score(votes: int, people: int) -> float:
    """The score of an answer that `votes` of `people` gave. Too few people to leave one out give a plain share."""
    return votes / people if people < 4 else leave_one_out_score(votes, people)


def soft_labels(human_answers: Sequence[str], best: str, counting: bool = False) -> tuple[str, dict[str, float]]:
    """A row's answer, and the score of each distinct answer, highest first. All are spelt as one of its people did.

    The row's answer is `best`, the source's choice, if somebody gave it, and else the one that most people gave.
    """
    votes: dict[str, int] = {}
    spellings: dict[str, str] = {}
    for spelling, count in Counter(human_answers).most_common():
        form = normalize(spelling, counting)
        votes[form] = votes.get(form, 0) + count
        if form not in spellings or spelling == best:
            spellings[form] = trim(spelling)
    votes.pop("", None)
    if not votes:
        return "", {}
    best_form = normalize(best, counting)
    ranked = sorted(votes, key=lambda form: (-votes[form], form != best_form))
    scores = {spellings[form]: soft_score(votes[form], len(human_answers)) for form in ranked}
    return spellings[best_form if best_form in votes else ranked[0]], scores


def commonest_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """For each normal form, the spelling that was used most."""
    ranked = sorted(counts, key=lambda spelling: (counts[spelling], spelling))
    return {normalize(spelling): trim(spelling) for spelling in ranked}


def distinct_answers(answers: Iterable[str]) -> list[str]:
    """`answers` without those whose normal form is empty or came earlier."""
    by_form: dict[str, str] = {}
    for answer in answers:
        by_form.setdefault(normalize(answer), answer)
    return [answer for form, answer in by_form.items() if form]
