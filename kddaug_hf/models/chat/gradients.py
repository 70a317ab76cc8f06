"""Adding up losses without keeping all of their activations."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor


def sum_in_turn(losses: Iterable[Tensor], weights: Sequence[Tensor]) -> Tensor:
    """The sum of `losses`, with its gradient for `weights`.

    Each loss is differentiated before the next is computed, which frees its activations. So a batch needs only the
    memory of its largest part, however many pictures it shows.
    """
    if not weights or not torch.is_grad_enabled():
        return torch.stack(list(losses)).sum()
    values = []
    gradients = [torch.zeros_like(weight) for weight in weights]
    for loss in losses:
        values.append(loss.detach())
        with torch.autocast(loss.device.type, enabled=False):
            parts = torch.autograd.grad(loss, weights, materialize_grads=True)
        for gradient, part in zip(gradients, parts, strict=True):
            gradient += part
    # A linear function of the weights that has those gradients. Less its own value, it adds nothing to the sum.
    linear = torch.stack([(weight * gradient).sum() for weight, gradient in zip(weights, gradients, strict=True)]).sum()
    return torch.stack(values).sum() + (linear - linear.detach())
