"""UpDn's layers, written so that work shared by several rows is done once."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from kddaug_hf.arrays import offsets, rank_within


class NormedLinear(nn.Module):
    """A weight-normalised linear layer with one scale. Unlike torch's parametrisation, it can be pickled.

    Its weights start at `gain` times torch's usual size, and its bias around `offset`.
    """

    def __init__(self, inputs: int, outputs: int, bias: bool = True, gain: float = 1, offset: float = 0) -> None:
        super().__init__()
        self.gain, self.offset = gain, offset
        self.direction = nn.Parameter(torch.empty(outputs, inputs))
        self.scale = nn.Parameter(torch.empty(()))
        self.bias = nn.Parameter(torch.empty(outputs)) if bias else None

    def reset_parameters(self) -> None:
        # Only `torch.nn.init` is used: transformers patches it to spare weights that were just loaded.
        outputs, inputs = self.direction.shape
        bound = inputs**-0.5
        nn.init.uniform_(self.direction, -bound, bound)
        nn.init.constant_(self.scale, self.gain * (outputs / 3) ** 0.5)  # The root is the direction's expected norm.
        if self.bias is not None:
            nn.init.uniform_(self.bias, self.offset - bound, self.offset + bound)

    @property
    def weight(self) -> Tensor:
        return self.direction * (self.scale / torch.linalg.vector_norm(self.direction, dim=1).norm())

    def forward(self, inputs: Tensor) -> Tensor:
        return F.linear(inputs, self.weight, self.bias)

    def folded(self) -> nn.Linear:
        """The same function as a plain layer."""
        outputs, inputs = self.direction.shape
        layer = nn.Linear(inputs, outputs, bias=False, device="meta")
        layer.weight = nn.Parameter(self.weight.detach())
        layer.register_parameter("bias", self.bias)
        return layer


@contextmanager
def rnn_precision(precision: str) -> Iterator[None]:
    """How cuDNN's recurrent layers round float32 within the block: "ieee" or "tf32"."""
    backend: Any = torch.backends.cudnn.rnn
    before = backend.fp32_precision
    backend.fp32_precision = precision
    try:
        yield
    finally:
        backend.fp32_precision = before


def final_states(gru: nn.GRU, embedding: nn.Embedding, tokens: Tensor, probe: Tensor | None = None) -> Tensor:
    """The GRU's state after each row's last word.

    tokens: (rows, words), padded on the right with 0. probe: (rows, words), added to every dimension of
    the word's vector. Returns (rows, hidden).

    A GPU runs its fused GRU. A CPU walks the tree of the rows' prefixes, so it takes no step over padding,
    and one step for all the questions that begin alike.
    """
    if embedding.weight.is_cuda:
        tokens = tokens.to(embedding.weight.device)
        vectors = embedding(tokens) if probe is None else embedding(tokens) + probe[..., None]
        # cuDNN would round float32 to TF32, and under any autocast to float16, in which small gradients vanish.
        # It also warns at every call that it cannot pack bfloat16 weights.
        with (
            rnn_precision("tf32" if torch.is_autocast_enabled("cuda") else "ieee"),
            torch.autocast("cuda", enabled=False),
            warnings.catch_warnings(action="ignore"),
        ):
            return gru(vectors)[0][torch.arange(len(tokens)), (tokens != 0).sum(1) - 1]

    ids = tokens.cpu().numpy()
    node = np.zeros(len(ids), np.int64) if probe is None else np.arange(len(ids))  # Probed rows share nothing.
    final, parents, words, nodes = np.zeros_like(node), [], [], 0
    for column in ids.T:
        rows = np.flatnonzero(column)
        if not len(rows):
            break
        edges, node[rows] = np.unique(node[rows] * embedding.num_embeddings + column[rows], return_inverse=True)
        final[rows] = nodes + node[rows]
        nodes += len(edges)
        parents.append(edges // embedding.num_embeddings)
        words.append(edges % embedding.num_embeddings)

    def index(array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(embedding.weight.device)

    input_weight, state_weight, input_bias, state_bias = gru.parameters()
    distinct, occurrences = np.unique(np.concatenate(words), return_inverse=True)
    inputs = F.linear(embedding(index(distinct)), input_weight, input_bias).index_select(0, index(occurrences))
    if probe is not None:
        inputs = inputs + probe.T[index(ids.T != 0)][:, None].to(inputs) * input_weight.sum(1).to(inputs)
    weight, bias = state_weight.to(inputs), state_bias.to(inputs)
    states = [inputs.new_zeros(len(ids), gru.hidden_size)]
    for parent, step in zip(parents, inputs.split([len(level) for level in words]), strict=True):
        state = states[-1].index_select(0, index(parent))
        gates, new = step.split(2 * gru.hidden_size, 1)
        state_gates, state_new = F.linear(state, weight, bias).split(2 * gru.hidden_size, 1)
        reset, keep = torch.sigmoid(gates + state_gates).chunk(2, 1)
        states.append(torch.lerp(torch.tanh(torch.addcmul(new, reset, state_new)), state, keep))
    return torch.cat(states[1:]).index_select(0, index(final))


class RowsByImage:
    """Multiplies each row by its own image's matrix, without copying that matrix for every row.

    Rows are packed into equal blocks of one image each; an image with very many rows takes several blocks.
    """

    def __init__(self, image_index: Tensor, images: int, device: torch.device) -> None:
        index = image_index.cpu().numpy()
        counts, rank = np.bincount(index, minlength=images), rank_within(index)
        self._width = min(int(counts.max()), 2 * -(-len(index) // images))
        blocks = np.maximum(-(-counts // self._width), 1)
        self._blocks = int(blocks.sum())
        self._slots = torch.from_numpy(offsets(blocks)[index] * self._width + rank).to(device)
        self._owners = torch.from_numpy(np.repeat(np.arange(images), blocks)).to(device)

    def matmul(self, rows: Tensor, matrices: Tensor, transposed: bool = False) -> Tensor:
        """rows: (rows, n). matrices: (images, n, m), or (images, m, n) if `transposed`. Returns (rows, m)."""
        if len(matrices) < self._blocks:
            matrices = matrices.index_select(0, self._owners)
        packed = rows.new_zeros(self._blocks * self._width, rows.shape[1]).index_copy_(0, self._slots, rows)
        products = packed.view(self._blocks, self._width, -1) @ (matrices.mT if transposed else matrices)
        return products.flatten(0, 1).index_select(0, self._slots)
