"""A frozen linear layer that does not multiply by zeros. After a ReLU, most of a trained UpDn's values are zeros."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from kddaug_hf.arrays import offsets

_BLOCK = 96  # Outputs that are summed at a time, so that their weights stay in the cache and the sums in registers.
_DENSE_SHARE = 0.45  # An input that is nonzero in more of the rows than this is cheaper in an ordinary product.


class SparseInputLinear(nn.Module):
    """Gives what `layer` gives, for float32 inputs of (rows, size) on a CPU, without gradients."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.layer = layer
        self._blocks = [block.T.contiguous() for block in layer.weight.detach().split(_BLOCK)]

    def forward(self, inputs: Tensor) -> Tensor:
        nonzero = inputs.numpy() != 0
        dense = np.flatnonzero(nonzero.sum(0, dtype=np.int32) > _DENSE_SHARE * len(inputs))
        nonzero[:, dense] = False
        chosen = torch.from_numpy(dense)
        outputs = F.linear(inputs.index_select(1, chosen), self.layer.weight.index_select(1, chosen), self.layer.bias)

        # A row's other inputs each pick a row of weights, and `embedding_bag` adds those up, weighted.
        positions = np.flatnonzero(nonzero)
        values = torch.from_numpy(inputs.numpy().take(positions))
        columns = torch.from_numpy(positions % inputs.shape[1])
        starts = torch.from_numpy(offsets(nonzero.sum(1, dtype=np.int32))[:-1])
        for part, block in zip(outputs.split(_BLOCK, 1), self._blocks, strict=True):
            part += F.embedding_bag(columns, block, starts, mode="sum", per_sample_weights=values)
        return outputs
