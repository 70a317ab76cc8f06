"""Arranging a batch's programs in levels, each of which runs at once."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from kddaug_hf.arrays import offsets

NONE = -1
Place = tuple[int, int]  # A level, and a position in it.
Level = list[tuple[Any, ...]]


class _Node(NamedTuple):
    module: int
    image: int
    inputs: tuple[int, ...]  # The numbers of other nodes.


def plan(programs: list[list[list[int]]], images: Sequence[int]) -> tuple[list[Level], list[Place]]:
    """Each level's distinct nodes as (module, image, input, ...), and each program's root. Level 0 is the stem.

    There are as many levels as the longest program needs. A node with time to spare waits for a level in which
    its module must run anyway, since one call for many nodes is faster than many calls.
    """
    nodes, roots = _distinct_nodes(programs, images)
    levels_after = [0] * len(nodes)
    users: list[list[int]] = [[] for _ in nodes]
    for number in reversed(range(len(nodes))):
        for source in nodes[number].inputs:
            levels_after[source] = max(levels_after[source], levels_after[number] + 1)
            users[source].append(number)

    levels: list[Level] = []
    places: dict[int, Place] = {}
    ready = {number for number, node in enumerate(nodes) if not node.inputs}
    for levels_left in range(max(levels_after), -1, -1):
        urgent = {nodes[number].module for number in ready if levels_after[number] == levels_left}
        chosen = sorted((number for number in ready if nodes[number].module in urgent), key=nodes.__getitem__)
        level: Level = []
        for number in chosen:
            module, image, inputs = nodes[number]
            sources = [places[source] for source in inputs] or [(0, image)]
            places[number] = (len(levels) + 1, len(level))
            level.append((module, image, *sources))
            ready.remove(number)
            ready.update(user for user in users[number] if all(source in places for source in nodes[user].inputs))
        levels.append(level)
    return levels, [places[root] for root in roots]


def _distinct_nodes(programs: list[list[list[int]]], images: Sequence[int]) -> tuple[list[_Node], list[int]]:
    """The nodes, each after its inputs, and the number of each program's last."""
    numbers: dict[_Node, int] = {}
    roots = []
    for program, image in zip(programs, images, strict=True):
        own: list[int] = []
        for module, *inputs in program:
            if module == NONE:
                break
            node = _Node(module, image, tuple(own[i] for i in inputs if i != NONE))
            own.append(numbers.setdefault(node, len(numbers)))
        roots.append(own[-1])
    return list(numbers), roots


def flat_nodes(levels: list[Level], roots: list[Place], images: int) -> tuple[np.ndarray, np.ndarray]:
    """All levels' nodes as rows of (module, image, first input, second input), and each root's row.

    An input is a position in this list of results: one that stands for no input, each image's stem, then the nodes.
    """
    starts = (1 + offsets(np.array([images, *map(len, levels)]))).tolist()
    rows = []
    for nodes in levels:
        for module, image, *sources in nodes:
            inputs = [starts[level] + position for level, position in sources]
            rows.append([module, image, inputs[0], inputs[1] if len(inputs) == 2 else 0])
    return np.array(rows), np.array([starts[level] - starts[1] + position for level, position in roots])


def gather(maps: list[Tensor], places: list[Place]) -> Tensor:
    levels, positions = np.array(places, np.int64).reshape(-1, 2).T

    def take(source: Tensor, index: np.ndarray) -> Tensor:
        return source.index_select(0, torch.from_numpy(np.ascontiguousarray(index)).to(source.device))

    parts = [take(maps[level], positions[levels == level]) for level in np.unique(levels)] or [maps[0][:0]]
    return parts[0] if len(parts) == 1 else take(torch.cat(parts), np.argsort(np.argsort(levels, kind="stable")))
