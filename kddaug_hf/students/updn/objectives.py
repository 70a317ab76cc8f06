"""Objectives. Each yields a batch's losses, and the trainer takes one optimiser step after each."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from kddaug_hf.models.scores import StudentOutput, cross_entropy
from kddaug_hf.students.classifiers.examples import Batch

ENTROPY_WEIGHT = 0.36


def lmh_loss(targets: Tensor, output: StudentOutput) -> Tensor:
    """The ensemble's XE, plus a penalty on the entropy of the gated bias, which keeps the gate open."""
    assert output.logits is not None and output.bias_logits is not None
    entropy = cross_entropy(torch.sigmoid(output.bias_logits), output.bias_logits) / targets.shape[1]
    return (cross_entropy(targets, output.logits + output.bias_logits) + ENTROPY_WEIGHT * entropy).mean()


def plain(model: nn.Module, batch: Batch, random: np.random.Generator) -> Iterator[Tensor]:
    yield cross_entropy(batch.targets, model(**batch.inputs).logits).mean()


def lmh(model: nn.Module, batch: Batch, random: np.random.Generator) -> Iterator[Tensor]:
    yield lmh_loss(batch.targets, model(**batch.inputs))


def rubi(model: nn.Module, batch: Batch, random: np.random.Generator) -> Iterator[Tensor]:
    output = model(**batch.inputs)
    masked = output.logits * torch.sigmoid(output.mask_logits)
    yield (cross_entropy(batch.targets, masked) + cross_entropy(batch.targets, output.question_logits)).mean()
