"""Attribute families, such as colour and shape: which values belong to which, and how English words them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.arrays import list_lengths
from kddaug_hf.errors import KddaugError
from kddaug_hf.nesting import load_yaml
from kddaug_hf.text.inflection import is_plural
from kddaug_hf.text.lexicon import COLOR_WORDS, plural_phrase

NAME = "name"
Description = tuple[tuple[str, str], ...]  # (family, value) pairs, in the families' order.

# For sources that list attributes without saying what each is.
USUAL = {
    "size": ["small", "large"],
    "color": sorted(COLOR_WORDS),
    "material": "metal wood plastic glass leather brick concrete stone paper rubber cloth porcelain".split(),
    "shape": "round square rectangular triangular octagonal".split(),
}
_SAME = {
    "big": "large",
    "huge": "large",
    "tiny": "small",
    "little": "small",
    "grey": "gray",
    "wooden": "wood",
    "metallic": "metal",
}
_ORDER = ("size", None, "color", "pattern", "material", "shape", NAME)  # Other families take the place of None.


def read_families(path: str | None) -> dict[str, str]:
    """Each attribute's family, from a YAML file with lines such as `color: [red, blue]`, or else the usual ones."""
    listed = load_yaml(Path(path).read_bytes(), path) if path else USUAL
    if not isinstance(listed, dict) or not all(
        isinstance(v, list) and all(isinstance(x, str) for x in v) for v in listed.values()
    ):
        raise KddaugError(f"{path} must hold lines such as `color: [red, blue]`.")
    family_of: dict[str, str] = {}
    for family, values in listed.items():
        for value in values:
            if family_of.setdefault(value.strip().lower(), family.strip().lower()) != family.strip().lower():
                raise KddaugError(f"{path}: `{value}` is in two families.")
    return family_of


def classify(attributes: Iterable[str], family_of: Mapping[str, str]) -> list[tuple[str, str]]:
    """The (family, value) of each of these bare attributes that has a family."""
    values = (
        value if value in family_of else _SAME.get(value, value) for value in (a.strip().lower() for a in attributes)
    )
    return [(family_of[value], value) for value in dict.fromkeys(values) if value in family_of]


@dataclass(frozen=True)
class Families:
    """Each family's `values`, in adjective order. Scenes are `complete` if they list every object and attribute."""

    values: dict[str, list[str]]
    complete: bool

    @classmethod
    def of(cls, values: Mapping[str, Iterable[str]], complete: bool) -> Families:
        order = sorted(values, key=lambda family: (_ORDER.index(family if family in _ORDER else None), family))
        return cls({family: sorted(values[family]) for family in order}, complete)

    @property
    def noun(self) -> str | None:
        """The family whose values are nouns."""
        return next((family for family in (NAME, "shape") if family in self.values), None)

    def is_plural(self, description: Description) -> bool:
        """Whether the object's own name is plural, as "bananas" is."""
        return any(family == NAME and is_plural(value.split()[-1]) for family, value in description)

    def phrase(self, description: Description, many: bool = False) -> str:
        """Such as "small red cube", or "red objects"."""
        noun = dict(description).get(self.noun or "", "object")
        return " ".join(
            [*(value for family, value in description if family != self.noun), plural_phrase(noun) if many else noun]
        )


def families_of(scenes: pa.Table, complete: bool) -> Families:
    """The families and values that occur in these `scenes`, which are `complete` only if no object lacks one."""
    pairs = pc.list_flatten(pc.struct_field(pc.list_flatten(scenes["objects"]), "attributes"))
    distinct = pa.table({name: pc.struct_field(pairs, name) for name in ("family", "value")}).group_by(
        ["family", "value"]
    )
    values = defaultdict(list)
    for pair in distinct.aggregate([]).to_pylist():
        values[pair["family"]].append(pair["value"])
    counts = list_lengths(pc.struct_field(pc.list_flatten(scenes["objects"]), "attributes"))
    return Families.of(values, complete and bool((counts == len(values)).all()))
