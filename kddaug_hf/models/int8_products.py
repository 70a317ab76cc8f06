"""A frozen vision tower's linear layers as products of 8-bit integers, which a CPU computes over twice as fast.

Plain rounding spoils the features, because a few channels and a few tokens are far larger than the others. So:

- The mean of a picture's tokens goes through the layer in float32, and only their differences from it are rounded.
- Inputs and weights are turned by the same rotation. That leaves their product as it was, and spreads a large
  channel over its neighbours.
- Each token, and each row of the weights, has its own scale.

None of this needs sample pictures, so a picture's features depend on that picture and the weights alone.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from scipy.linalg import hadamard
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

_LEAST_WEIGHTS = 1 << 16  # A smaller layer gains nothing.
_ROTATED_TOGETHER = 32  # Channels.
_LARGEST_INPUT = 127
_INPUT_ZERO = 128  # oneDNN's fast kernels take unsigned inputs.
# AVX2 adds two products in 16 bits. With weights of this size that cannot overflow: 2 * 255 * 64 < 2**15.
_LARGEST_WEIGHT = 64


class Int8Products(TorchFunctionMode):
    """Within this, the large linear layers of the float32 `tower` use 8-bit integers. Give it one picture at a time.

    It holds only for the calling thread, and passes no gradients. The tower itself is not changed, and a layer's
    weights are rounded when it is first used.
    """

    identity = "int8, version 1"  # Pictures are cached under it, so raise the version when the rounding changes.

    def __init__(self, tower: nn.Module) -> None:
        super().__init__()
        linear_layers = [layer for layer in tower.modules() if isinstance(layer, nn.Linear)]
        self._large_weights = {layer.weight for layer in linear_layers if layer.weight.numel() >= _LEAST_WEIGHTS}
        self._rounded: dict[Tensor, _RoundedLayer] = {}

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if function is F.linear and not kwargs and args[1] in self._large_weights:
            return self._linear(*args)
        return function(*args, **(kwargs or {}))

    def _linear(self, inputs: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
        tokens = inputs.flatten(0, -2)
        if weights not in self._rounded:
            self._rounded[weights] = _RoundedLayer(weights, len(tokens))
        mean = tokens.mean(0)
        outputs = self._rounded[weights].multiply(tokens - mean, F.linear(mean, weights, bias))
        return outputs.unflatten(0, inputs.shape[:-1])


class _RoundedLayer:
    """`weights`, (outputs, inputs), rotated, rounded, and laid out for about `token_count` tokens at a time."""

    def __init__(self, weights: Tensor, token_count: int) -> None:
        size = math.gcd(weights.shape[1], _ROTATED_TOGETHER)
        self._rotation = torch.tensor(hadamard(size) / math.sqrt(size), dtype=torch.float32)
        rotated = self._rotate(weights)
        scales = _row_scales(rotated, _LARGEST_WEIGHT)
        rounded = rotated.div_(scales).round_().to(torch.int8)
        self._weights = torch.ops.onednn.qlinear_prepack(rounded, [token_count, weights.shape[1]])
        self._scales = scales.flatten()
        self._zero_points = torch.zeros(len(weights), dtype=torch.int64)

    def multiply(self, tokens: Tensor, bias: Tensor) -> Tensor:
        """Nearly `tokens @ weights.T + bias`."""
        rotated = self._rotate(tokens)
        scales = _row_scales(rotated, _LARGEST_INPUT)
        # The conversion rounds down, hence the half.
        rounded = rotated.mul_(1 / scales).add_(_INPUT_ZERO + 0.5).to(torch.uint8)
        products = torch.ops.onednn.qlinear_pointwise(
            qx=rounded,
            x_scale=1.0,
            x_zero_point=_INPUT_ZERO,
            qw=self._weights,
            w_scale=self._scales,
            w_zero_point=self._zero_points,
            bias=None,
            output_scale=1.0,
            output_zero_point=0,
            output_dtype=torch.float32,
            post_op_name="none",
            post_op_args=[],
            post_op_algorithm="",
        )
        return torch.addcmul(bias, products, scales, out=products)

    def _rotate(self, rows: Tensor) -> Tensor:
        return (rows.reshape(-1, len(self._rotation)) @ self._rotation).view(rows.shape)


def _row_scales(rows: Tensor, largest: int) -> Tensor:
    """What to divide each row by so that it reaches `largest`: (rows, 1). It is above zero, also for a row of zeros."""
    peaks = torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True))
    return peaks.clamp(min=1e-20) / largest
