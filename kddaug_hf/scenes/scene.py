"""One scene, with its sets of objects as the bits of integers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from kddaug_hf.scenes.families import NAME, Description
from kddaug_hf.text.lexicon import kin


def members(objects: int) -> Iterator[int]:
    return (i for i in range(objects.bit_length()) if objects >> i & 1)


class Scene:
    """`objects` are each one's (family, value) pairs. `relationships` are those of the `scenes` config.

    An object with no value in a family, or with several, may have any other too.
    """

    def __init__(
        self, objects: Iterable[Iterable[tuple[str, str]]], relationships: Sequence[dict[str, Any]] = ()
    ) -> None:
        self.objects: list[dict[str, str]] = []  # The families in which each has exactly one value.
        self.having: dict[tuple[str, str], int] = defaultdict(int)
        self._settled: dict[str, int] = defaultdict(int)
        for i, pairs in enumerate(objects):
            values = dict[str, str]()
            several = set()
            for family, value in pairs:
                self.having[family, value] |= 1 << i
                if values.setdefault(family, value) != value:
                    several.add(family)
            self.objects.append(
                {family: value for family, value in values.items() if family not in several} if several else values
            )
            for family in self.objects[i]:
                self._settled[family] |= 1 << i
        self.everything = (1 << len(self.objects)) - 1
        self.related = {r["name"]: [sum(1 << i for i in set(others)) for others in r["related"]] for r in relationships}

    @classmethod
    def of(cls, row: dict[str, Any]) -> Scene:
        """From a row of the `scenes` config."""
        objects = ([(pair["family"], pair["value"]) for pair in thing["attributes"]] for thing in row["objects"])
        return cls(objects, row.get("relationships") or ())

    def may_have(self, family: str, value: str) -> int:
        """The objects that have this value, or are not known to lack it."""
        objects = self.having.get((family, value), 0) | (self.everything & ~self._settled[family])
        if family == NAME:
            for i, thing in enumerate(self.objects):
                objects |= (kin(thing.get(NAME, value)) == kin(value)) << i
        return objects

    def matching(self, description: Description) -> int | None:
        """The objects that fit `description`; None if that is uncertain for one of them."""
        sure = possible = self.everything
        for family, value in description:
            sure &= self.having.get((family, value), 0)
            possible &= self.may_have(family, value)
        return sure if sure == possible else None
