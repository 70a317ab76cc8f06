"""Singular, plural and article of English nouns. Question words and detector names go through the same rules."""

from functools import cache, lru_cache
from typing import Any

lazy import inflect  # Takes over a second, which commands without nouns are spared.

_ONLY_PLURAL = frozenset(
    "pants shorts jeans tights scissors sunglasses eyeglasses goggles clothes pajamas overalls cattle".split()
)
# What inflect misreads: singulars that it takes for plurals, and nouns whose plural only adds an s.
_NOT_PLURAL = frozenset("his this them tennis ferris christmas abdomen specimen ramen".split())
_REGULAR = frozenset("taxi menu tutu cpu bowtie hoodie smoothie selfie beanie mustache moustache".split())
_MASS = frozenset(
    "grass water snow sand dirt ground hair food bread cheese rice meat paper luggage furniture indoor outdoor".split()
)


@cache
def _english() -> Any:
    return inflect.engine()


@lru_cache(maxsize=1 << 16)
def singular(word: str) -> str:
    if len(word) < 3 or word in _ONLY_PLURAL or word in _NOT_PLURAL:
        return word
    if word.removesuffix("s") in _REGULAR:
        return word.removesuffix("s")
    # inflect cuts the s off any word, but only a singular such as "virus" gets a plural other than "viruss".
    if word.endswith("s") and _english().plural_noun(word) != word + "s":
        return word
    return _english().singular_noun(word) or word


@lru_cache(maxsize=1 << 16)
def plural(word: str) -> str:
    if not word or word in _ONLY_PLURAL or singular(word) != word:
        return word
    return _english().plural_noun(word)


def is_plural(word: str) -> bool | None:
    """None for a word that is the same in both numbers."""
    if word in _ONLY_PLURAL or singular(word) != word:
        return True
    return None if plural(word) == word and not is_mass(word) else False


@lru_cache(maxsize=1 << 16)
def with_article(phrase: str) -> str:
    """`phrase` after "a" or "an", by its sound: "a uniform", "an x-ray"."""
    return _english().a(phrase)


def is_mass(word: str) -> bool:
    """Whether the noun takes no "a"."""
    return word in _MASS
