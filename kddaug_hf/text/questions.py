"""A question's words, identity and type."""

import re
from functools import lru_cache

NO_TYPE = "none of the above"
# The prefixes by which the VQA dataset groups its questions.
QUESTION_TYPES = frozenset(
    prefix.strip()
    for prefix in """
    are, are the, are there, are there any, are these, are they, can you, could, do, do you, does the, does this, has,
    how, how many, how many people are, how many people are in, is, is he, is it, is that a, is the, is the man,
    is the person, is the woman, is there, is there a, is this, is this a, is this an, is this person, was, what,
    what animal is, what are, what are the, what brand, what color, what color are the, what color is,
    what color is the, what does the, what is, what is in the, what is on the, what is the, what is the color of the,
    what is the man, what is the name, what is the person, what is the woman, what is this, what kind of,
    what number is, what room is, what sport is, what time, what type of, where are the, where is the, which, who is,
    why, why is the
    """.split(",")
)
_LONGEST_TYPE = max(len(prefix.split()) for prefix in QUESTION_TYPES)
WORD = re.compile(r"[^\W_]+|(?<=\w)['\u2019]s\b", re.IGNORECASE)
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
_COUNTING = re.compile(
    r"\bhow (?:many|much)\b|\b(?:number|count|amount|quantity) of (?!(?:the|this|that|his|her)\b)"
    r"|^\W*count\b|\bcount\W*$",
    re.IGNORECASE,
)


def words(text: str) -> list[str]:
    """Lower-case words without punctuation. A possessive is a word of its own."""
    return [word.lower() for word in WORD.findall(text.replace("\u2019", "'"))]


@lru_cache(maxsize=1 << 18)
def question_key(question: str) -> str:
    """Equal for questions that differ only in letter case, punctuation or spacing."""
    return _NOT_ALPHANUMERIC.sub("", question.lower())


def question_type(question: str) -> str:
    """The longest known prefix of `question`."""
    start = " ".join(words(question)).replace(" '", "'").split()[:_LONGEST_TYPE]
    prefixes = (" ".join(start[:length]) for length in range(len(start), 0, -1))
    return next((prefix for prefix in prefixes if prefix in QUESTION_TYPES), NO_TYPE)


def is_counting(question: str) -> bool:
    """Whether `question` asks for an amount, so that `none` means 0. "What is the number of the bus?" does not."""
    return _COUNTING.search(question) is not None


def prefix_length(question_words: list[str], kind: str) -> int:
    """How many of the question's first words spell its type `kind`."""
    prefix = kind.split()
    return len(prefix) if question_words[: len(prefix)] == prefix else 0
