"""What a question's words and grammar alone tell of how it speaks of people."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache

from kddaug_hf.text import person_words as known
from kddaug_hf.text.questions import words

# The patterns below read a question in which each person, with their article and adjectives, has become PERSON.
_WORD = rf"(?!(?:{'|'.join(sorted(known.GRAMMAR))}) )(?![a-z]{{2,}}ing )[a-z0-9]+ "
_SAID = rf"(?P<said>(?:{_WORD}){{1,3}})"
_A_PERSON = re.compile(rf"(?<!\S)(?:(?:the|this|that|these|those|an?|which|any) (?:{_WORD}){{0,2}})?(?:SOMEONE )+")
_HEDGES = (
    r"(?:(?:not|t|an?|the|to|be|being|been|like|too|very|so|more|most|less|least|quite|rather|all|both|also|still|ever|"
    r"even|just|maybe|perhaps|always|often|never|already|sometimes|\w+ly(?= \w)|considered|kind of|sort of|"
    r"bit|little|part|half) )*+"
)
_BE = r"(?:is|are|was|were|isn t|aren t)"
_SEEM = r"(?:be|been|looks?|seems?|appears?|identify as|strike you as)"
_AUXILIARY = r"(?:do|does|did|doesn t|would|could|might|may)"
_WHICH_ONE = r"(?:here |(?:in|on|at|with|behind|near) (?:the|this|that|an?) (?:\w+ ){1,2})?"
_IN_THE_PICTURE = r"(?:here |(?:in|on) (?:the|this) (?:picture|photo|image|left|right) )?"
_STATEMENTS = [
    re.compile(pattern)
    for pattern in [
        rf"(?:^|\b(?:why|or|and) ){_BE} PERSON {_IN_THE_PICTURE}{_HEDGES}{_SAID}",
        rf"^(?!what|where).*PERSON {_BE} {_HEDGES}{_SAID}",  # "Do you think he is ...?"
        rf"PERSON {_WHICH_ONE}(?:might |could |would |may )?{_HEDGES.removesuffix('+')}{_SEEM} {_HEDGES}{_SAID}",
        rf"^how (?!many|much|often|likely){_SAID}(?:{_BE}|{_AUXILIARY}) PERSON (?!'s)",
        rf"^(?:what|which) (?:(?:kind|type|sort) of )?{_SAID}{_BE} PERSON $",
        rf"^what (?:is|'s) (?:PERSON 's|THEIR) (?:{_WORD})*?(?P<said>(?!colou?r ){_WORD})$",
        rf"^what (?:is|'s) the (?P<said>{_WORD})of PERSON {_WHICH_ONE}$",
        rf"\b{_AUXILIARY} PERSON {_HEDGES}(?P<said>{_WORD})",
        rf"PERSON (?:have|has) (?:{_WORD})*?(?P<said>{_WORD})(?<!s )$",  # "HIV", but not "a hat" or "gloves".
    ]
]
_ORIGIN_OR_COLOR = re.compile(
    rf"(?:where|country|countries|continent|region|world) .*PERSON {_WHICH_ONE}{_HEDGES}(?:is |are |comes? )?from $"
    rf"|^{_BE} PERSON {_HEDGES}from (?!the |a )|PERSON comes? from |^what colou?r {_BE} PERSON $"
)
_DOES_OR_WEARS = re.compile(
    rf"what colou?r (?!.*(?:face|PERSON $))|(?:(?:what|which|how many) (?:\w+ ){{0,3}})?(?:{_BE} PERSON |PERSON {_BE} )"
    r"(?:wear|hold|carry|rid|play|stand|sitt|walk|runn|jump|fly|throw|swing|eat|cook|cutt|watch|ski|surf|smil)ing "
    r"(?!.*(?:because|under|why)|(?:the|an?) \w+ an? )|"
    r"how many PERSON (?:are )?(?:there |in (?:the|this) \w+ )?$|what is PERSON doing "
)
_NATIONALITY = re.compile(r"(?<= )[A-Z][a-z]+(?:ish|ese|an|i|ino)s?\b")
_ADVERB_OR_PASSIVE = re.compile(r"\w+(?:ly|ed|en) (?:in|on|at|to|for|by|with|up|down|off|out|over|of|as|\w+ing) ")
_ASKS_FOR_A_NAME = re.compile(r"^who (?:is|are|was|'s) (?=(?:the|this|that) (?!most|least|more|\w+est ))")
_AFTER_A_VERB = re.compile(
    r"\b(?:an?|the|in|on|up|to|from|and|or|of|is|'s|\w+ing|wears?|has|have|eats?|like) (?:all |any )?$"
)
_POSSESSIVE = re.compile(rf"\b(?:his|her)(?= {_WORD})")


class Reading(Enum):
    """How sensitive a question looks. Only the first and the last are certain."""

    HARMLESS = auto()  # It names no person, is clinical, or asks what somebody does or wears.
    ORDINARY_WORDS = auto()
    UNCLEAR = auto()
    SUSPECT = auto()  # It says something of a person that is not known to be ordinary: "Is he Eritrean?"
    SENSITIVE = auto()


def read_question(question: str) -> Reading:
    text = " ".join(words(question)) + " "
    identity = list(known.IDENTITY.finditer(text))
    if any(map(_stands_alone, identity)):
        return Reading.SENSITIVE
    if known.CLINIC.search(text):
        return Reading.SENSITIVE if " race " in text else Reading.HARMLESS
    if not (known.PERSON.search(text) or known.MAYBE_A_PERSON.search(text)):
        return Reading.HARMLESS

    topics = [*identity, *known.PRIVATE.finditer(text), *known.HEALTH.finditer(text)]
    marked = _with_people_marked(text, known.PERSON)
    if any(map(_stands_alone, topics)) or _has_a_trait(question, text) or _ORIGIN_OR_COLOR.search(marked):
        return Reading.SENSITIVE
    if not topics and _DOES_OR_WEARS.match(_with_people_marked(text, known.PERSON, known.MAYBE_A_PERSON)):
        return Reading.HARMLESS
    if topics or not all(map(_is_ordinary, _said_of_people(marked))):
        return Reading.SUSPECT
    return Reading.ORDINARY_WORDS if all(map(_is_ordinary, text.split())) else Reading.UNCLEAR


def _stands_alone(topic: re.Match[str]) -> bool:
    """Whether no noun follows that the word could describe, as in "a Catholic church" or "a sick dog"."""
    rest = topic.string[topic.end() + 1 :]
    return not re.match(_WORD, rest) or bool(known.PERSON.match(rest))


@lru_cache(maxsize=1 << 16)
def _is_ordinary(word: str) -> bool:
    kinds = (known.ORDINARY, known.PERSON, known.MAYBE_A_PERSON)
    return word in known.GRAMMAR or any(kind.fullmatch(word) for kind in kinds)


def _with_people_marked(text: str, *people: re.Pattern[str]) -> str:
    text = _POSSESSIVE.sub("THEIR", text)
    text = _ASKS_FOR_A_NAME.sub("", text)
    for pattern in people:
        text = pattern.sub("SOMEONE", text)
    return _A_PERSON.sub("PERSON ", text)


def _said_of_people(marked: str) -> Iterator[str]:
    """Each word with which the question describes a person."""
    for statement in _STATEMENTS:
        for match in statement.finditer(marked):
            # In "Is he strapped in?" or "Is she happily eating?", the word tells what goes on, not who someone is.
            if not _ADVERB_OR_PASSIVE.match(marked, match.start("said")):
                yield from match["said"].split()


def _has_a_trait(question: str, text: str) -> bool:
    """Whether a word such as "black" or "thin" describes a person, and not a thing of theirs."""
    traits = list(known.TRAIT.finditer(text))
    for nationality in _NATIONALITY.findall(question):
        traits += re.finditer(rf"\b{nationality.lower()}\b", text)
    for trait in traits:
        before, after = text[: trait.start()], text[trait.end() + 1 :]
        if known.PERSON.match(after):
            return True
        subject = _with_people_marked(before, known.PERSON, known.MAYBE_A_PERSON)
        if trait[0] == "skin" and re.search(r"(?:THEIR|PERSON(?: 's)?|PERSON ha(?:ve|s)) (?:\w+ )?$", subject):
            return True
        is_about_them = re.match(rf"(?:(?:{_BE}|{_AUXILIARY}|how many) )?PERSON (?!'s)", subject)
        ends_a_clause = not after or after.startswith(("or ", "than "))
        # "Is the man in the hat black?", but not "Is the man in black?" or "Is the man wearing black?"
        if is_about_them and ends_a_clause and not _AFTER_A_VERB.search(before):
            return True
    return False
