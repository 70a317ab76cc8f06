"""The engine's modules, with the weights of all in one tensor."""

from collections.abc import Sequence
from itertools import groupby

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Bank(nn.Module):
    """One convolution for each module. Maps are (nodes, height, width, channels)."""

    def __init__(self, modules: int, inputs: int, outputs: int, kernel: int, gain: float = 1) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(modules, outputs, kernel, kernel, inputs))
        self.bias, self.gain = nn.Parameter(torch.empty(modules, outputs)), gain

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=self.gain * (2 / self.weight.shape[2:].numel()) ** 0.5)
        nn.init.zeros_(self.bias)

    def bound(self, dtype: torch.dtype) -> BoundBank:
        return BoundBank(self.weight.to(dtype), self.bias.to(dtype))


class BoundBank:
    """A bank's weights for one pass. They are cast and split once, since each use would cost a whole gradient."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        pointwise = weight.shape[2] == 1
        self._weight: Tensor | Sequence[Tensor] = weight.flatten(2) if pointwise else weight.unbind()
        self._bias: Tensor | Sequence[Tensor] = bias if pointwise else bias.unbind()

    def __call__(self, maps: Tensor, modules: list[int]) -> Tensor:
        """Each map through its own module's convolution. Equal `modules` are neighbours."""
        if isinstance(self._weight, Tensor) and isinstance(self._bias, Tensor):
            chosen = torch.tensor(modules, device=maps.device)
            weight, bias = self._weight.index_select(0, chosen), self._bias.index_select(0, chosen)
            return torch.baddbmm(bias[:, None], maps.flatten(1, 2), weight.mT).unflatten(1, maps.shape[1:3])
        runs = [(module, len(list(run))) for module, run in groupby(modules)]
        outputs = [
            F.conv2d(part.permute(0, 3, 1, 2), self._weight[module].permute(0, 3, 1, 2), self._bias[module], padding=1)
            for (module, _), part in zip(runs, maps.split([count for _, count in runs]), strict=True)
        ]
        return torch.cat([output.permute(0, 2, 3, 1) for output in outputs])


def pooled(maps: Tensor) -> Tensor:
    """(nodes, height, width, channels) to (nodes, 1, 1, 2 * channels): what stands out, and how much there is."""
    cells = maps.flatten(1, 2)
    return torch.cat([cells.max(1).values, cells.sum(1) * cells.shape[1] ** -0.5], 1)[:, None, None]


def gated(maps: Tensor, image: Tensor, output: Tensor) -> Tensor:
    """A compact module's result. Its `output` changes each cell, keeps it or not, and may restore the image's."""
    change, keep, restore = output.split([maps.shape[3], 1, 1], 3)
    return torch.addcmul(torch.sigmoid(4 * keep + 3) * (maps + change).relu(), torch.sigmoid(4 * restore - 3), image)
