"""Faster float32 linear layers on a CPU."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from kddaug_hf.hardware import uses_avx512

# For less than this, copying to oneDNN's layout and back costs more than it saves.
_LEAST_ROWS = 4
_LEAST_WEIGHTS = 1 << 16


def fast_products(device: torch.device, dtype: torch.dtype) -> AbstractContextManager[Any]:
    """Within this, large float32 linear layers on a CPU with AVX-512 use oneDNN.

    On AMD's that is nearly twice as fast as torch's default. With only AVX2 it is slower.
    It holds only for the calling thread. Gradients of what was computed within it use oneDNN too.
    """
    if device.type == "cpu" and dtype == torch.float32 and uses_avx512() and torch.backends.mkldnn.is_available():
        return _OneDnnProducts()
    return nullcontext()


class _OneDnnProducts(TorchFunctionMode):
    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if function is F.linear and not kwargs and _is_worth_it(args[0], args[1]):
            return F.linear(args[0].contiguous().to_mkldnn(), *args[1:]).to_dense()
        return function(*args, **(kwargs or {}))


def _is_worth_it(inputs: Tensor, weights: Tensor) -> bool:
    return (
        inputs.dtype == weights.dtype == torch.float32
        and not torch.is_autocast_enabled("cpu")
        and weights.numel() >= _LEAST_WEIGHTS
        and inputs.numel() >= _LEAST_ROWS * inputs.shape[-1]
    )
