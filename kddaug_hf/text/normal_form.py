"""The forms on which answers match: ours, which keeps meanings apart, and the official VQA scorer's."""

import re
import unicodedata
from functools import lru_cache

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
_NUMBER_WORDS = """
    zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen
    eighteen nineteen
""".split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
for _ten in _TENS:
    _NUMBER_WORDS += [_ten, *(f"{_ten} {unit}" for unit in _NUMBER_WORDS[1:10])]
_DIGITS = {word: str(value) for value, word in enumerate(_NUMBER_WORDS)}
# At the end of a phrase, "one" is often a pronoun: "no one" is not "No. 1".
_NUMBER_WORD = re.compile(rf"(?!(?<=[a-z] )one$)\b(?:{'|'.join(sorted(_DIGITS, key=len, reverse=True))})\b(?!')")

# Full-width characters, curly quotes and dashes. NFKC would go too far: it makes 102 of 10 squared.
_FULL_WIDTH = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFF01, 0xFFEF)}
_PLAIN_CHARACTERS = _FULL_WIDTH | str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2011\u2013\u2212\u3002", "''\"\"----.")

_LETTER = r"[^\W\d_]"
_BEFORE_AN_ARTICLE = r"(?:^|(?<=ing )|(?<=\b(?:in|on|at|of|to|by|is) )|(?<=\b(?:for|and) )|(?<=\b(?:with|from) ))"
_AFTER_THE_LETTER_A = r"(?:and|or|to|is)\b|(?:positive|negative|plus|minus|major|minor|sharp|flat)$"
# What does not change an answer's meaning, in the order in which it goes. Every other character counts.
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"(?<!\w)([\"'`]|\*\*)(\w.*?)\1(?!\w)", r"\2"),  # Quotation marks.
        (rf"(?<![\w.])(?:{_LETTER}\.)+{_LETTER}\b(?!\.\w)", lambda initials: initials[0].replace(".", "")),
        (r"(?<![\d,.])[1-9]\d{0,2}(?:,\d{3})+(?!,?\d)", lambda number: number[0].replace(",", "")),
        (r"(?<=[^\s.,;?!]) ?(?:[.,;?]|(?<!\d)!)+(?= |$)", ""),  # The end of a sentence or a clause. Not 5 factorial.
        (rf"^\(?({_LETTER}+[+-]?)\)$", r"\1"),  # "(a)" and "b)".
        (rf"(?<={_LETTER}),(?={_LETTER})", " "),
        (r"(?<![\w.])\.(?=\d)", "0."),
        (r"(?<=\w) ?& ?(?=\w)", " and "),
        (r"(?<!\S)the (?=\w)", ""),
        # An article, unlike the A of "vitamin A deficiency", "A and B" and "A positive".
        (rf"{_BEFORE_AN_ARTICLE}an? (?!{_AFTER_THE_LETTER_A})(?={_LETTER}[\w-])", ""),
        (rf"(?<={_LETTER})[-_](?=\w)|(?<=\d)[-_](?={_LETTER})", " "),  # In "t-shirt", but not in "3-4" or "HER2-".
        (r"(?<=\d) - (?=\d)", "-"),
        (r" ?([<>=\u2264\u2265/%\u00b0]) ?", r"\1"),
    ]
]

_OFFICIAL_PUNCTUATION = ';/[]"{}()=+\\_-><@`,?!'
_OFFICIAL_DIGITS = {"none": "0"} | {word: _DIGITS[word] for word in _NUMBER_WORDS[:11]}


def trim(answer: str) -> str:
    return answer.replace("\n", " ").replace("\t", " ").strip()


@lru_cache(maxsize=1 << 18)
def normalize(answer: str, counting: bool = False) -> str:
    """The form on which answers match. It is empty only for a blank answer.

    `The dog.` is `dog`, and `Two` is `2`. Signs and symbols stay, so `HER2+` is not `HER2-`, nor `3-4` `3/4`.
    `none` is `0` only in answer to a `counting` question.
    """
    text = unicodedata.normalize("NFC", answer.translate(_PLAIN_CHARACTERS).casefold())
    text = " ".join(text.split())
    if not text.isalnum():
        for pattern, replacement in _REWRITES:
            text = pattern.sub(replacement, text)  # type: ignore[call-overload]
    if counting and text == "none":
        return "0"
    text = _NUMBER_WORD.sub(lambda word: _DIGITS[word[0]], text)
    return " ".join(_APOSTROPHES.get(word, word) for word in text.split())


@lru_cache(maxsize=1 << 18)
def official_form(answer: str) -> str:
    """The official scorer's form, which drops every sign and article, and so merges some answers that differ."""
    text = result = trim(answer)
    has_thousands = re.search(r"\d,\d", text)
    for mark in _OFFICIAL_PUNCTUATION:
        if mark in text:
            deleted = has_thousands or f"{mark} " in text or f" {mark}" in text
            result = result.replace(mark, "" if deleted else " ")
    result = re.sub(r"\.(?!\d)", "", result)
    words = (_OFFICIAL_DIGITS.get(word, word) for word in result.lower().split())
    return " ".join(_APOSTROPHES.get(word, word) for word in words if word not in ("a", "an", "the"))
