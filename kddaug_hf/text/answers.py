"""The normal form of an answer, and the soft score that people's answers give it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache

ANSWER_TYPES = ("yes/no", "number", "other")

_PUNCTUATION = ';/[]"{}()=+\\_-><@`,?!'
_DIGIT_COMMA_DIGIT = re.compile(r"\d,\d")
_FULL_STOP = re.compile(r"\.(?!\d)")
_LETTER = re.compile(r"\(?(a|(?:[a-z]|ab)[+-]+)[.)]*")  # A choice, a grade or a blood group.
_NEGATIVE = re.compile(r"-\.?\d")
_ARTICLES = {"a", "an", "the"}
_DIGITS = {"none": "0"} | {
    word: str(value) for value, word in enumerate("zero one two three four five six seven eight nine ten".split())
}
_CONTRACTIONS = """
    ain't aren't can't could've couldn't couldn't've didn't doesn't don't hadn't hadn't've hasn't haven't he'd he'd've
    he's how'd how'll how's isn't it'd it'd've it'll ma'am mightn't mightn't've might've mustn't must've needn't not've
    o'clock oughtn't 'ow's'at shan't she'd've should've shouldn't shouldn't've somebody'd've somebody'll somebody's
    someone'd someone'd've someone'll someone's something'd something'd've something'll that's there'd there'd've
    there're there's they'd they'd've they'll they're they've 'twas wasn't we'd've we've weren't what'll what're what's
    what've when's where'd where's where've who'd who'd've who'll who's who've why'll why're why's won't would've
    wouldn't wouldn't've y'all y'all'll y'all'd've you'd you'd've you'll you're you've
""".split()
_APOSTROPHES = {
    word[:i] + word[i + 1 :]: word for word in _CONTRACTIONS for i, letter in enumerate(word) if letter == "'"
}


def trim(answer: str) -> str:
    return answer.replace("\n", " ").replace("\t", " ").strip()


@lru_cache(maxsize=1 << 18)
def normalize(answer: str) -> str:
    """The form on which answers match: `The dog.` is `dog`, and `Two` is `2`. `A`, `B+` and `-5` stay apart."""
    text = unicodedata.normalize("NFKC", answer).replace("\u2019", "'").replace("\u2212", "-").strip()
    if letter := _LETTER.fullmatch(text.lower()):
        return letter[1]
    return ("-" if _NEGATIVE.match(text) else "") + official_form(text)


def official_form(answer: str) -> str:
    """The official scorer's, to which a full-width digit or a curly apostrophe is another character."""
    text = result = trim(answer)
    has_thousands = _DIGIT_COMMA_DIGIT.search(text)
    for mark in _PUNCTUATION:
        if mark in text:
            deleted = has_thousands or f"{mark} " in text or f" {mark}" in text
            result = result.replace(mark, "" if deleted else " ")
    words = (_DIGITS.get(word, word) for word in _FULL_STOP.sub("", result).lower().split())
    return " ".join(_APOSTROPHES.get(word, word) for word in words if word not in _ARTICLES)


def answer_type(answer: str) -> str:
    form = normalize(answer)
    return "yes/no" if form in ("yes", "no") else "number" if re.fullmatch(r"-?\d+(\.\d+)?", form) else "other"


def leave_one_out_score(votes: int, people: int) -> float:
    """The mean, over leaving each person out, of min(1, matches / 3)."""
    return (votes * min(3, votes - 1) + (people - votes) * min(3, votes)) / (3 * people)


def soft_score(votes: int, people: int) -> float:
    """The score of an answer that `votes` of `people` gave. Too few people to leave one out give a plain share."""
    return votes / people if people < 4 else leave_one_out_score(votes, people)


def soft_labels(human_answers: list[str], best: str) -> dict[str, float]:
    """The score of each normal form among `human_answers`, highest first, with `best` ahead of its equals."""
    votes, first = Counter(map(normalize, human_answers)), normalize(best)
    scores = {form: soft_score(count, len(human_answers)) for form, count in votes.most_common() if form}
    return dict(sorted(scores.items(), key=lambda item: (-item[1], item[0] != first)))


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
