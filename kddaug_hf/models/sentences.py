"""Embedding questions, and finding each one's nearest others."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from kddaug_hf.hardware import compute_dtype, processes
from kddaug_hf.models.fast_products import fast_products
from kddaug_hf.models.pretrained import load_text_encoder, revision_of
from kddaug_hf.progress import bar

_BATCH = 128
_LONGEST = 64
_BLOCK = 1024
_ROUNDING = 4 * 2**-8  # bfloat16 rounds both vectors, their product and the threshold, each by 2 ** -8 at most.


class SentenceEncoder:
    """The mean of a transformers model's last hidden states, in float32 so that every machine finds the same pairs."""

    def __init__(self, name: str) -> None:
        self._tokenizer, self._model = load_text_encoder(name, "To do without paraphrases, give `--paraphrases 0`.")
        self.revision = revision_of(name)

    @torch.no_grad()
    def __call__(self, texts: Sequence[str]) -> Tensor:
        """Unit vectors, (texts, size)."""
        model = self._model.to(processes().device)
        pieces = self._tokenizer(list(texts), truncation=True, max_length=_LONGEST)["input_ids"]
        lengths = np.array([len(ids) for ids in pieces])
        # Texts of one length need no padding.
        groups = (np.flatnonzero(lengths == length) for length in np.unique(lengths))
        batches = [group[start : start + _BATCH] for group in groups for start in range(0, len(group), _BATCH)]
        vectors = torch.empty(len(texts), model.config.hidden_size, device=model.device)
        for batch in bar("Embedding questions", batches):
            ids = torch.tensor([pieces[i] for i in batch], device=model.device)
            with fast_products(model.device, torch.float32):
                vectors[batch] = model(input_ids=ids).last_hidden_state.mean(1)
        return torch.nn.functional.normalize(vectors, dim=1)


def nearest_others(vectors: Tensor, count: int, threshold: float) -> list[list[int]]:
    """For each unit vector, up to `count` others with a cosine over `threshold`, nearest first.

    Only blocks on and above the diagonal are computed, one at a time. A rough product, in bfloat16 where that is
    faster, finds the few rows and columns of a block that need the exact one.
    """
    best: list[list[tuple[float, int]]] = [[] for _ in vectors]
    rough = vectors.to(compute_dtype(None))
    for top in bar("Finding paraphrases", range(0, len(vectors), _BLOCK)):
        for left in range(top, len(vectors), _BLOCK):
            cosines = rough[top : top + _BLOCK] @ rough[left : left + _BLOCK].T
            if left == top:
                cosines.fill_diagonal_(-torch.inf)
            near = (cosines.amax(1) > threshold - _ROUNDING).nonzero()[:, 0]
            if not len(near):
                continue
            rows = top + near
            columns = left + (cosines[near].amax(0) > threshold - _ROUNDING).nonzero()[:, 0]
            exact = (vectors[rows] @ vectors[columns].T).masked_fill_(rows[:, None] == columns, -torch.inf)
            blocks = [(exact, rows, columns)]
            if left != top:  # Its mirror image, below the diagonal.
                blocks.append((exact.T, columns, rows))
            for block, own, others in blocks:
                values, places = block.topk(min(count, len(others)))
                for row, scores, indices in zip(own.tolist(), values.tolist(), others[places].tolist(), strict=True):
                    if found := [(-value, i) for value, i in zip(scores, indices, strict=True) if value > threshold]:
                        best[row] = sorted(best[row] + found)[:count]
    return [[index for _, index in found] for found in best]
