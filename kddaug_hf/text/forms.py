"""The plain forms of English questions: those that a list of objects and their colours can answer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from kddaug_hf.text.inflection import is_plural, with_article
from kddaug_hf.text.lexicon import COLOR_WORDS, PEOPLE, Lexicon, plural_phrase
from kddaug_hf.text.questions import WORD, words

_PICTURE = r"(?:the|this|that) (?:picture|photo|photograph|image|scene|shot|frame|pic)"
_SHOWN = r"(?:visible|shown|showing|seen|present|pictured|depicted|displayed|here|there|in view)"
_WHERE = rf"(?: {_SHOWN})?(?: (?:in|on) {_PICTURE})?"
_SOME = r"(?:(?:a|an|any) )?"
_THE = r"(?:the|this|that|these|those) "
# N stands for the noun, and C for a colour.
_FORMS = {
    "exist": rf"(?:(?:is|are) there|(?:do|can) you see|does {_PICTURE} (?:show|contain|include|have)) {_SOME}N{_WHERE}"
    rf"|(?:is|are) {_SOME}N(?= ){_WHERE}",
    "number": rf"how many N(?: (?:are|is|appear|can be|(?:do|can) you (?:see|count)))?(?: there)?{_WHERE}"
    rf"|(?:what is the|what) number of N(?: (?:are|is))?{_WHERE}",
    "color": rf"(?:what|which) colou?r (?:is|are) {_THE}N{_WHERE}|what is the colou?r of {_THE}N{_WHERE}",
    "attribute": rf"(?:is|are) {_THE}N C(?: in colou?r)?",
}
_TOPIC = re.compile(
    r"(?:what|which) (?:(?:kinds?|types?|sorts?) of )?(?P<noun>(?!is |are |do |does |colou?r)\w+) "
    rf"(?:is|are|was|do|does|can)\b.*|what (?:is|are) (?:{_THE})?(?P<subject>\w+) (?P<verb>\w+ing(?: \w\w)?)"
)
_CLAIM = re.compile(
    rf"(?:is|are) (?:(?:this|that|it|these|those|they) (?:an? )?(?P<thing>\w+(?: \w+)?)"
    rf"|(?:{_THE})?(?P<subject>\w+) (?:(?P<verb>\w+ing(?: \w\w)?) (?:an? )?)?(?P<act>\w+))"
)
_TURNS = frozenset(
    "or not no t for as missing without only more than other need want like could would should can will".split()
)


@dataclass(frozen=True)
class Template:
    """A question with a gap for its noun, which is plural if `many`."""

    before: str
    after: str
    many: bool

    def fill(self, noun: str) -> str | None:
        """The question about `noun`; None for a noun that has no singular to put in."""
        if not self.many and is_plural(noun.split()[-1]):
            return None
        phrase = plural_phrase(noun) if self.many else noun
        before, has_article = re.subn(r"\ban? $", "", self.before)
        return before + (with_article(phrase) if has_article else phrase) + self.after


def template_of(question: str, noun: str, lexicon: Lexicon, start: int = 0) -> Template | None:
    """`question` with a gap for its `noun`, if that occurs exactly once from the word `start` on."""
    text = words(question)
    spans = [match.span() for match in WORD.finditer(question)]
    found = [(first, end) for first, end, name in lexicon.segments(text, start) if name == noun]
    if len(found) != 1:
        return None
    first, last = found[0][0], found[0][1] - 1
    many = is_plural(text[last])
    return Template(question[: spans[first][0]], question[spans[last][1] :], "are" in text if many is None else many)


def is_narrower(question: str, noun: str) -> bool:
    """Whether the question is about men or women, where the detector knows only people."""
    return noun == "person" and not {"man", "men", "woman", "women"}.isdisjoint(words(question))


def plain_form(question: str, noun: str, lexicon: Lexicon) -> tuple[str, Template] | None:
    """The form of a question that asks only whether `noun` is there, how many, what colour, or whether some colour."""
    template = template_of(question, noun, lexicon)
    if template is None or is_narrower(question, noun):
        return None
    after = ("C" if word in COLOR_WORDS else word for word in words(template.after))
    shape = " ".join([*words(template.before), "N", *after])
    return next(((form, template) for form, pattern in _FORMS.items() if re.fullmatch(pattern, shape)), None)


def asked_color(question: str) -> str:
    """The colour that a question of the form `attribute` asks about."""
    return next(word for word in reversed(words(question)) if word in COLOR_WORDS)


def topic_of(question: str, lexicon: Lexicon) -> str | None:
    """What kind of thing is asked for: `animal` in "What animal is this?", `riding` in "What is the man riding?"."""
    match = _TOPIC.fullmatch(" ".join(words(question)))
    if match and match["noun"]:
        return lexicon.noun(match["noun"])
    if match and _is_person(match["subject"], lexicon):
        return match["verb"]
    return None


def sought_noun(question: str, nouns: Sequence[str], lexicon: Lexicon) -> str | None:
    """The one noun that a yes/no question does not take for granted: `tie` in "Is the man wearing a tie?"."""
    if not _TURNS.isdisjoint(words(question)):
        return None
    gaps = {noun: template_of(question, noun, lexicon) for noun in nouns}
    sought = [
        noun for noun, gap in gaps.items() if gap and words(gap.before)[-1:] in (["a"], ["an"], ["any"], ["there"])
    ]
    return sought[0] if len(sought) == 1 else None


def claim_of(question: str, lexicon: Lexicon) -> tuple[str | None, str] | None:
    """The verb, if any, and what is claimed, in "Is this a kitchen?", "Is he surfing?" or "Is she riding a horse?"."""
    match = _CLAIM.fullmatch(" ".join(words(question)))
    if not match or (match["subject"] and not _is_person(match["subject"], lexicon)):
        return None
    return match["verb"], lexicon.noun(match["thing"] or match["act"])


def _is_person(word: str, lexicon: Lexicon) -> bool:
    return word in ("he", "she", "they") or lexicon.noun(word) in PEOPLE
