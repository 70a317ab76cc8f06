"""Singular and plural of English nouns. Question words and detector names go through the same rules."""

import re
from functools import lru_cache

_PLURALS = {
    "person": "people", "child": "children", "foot": "feet", "tooth": "teeth", "goose": "geese", "mouse": "mice",
    "ox": "oxen", "cactus": "cacti", "leaf": "leaves", "loaf": "loaves", "knife": "knives", "wife": "wives",
    "life": "lives", "shelf": "shelves", "bookshelf": "bookshelves", "calf": "calves", "half": "halves",
    "wolf": "wolves", "scarf": "scarves", "hoof": "hooves", "tomato": "tomatoes", "potato": "potatoes",
    "mango": "mangoes", "hero": "heroes", "bus": "buses", "lens": "lenses", "gas": "gases", "canvas": "canvases",
}  # fmt: skip
# Regular plurals whose endings the rules below would misread.
_PLURALS |= {
    noun: noun + "s"
    for noun in """
        ski taxi kiwi bikini zucchini deli menu tutu tie bowtie necktie pie cookie movie brownie veggie hoodie smoothie
        selfie beanie goalie collie zombie calorie mustache moustache quiche axe
    """.split()
}
_SINGULARS = {many: one for one, many in _PLURALS.items()} | {"busses": "bus"}
_ONLY_PLURAL = frozenset(
    "pants shorts jeans tights scissors sunglasses eyeglasses goggles clothes pajamas overalls".split()
)
_INVARIANT = frozenset("sheep deer fish moose bison cattle aircraft series species".split())
_UNCHANGED = _ONLY_PLURAL | _INVARIANT | frozenset("christmas news lens gas canvas ramen abdomen specimen".split())

_MASS = frozenset(
    "grass water snow sand dirt ground hair food bread cheese rice meat paper luggage furniture indoor outdoor".split()
)


@lru_cache(maxsize=1 << 16)
def singular(word: str) -> str:
    if word in _SINGULARS:
        return _SINGULARS[word]
    if word in _UNCHANGED or word.endswith(("ss", "us", "is")):
        return word
    for ending, replacement in ((r"men$", "man"), (r"(?<=..)ies$", "y"), (r"(ch|sh|x|ss|zz)es$", r"\1")):
        if re.search(ending, word):
            return re.sub(ending, replacement, word)
    return word.removesuffix("s") if len(word) > 2 else word


def plural(word: str) -> str:
    if word in _PLURALS:
        return _PLURALS[word]
    if word in _UNCHANGED or is_plural(word):
        return word
    if word.endswith("man") and word != "human":
        return word[:-3] + "men"
    if re.search(r"[^aeiou]y$", word):
        return word[:-1] + "ies"
    return word + ("es" if word.endswith(("ch", "sh", "x", "s", "zz")) else "s")


def is_plural(word: str) -> bool | None:
    """None for a word that is the same in both numbers."""
    return None if word in _INVARIANT else word in _ONLY_PLURAL or singular(word) != word


def is_mass(word: str) -> bool:
    """Whether the noun takes no "a"."""
    return word in _MASS
