"""Running a program on a scene's annotations."""

import operator
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from kddaug_hf.scenes.programs import Program
from kddaug_hf.scenes.scene import Scene

# A set of objects is two bit sets: those that are surely in it, and those that may be.
Objects = tuple[int, int]


class NoAnswer(ValueError):
    """The program is ill-formed, refers to no single object, or asks what the scene leaves uncertain."""


def execute(program: Program, scene: Scene) -> str:
    """The answer, spelt as in CLEVR: `yes`, `3`, `red`."""
    results: list[Any] = []
    try:
        for function, inputs, values in program:
            results.append(_function(function)(scene, *[results[i] for i in inputs], *values))
        answer = results[-1]
    except (TypeError, KeyError, IndexError, AttributeError) as error:
        raise NoAnswer(f"node {len(results)} does not fit its inputs or the scene") from error
    if isinstance(answer, tuple | _One):
        raise NoAnswer("the program ends in objects, not in an answer")
    return ("yes" if answer else "no") if isinstance(answer, bool) else str(answer)


class _One(int):
    """The position of a single object, as opposed to a count."""


def _certain(objects: Objects) -> int:
    if objects[0] != objects[1]:
        raise NoAnswer("the scene's attributes leave it uncertain")
    return objects[0]


def _unique(_: Scene, objects: Objects) -> _One:
    if (found := _certain(objects)).bit_count() != 1:
        raise NoAnswer(f"{found.bit_count()} objects fit where one should")
    return _One(found.bit_length() - 1)


def _filter(family: str, scene: Scene, objects: Objects, value: str) -> Objects:
    return objects[0] & scene.having.get((family, value), 0), objects[1] & scene.may_have(family, value)


def _same(family: str, scene: Scene, thing: _One) -> Objects:
    others = scene.everything & ~(1 << thing)
    return _filter(family, scene, (others, others), scene.objects[thing][family])


_FIXED: dict[str, Callable[..., Any]] = {
    "scene": lambda scene: (scene.everything, scene.everything),
    "unique": _unique,
    "relate": lambda scene, thing, relation: (scene.related[relation][thing],) * 2,
    "union": lambda _, a, b: (a[0] | b[0], a[1] | b[1]),
    "intersect": lambda _, a, b: (a[0] & b[0], a[1] & b[1]),
    "count": lambda _, objects: _certain(objects).bit_count(),
    "exist": lambda _, objects: bool(objects[0] or _certain(objects)),
    "less_than": lambda _, a, b: operator.index(a) < operator.index(b),
    "greater_than": lambda _, a, b: operator.index(a) > operator.index(b),
}
_BY_FAMILY: dict[str, Callable[..., Any]] = {
    "filter": _filter,
    "same": _same,
    "query": lambda family, scene, thing: scene.objects[thing][family],
    "equal": lambda _family, _, a, b: a == b,
}


@cache
def _function(name: str) -> Callable[..., Any]:
    kind, _, family = name.partition("_")
    if name not in _FIXED and not (kind in _BY_FAMILY and family):
        raise NoAnswer(f"there is no function `{name}`")
    return _FIXED.get(name) or partial(_BY_FAMILY[kind], family)
