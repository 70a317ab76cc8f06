"""What every student returns, and how far that is from a target."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn import functional as F
from transformers.utils import ModelOutput


@dataclass
class StudentOutput(ModelOutput):
    """`logits` (rows, answers) are the bare model's. Adding `bias_logits` gives the in-domain ones.

    While RUBi trains, `mask_logits` and `question_logits` come from its question-only branch.
    """

    logits: Tensor | None = None
    bias_logits: Tensor | None = None
    mask_logits: Tensor | None = None
    question_logits: Tensor | None = None


def cross_entropy(targets: Tensor, logits: Tensor) -> Tensor:
    """Binary cross-entropy summed over answers (XE). Both end in (..., answers). Returns (...)."""
    return (F.softplus(logits) - targets * logits).sum(-1)
