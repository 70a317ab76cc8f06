"""Counterfactual samples (CSS; Chen et al., 2020), on top of LMH."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from kddaug_hf.students.classifiers.examples import Batch
from kddaug_hf.students.classifiers.vocabularies import MASK, PAD
from kddaug_hf.students.updn.hints import Hints
from kddaug_hf.students.updn.objectives import lmh_loss

_HINTED_REGIONS = 9
_SHARPNESS, _MASS = 10, 0.65
_REMOVED_ANSWERS = 5


def critical_word(contributions: Tensor, candidates: Tensor) -> Tensor:
    """The candidate that contributes most, if there is one. All three are (rows, words)."""
    best = contributions.masked_fill(~candidates, -torch.inf).argmax(1, keepdim=True)
    return torch.zeros_like(candidates).scatter(1, best, True) & candidates


def critical_regions(contributions: Tensor, hints: Tensor, real: Tensor, most: int = _HINTED_REGIONS) -> Tensor:
    """The top contributors among the `most` best-hinted regions, at least one. All are (rows, regions)."""
    hinted = hints.masked_fill(~real, -torch.inf).argsort(dim=1, descending=True, stable=True)[:, :most]
    lowest = torch.finfo(contributions.dtype).min
    weights = (_SHARPNESS * contributions).masked_fill(~real, lowest).gather(1, hinted).softmax(1)
    weights, order = weights.sort(dim=1, descending=True, stable=True)
    taken = weights.cumsum(1) <= _MASS
    taken[:, 0] = True
    return torch.zeros_like(real).scatter(1, hinted.gather(1, order), taken) & real


def counterfactual_targets(targets: Tensor, positive_logits: Tensor) -> Tensor:
    """`targets` without the answers that the critical part alone suggests. Both are (rows, answers)."""
    return targets.scatter(1, positive_logits.topk(min(_REMOVED_ANSWERS, targets.shape[1])).indices, 0)


def softened_targets(targets: Tensor, positive_logits: Tensor) -> Tensor:
    """CSS+'s version: each answer keeps what the critical part alone does not explain."""
    return targets * (1 - torch.sigmoid(positive_logits))


class Css:
    """Two steps a batch: LMH's, then one on the same rows without their critical word or regions."""

    def __init__(self, hints: Hints, word_share: float, plus: bool = False) -> None:
        self.hints, self.word_share = hints, word_share
        self.negative_targets = softened_targets if plus else counterfactual_targets

    def __call__(self, model: nn.Module, batch: Batch, random: np.random.Generator) -> Iterator[Tensor]:
        on_words = random.random() < self.word_share
        probed, name = ("input_ids", "word_probe") if on_words else ("region_mask", "region_probe")
        probe = torch.zeros(batch.inputs[probed].shape, device=batch.targets.device, requires_grad=True)
        output = model(**batch.inputs, **{name: probe})
        (contributions,) = torch.autograd.grad((output.logits * (batch.targets > 0)).sum(), probe, retain_graph=True)
        yield lmh_loss(batch.targets, output)

        positive, negative = (self._mask_words if on_words else self._mask_regions)(batch, contributions.cpu())
        with torch.no_grad():
            positive_logits = model.eval()(**batch.inputs | {probed: positive, "question_type_ids": None}).logits
        output = model.train()(**batch.inputs | {probed: negative})
        yield lmh_loss(self.negative_targets(batch.targets, positive_logits), output)

    def _mask_words(self, batch: Batch, contributions: Tensor) -> tuple[Tensor, Tensor]:
        ids = batch.inputs["input_ids"]
        candidates = (ids != PAD) & (torch.arange(ids.shape[1]) >= self.hints.prefix_lengths[batch.rows, None])
        critical = critical_word(contributions, candidates)
        return ids.masked_fill(candidates & ~critical, MASK), ids.masked_fill(critical, MASK)

    def _mask_regions(self, batch: Batch, contributions: Tensor) -> tuple[Tensor, Tensor]:
        real = batch.inputs["region_mask"]
        most = _HINTED_REGIONS if self.hints.known else real.shape[1]
        critical = critical_regions(contributions, self.hints.regions(batch.rows, real.shape[1]), real, most)
        return critical, real & ~critical
