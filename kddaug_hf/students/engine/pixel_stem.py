"""A first look at raw pixels, small enough to be learnt from questions alone on a CPU."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

CELL, CHANNELS = 8, 64
_SHIFT = 4


class PixelStem(nn.Module):
    """For each cell of 8 x 8 pixels, how much it has of some colours, and how strongly it shows some shapes.

    A deeper stem learns nothing in minutes. Here even the random start tells colours apart.
    """

    def __init__(self) -> None:
        super().__init__()
        self.colors = nn.Parameter(torch.empty(CHANNELS // 2, 3, 1, 1))
        self.thresholds = nn.Parameter(torch.empty(CHANNELS // 2))
        self.shapes = nn.Parameter(torch.empty(CHANNELS // 2, 3, CELL, CELL))

    def reset_parameters(self) -> None:
        nn.init.normal_(self.colors, std=2)
        nn.init.uniform_(self.thresholds, -5, 0)
        nn.init.uniform_(self.shapes, -0.07, 0.07)

    def forward(self, pixels: Tensor) -> Tensor:
        """(images, 3, height, width) to (images, CHANNELS, height / CELL, width / CELL)."""
        background = pixels.flatten(2).median(2).values[..., None, None]
        pixels = ((pixels - background) / 2).contiguous(memory_format=torch.channels_last)
        if self.training:  # So that a picture cannot be known by where its edges fall.
            pixels = pixels.roll(torch.randint(-_SHIFT, _SHIFT + 1, (2,)).tolist(), (2, 3))
        colors = F.avg_pool2d(F.conv2d(F.avg_pool2d(pixels, 2), self.colors, self.thresholds).relu(), CELL // 2)
        shapes = F.max_pool2d(F.conv2d(pixels, self.shapes, stride=2, padding=CELL // 2 - 1), CELL // 2).relu()
        return torch.cat([colors, shapes], 1)
