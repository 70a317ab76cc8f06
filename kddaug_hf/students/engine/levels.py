"""Arranging a batch's programs in levels, each of which runs at once."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

NONE = -1
Place = tuple[int, int]  # A level, and a position in it.


def plan(programs: list[list[list[int]]], images: Sequence[int]) -> tuple[list[list[tuple[Any, ...]]], list[Place]]:
    """Each level's distinct nodes as (module, image, input, ...), and each program's root. Level 0 is the stem."""
    found: dict[int, dict[tuple[Any, ...], int]] = defaultdict(dict)
    roots = []
    for program, image in zip(programs, images, strict=True):
        places: list[Place] = []
        for module, *inputs in program:
            if module == NONE:
                break
            sources = [places[i] for i in inputs if i != NONE] or [(0, image)]
            level = 1 + max(sources)[0]
            places.append((level, found[level].setdefault((module, image, *sources), len(found[level]))))
        roots.append(places[-1])

    moved: dict[Place, Place] = {}
    levels = []
    for level in sorted(found):
        nodes = sorted(found[level])
        levels.append([(*node[:2], *(moved.get(source, source) for source in node[2:])) for node in nodes])
        moved |= {(level, found[level][node]): (level, position) for position, node in enumerate(nodes)}
    return levels, [moved[root] for root in roots]


def gather(maps: list[Tensor], places: list[Place]) -> Tensor:
    levels, positions = np.array(places, np.int64).reshape(-1, 2).T

    def take(source: Tensor, index: np.ndarray) -> Tensor:
        return source.index_select(0, torch.from_numpy(np.ascontiguousarray(index)).to(source.device))

    parts = [take(maps[level], positions[levels == level]) for level in np.unique(levels)] or [maps[0][:0]]
    return parts[0] if len(parts) == 1 else take(torch.cat(parts), np.argsort(np.argsort(levels, kind="stable")))
