"""The Muon optimizer (Jordan et al., 2024), in float32.

torch's own works in bfloat16, which takes a fifth of a training step on a CPU that has to emulate that.
"""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

_MOMENTUM = 0.9
_NEWTON_SCHULZ_STEPS = 5
_POLYNOMIAL = (3.4445, -4.7750, 2.0315)  # Of a singular value s: the factors of s, s**3 and s**5.
_ADAM_STEP_SIZE = 0.2  # The usual root mean square of Adam's update, so that the two take like learning rates.


class Muon(torch.optim.Optimizer):
    """Steps equally far in each direction of a matrix, so what has only a faint gradient is learnt sooner."""

    def __init__(self, matrices: Iterable[nn.Parameter], learning_rate: float) -> None:
        super().__init__(matrices, {"lr": learning_rate})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for matrix in group["params"]:
            if matrix.grad is None:
                continue
            state = self.state[matrix]
            if not state:
                state["average"] = torch.zeros_like(matrix)
            average = state["average"].lerp_(matrix.grad, 1 - _MOMENTUM)
            update = _orthogonal(matrix.grad.lerp(average, _MOMENTUM))
            matrix.sub_(update, alpha=group["lr"] * _ADAM_STEP_SIZE * math.sqrt(max(matrix.shape)))


def _orthogonal(matrix: Tensor) -> Tensor:
    """`matrix`, with each of its singular values moved near to 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    first, third, fifth = _POLYNOMIAL
    matrix = matrix / matrix.norm().clamp_min(1e-7)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = matrix @ matrix.T
        matrix = first * matrix + (third * gram + fifth * gram @ gram) @ matrix
    return matrix
