"""One name for each thing, whether a question or a detector speaks of it."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from kddaug_hf.text.inflection import plural, singular
from kddaug_hf.text.questions import words

COLOR_WORDS = frozenset(
    "black white gray grey red green blue yellow orange purple pink brown tan beige silver gold maroon teal".split()
)

PEOPLE = frozenset(
    """
    person man woman boy girl child kid baby toddler guy lady gentleman human adult male female player skier surfer
    skater skateboarder snowboarder rider batter catcher umpire pitcher driver passenger pedestrian spectator worker
    """.split()
)
# Words that may name the same thing, or the same colour.
_KIN = {
    word: group[0]
    for group in map(
        str.split,
        """
        sofa couch, bicycle bike, motorcycle motorbike scooter, dog puppy, cat kitten, cow cattle bull calf, sheep lamb,
        horse pony, airplane plane jet aircraft airliner, tv television monitor screen, phone cellphone telephone,
        refrigerator fridge, boat ship sailboat, cup mug, racket racquet, hat cap, jacket coat, bag purse handbag,
        suitcase luggage, street road, stove oven, gray grey silver, brown tan beige, yellow gold, red maroon
        """.split(","),
    )
    for word in group
} | dict.fromkeys(PEOPLE, "person")
# A detector with fixed names gives each box one, and seldom one of these, so its silence says nothing of them.
CATEGORIES = frozenset(
    "animal pet vehicle food fruit vegetable meat dessert drink plant furniture appliance toy clothes utensil".split()
)


@lru_cache(maxsize=1 << 16)
def kin(name: str) -> str:
    """Equal for names that may fit one thing, such as "tennis ball" and "balls", or "man" and "player"."""
    head = singular(name.rpartition(" ")[2])
    return _KIN.get(head, head)


def _phrase(parts: list[str]) -> str:
    if parts == ["glasses"]:  # Those that are worn, unlike "wine glasses".
        return "glasses"
    return " ".join([*parts[:-1], *map(singular, parts[-1:])])


def plural_phrase(noun: str) -> str:
    *rest, last = noun.split()
    return " ".join([*rest, plural(last)])


class Lexicon:
    """A detector's names. `lines` are as in its vocabulary file: a name, or aliases such as `donut,doughnut`."""

    def __init__(self, lines: Iterable[str] = ()) -> None:
        self.nouns: dict[str, str] = {}
        # Lines with aliases go first, so that a plain `doughnuts` elsewhere joins `donut`.
        for line in sorted(set(lines), key=lambda line: ("," not in line, line)):
            aliases = [phrase for alias in line.split(",") if (phrase := _phrase(words(alias)))]
            for alias in aliases:
                self.nouns.setdefault(alias, self.nouns.get(aliases[0], aliases[0]))
        if "person" in self.nouns:
            for word in ("man", "woman"):
                self.nouns.setdefault(word, self.nouns["person"])
        self._longest = max((len(alias.split()) for alias in self.nouns), default=1)
        self._cache: dict[str, str] = {}

    def noun(self, text: str) -> str:
        """The singular of `text`, under the detector's first name for it if it has one."""
        if text not in self._cache:
            phrase = _phrase(words(text))
            self._cache[text] = self.nouns.get(phrase, phrase)
        return self._cache[text]

    def knows(self, text: str) -> bool:
        return self.noun(text) in self.nouns

    def segments(self, question_words: list[str], start: int = 0) -> Iterator[tuple[int, int, str]]:
        """Cut the words from `start` on into (first, end, noun), keeping names of several words whole."""
        while start < len(question_words):
            ends = range(min(start + self._longest, len(question_words)), start + 1, -1)
            end = next((e for e in ends if _phrase(question_words[start:e]) in self.nouns), start + 1)
            yield start, end, self.noun(" ".join(question_words[start:end]))
            start = end
