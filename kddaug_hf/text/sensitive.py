"""Questions that should not be asked about strangers' photos."""

import re

from kddaug_hf.text.inflection import plural
from kddaug_hf.text.lexicon import PEOPLE
from kddaug_hf.text.questions import words

_PRONOUNS = "he she they him her his their anyone someone everyone".split()
_OTHERS = "couple family chef bride groom student individual"
_NOUNS = sorted({*PEOPLE, *_OTHERS.split()})
_PERSON = f"(?:{'|'.join([*_PRONOUNS, *_NOUNS, *map(plural, _NOUNS)])})"
_ALWAYS = re.compile(
    r"\b(?:ethnicit(?:y|ies)|racial|nationalit(?:y|ies)|caucasians?|african americans?|hispanics?|latin[oa]s?|"
    r"asians|religions?|muslims?|jews?|jewish|christians?|catholics?|hindus?|buddhists?|sikhs?|atheists?|"
    r"gay|lesbians?|homosexuals?|heterosexuals?|bisexuals?|transgender|sexuality|sexual|sexy|"
    r"obese|overweight|underweight|anorexic|disabilit(?:y|ies)|autis(?:m|tic)|complexion|"
    r"skin (?:colou?r|tone)|(?:what|which|same|different) races?|race (?:is|are|of))\b"
)
_ABOUT_A_PERSON = re.compile(
    r"\b(?:asian|african|chinese|japanese|indian|arab|mexican|ethnic|descent|skin|skinned|religious|"
    r"bald|balding|wrinkles|wrinkled|acne|"
    r"sick|ill|illness|disease|diseased|healthy|disabled|handicapped|blind|deaf|pregnant|injured|drunk|"
    r"attractive|beautiful|handsome|pretty|ugly|cute|good looking|fat|thin|skinny|chubby|slim|weigh|weight|in shape)\b"
)
_COLOR_OF_A_PERSON = re.compile(
    rf"\b(?:black|white|brown|tan) {_PERSON}\b|"
    rf"\b{_PERSON} (?:all |both )?(?:black|white|brown|tan|straight|hot)(?: or \w+)?$|"
    rf"\bcolou?r (?:is|are|of) (?:the |this |that |these )?(?:\w+ )?{_PERSON}(?: 's face| face)?$"
)
_MENTIONS_A_PERSON = re.compile(rf"\b{_PERSON}\b")


def is_sensitive(question: str) -> bool:
    """Whether `question` seems to ask about a person's race, religion, sexuality, health or looks."""
    text = " ".join(words(question))
    return bool(
        _ALWAYS.search(text)
        or _COLOR_OF_A_PERSON.search(text)
        or (_ABOUT_A_PERSON.search(text) and _MENTIONS_A_PERSON.search(text))
    )
