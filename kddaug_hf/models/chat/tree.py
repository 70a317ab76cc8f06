"""Many token sequences as one, in which what they begin with in common appears once."""

from collections.abc import Iterable, Sequence

import numpy as np


class TokenTree:
    """Tokens that each follow a parent. A node is a token's place in the one packed sequence.

    A token sees only itself and its ancestors, and its position counts as if nothing else were there. So a causal
    model computes for it just what it would for that sequence alone.
    """

    def __init__(self) -> None:
        self.tokens: list[int] = []
        self.positions: list[Sequence[int]] = []  # One number for each axis: Qwen-VL has three, other models one.
        self._visible: list[int] = []  # For each node, the nodes that it sees, as the bits of a number.
        self._children: dict[tuple[int, int], int] = {}

    def __len__(self) -> int:
        return len(self.tokens)

    def start(self, tokens: Sequence[int], positions: Iterable[Sequence[int]]) -> int:
        """Begin a sequence that sees nothing before it. Returns its last node."""
        visible = 0
        for token, position in zip(tokens, positions, strict=True):
            visible = self._visible[self._new_node(token, position, visible)]
        return len(self) - 1

    def append(self, parent: int, token: int) -> int:
        """A new node behind `parent`."""
        position = self.positions[parent]
        return self._new_node(token, [max(position) + 1] * len(position), self._visible[parent])

    def extend(self, parent: int, tokens: Iterable[int]) -> list[int]:
        """The nodes of `tokens` behind `parent`. Those that an earlier `extend` made are used again."""
        nodes = []
        for token in tokens:
            if (parent, token) not in self._children:
                self._children[parent, token] = self.append(parent, token)
            parent = self._children[parent, token]
            nodes.append(parent)
        return nodes

    def visibility(self, first: int) -> np.ndarray:
        """Which nodes each node from `first` on sees: (len(self) - first, len(self)), boolean."""
        size = (len(self) + 7) // 8
        rows = b"".join(visible.to_bytes(size, "little") for visible in self._visible[first:])
        packed = np.frombuffer(rows, np.uint8).reshape(-1, size)
        return np.unpackbits(packed, axis=1, count=len(self), bitorder="little").astype(bool)

    def _new_node(self, token: int, position: Sequence[int], ancestors: int) -> int:
        node = len(self)
        self.tokens.append(token)
        self.positions.append(position)
        self._visible.append(ancestors | 1 << node)
        return node
