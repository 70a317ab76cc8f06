"""The questions that a scene answers without doubt (Askarian et al., 2022, and wider ones)."""

from collections.abc import Iterator
from itertools import combinations
from random import Random

from kddaug_hf.scenes.families import NAME, Description, Families
from kddaug_hf.scenes.scene import Scene, members
from kddaug_hf.scenes.wording import Question, Things
from kddaug_hf.text.lexicon import kin

Answered = Iterator[tuple[Question, str]]
_EXIST_CHANCE = 0.25
_TRIES = 6


def _yes(truth: object) -> str:
    return "yes" if truth else "no"


class SceneQuestions:
    """Each method yields questions with their answers; some may repeat.

    A scene that is not complete may leave objects out, so there a description always has its object's name,
    and nothing is counted or related.
    """

    def __init__(self, scene: Scene, families: Families, random: Random) -> None:
        self._scene = scene
        self._families = families
        self._random = random
        self._rank = {family: i for i, family in enumerate(families.values)}
        self._pairs = [self._ordered(tuple(thing.items())) for thing in scene.objects]
        self._shortest: dict[int, list[Description]] = {}

    def _ordered(self, pairs: Description) -> Description:
        return tuple(sorted(pairs, key=lambda pair: self._rank[pair[0]]))

    def _unique(self, thing: int, length: int) -> list[Description]:
        """The descriptions of this `length` that fit `thing` and no other object."""
        found = (d for d in combinations(self._pairs[thing], length) if self._scene.matching(d) == 1 << thing)
        return [description for description in found if self._families.complete or NAME in dict(description)]

    def attributes(self, longest: int) -> Answered:
        """Ask for each attribute of a uniquely described object. As in the paper, a one-word description's own too."""
        for thing, pairs in enumerate(self._pairs):
            for length in range(1, longest + 1):
                for description in self._unique(thing, length):
                    for pair in pairs:
                        if pair[0] != NAME and (length == 1 or pair not in description):
                            yield Question(f"query_{pair[0]}", Things(description)), pair[1]

    def existence(self) -> Answered:
        """Join a unique attribute to another of its object's or, as often, to one that it lacks."""
        for thing, pairs in enumerate(self._pairs):
            for (first,) in self._unique(thing, 1):
                for family, value in pairs:
                    if family != first[0] and self._random.random() < _EXIST_CHANCE:
                        lacked = self._lacked(family, value)
                        asked = self._random.choice(lacked) if lacked and self._random.random() < 0.5 else value
                        things = Things(self._ordered((first, (family, asked))))
                        if lacked:  # Otherwise the answer could only be yes.
                            yield Question("exist", things), _yes(asked == value)

    def _lacked(self, family: str, value: str) -> list[str]:
        """The values that an object with `value` surely lacks. Where people chose the words, gray may be silver."""
        same = str if self._families.complete else kin
        return [other for other in self._families.values[family] if same(other) != same(value) and family != NAME]

    def counting(self, count: int) -> Answered:
        """Count what fits a description, or compare two such counts."""
        for _ in range(count if self._families.complete and self._pairs else 0):
            first, second = (self._loose(self._scene.everything, least=0) for _ in range(2))
            one, other = self._scene.matching(first), self._scene.matching(second)
            if one is not None and (self._random.random() < 0.5 or first == second or not first or not second):
                yield Question("count", Things(first)), str(one.bit_count())
            elif one is not None and other is not None:
                a, b = one.bit_count(), other.bit_count()
                root, truth = self._random.choice(
                    [("equal_integer", a == b), ("less_than", a < b), ("greater_than", a > b)]
                )
                yield Question(root, Things(first), Things(second)), _yes(truth)

    def relations(self, count: int) -> Answered:
        """Ask about the objects on one side of a uniquely described one."""
        names = sorted(self._scene.related)
        for _ in range(count if self._families.complete and names and self._pairs else 0):
            thing = self._random.randrange(len(self._pairs))
            name = self._random.choice(names)
            if anchor := self._anchor(thing):
                yield from self._linked(name, anchor, self._scene.related[name][thing])

    def same_attribute(self, count: int) -> Answered:
        """Ask about the objects that share an attribute with a uniquely described one, or whether two do."""
        for _ in range(count if self._families.complete and self._pairs else 0):
            thing = self._random.randrange(len(self._pairs))
            family, value = self._random.choice(self._pairs[thing] or [(NAME, "")])
            alike = self._scene.matching(((family, value),))
            anchor = self._anchor(thing, without=family)
            if family == NAME or alike is None or not anchor:
                continue
            if self._random.random() < 0.6:
                yield from self._linked(f"same_{family}", anchor, alike & ~(1 << thing), without=family)
                continue
            same = self._random.random() < 0.5
            others = list(members(alike & ~(1 << thing) if same else self._scene.everything & ~alike))
            if others and (other := self._anchor(self._random.choice(others), without=family)):
                yield Question(f"equal_{family}", Things(anchor), Things(other)), _yes(same)

    def _anchor(self, thing: int, without: str = "") -> Description:
        """A description of `thing` alone that does not give away the family `without`; empty if there is none."""
        if thing not in self._shortest:
            self._shortest[thing] = [d for length in range(1, 5) for d in self._unique(thing, length)]
        usable = [d for d in self._shortest[thing] if without not in dict(d) and not self._families.is_plural(d)]
        return self._random.choice(usable) if usable else ()

    def _loose(self, among: int, least: int, without: str = "") -> Description:
        """A few attributes of an object `among` these or, now and then, with one changed so that it may fit none."""
        pairs = [
            p
            for p in self._pairs[self._random.choice(list(members(among or self._scene.everything)))]
            if p[0] != without
        ]
        chosen = self._random.sample(pairs, min(len(pairs), self._random.choice([least, 1, 1, 2, 2, 3])))
        if chosen and self._random.random() < 0.3:
            chosen[0] = chosen[0][0], self._random.choice(self._families.values[chosen[0][0]])
        return self._ordered(tuple(chosen))

    def _linked(self, link: str, anchor: Description, linked: int, without: str = "") -> Answered:
        """One question about the `linked` objects. If it can, it is one whose answer depends on the link."""
        root = self._random.choice(["query", "query", "count", "exist"])
        wanted = self._random.random() < 0.5
        for left in reversed(range(_TRIES)):
            description = self._loose(linked if root == "query" else self._scene.everything, 0, without)
            if (anywhere := self._scene.matching(description)) is None:
                continue
            things = Things(description, link, anchor)
            found = anywhere & linked
            if root == "count":
                yield Question(root, things), str(found.bit_count())
                return
            if root == "exist" and (bool(found) == wanted or not left):
                yield Question(root, things), _yes(found)
                return
            if root == "query" and found.bit_count() == 1 and (found != anywhere or not left):
                unnamed = [
                    p for p in self._pairs[found.bit_length() - 1] if p[0] not in (NAME, without, *dict(description))
                ]
                if unnamed:
                    family, value = self._random.choice(unnamed)
                    yield Question(f"query_{family}", things), value
                    return
