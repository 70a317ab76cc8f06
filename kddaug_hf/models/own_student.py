"""A user's own `PreTrainedModel` as the student."""

import inspect
import sys
import uuid
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from kddaug_hf.errors import KddaugError, first_line
from kddaug_hf.models.scores import StudentOutput
from kddaug_hf.models.updn import word_ids


def student_class(student: str | type) -> Any:
    """The class itself, or the one that `package.module:Class` names. Only the user's own option is ever imported."""
    found: Any
    if isinstance(student, str) and "" not in sys.path:
        sys.path.append("")  # An installed command does not look in the current folder.
    try:
        found = resolve_name(student) if isinstance(student, str) else student
    except (ImportError, AttributeError, ValueError) as error:
        raise KddaugError(
            f"--student {student} cannot be imported ({first_line(error)}). Give it as module:Class, with the module "
            "in this folder, installed, or on PYTHONPATH."
        ) from error
    if not (isinstance(found, type) and issubclass(found, PreTrainedModel)) or not getattr(found, "config_class", None):
        raise KddaugError(f"--student {student} is not a PreTrainedModel with a `config_class`.")
    return found


class OwnStudent(nn.Module):
    """Gives `model` each row's `input_ids`, `features` and `region_mask`, and takes its logits."""

    reads, store, bias_branch = "question", "features", None

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model, self.config = model, model.config

    @cached_property
    def _word_ids(self) -> dict[str, int]:
        return {word: i for i, word in enumerate(self.config.words)}

    @property
    def source(self) -> str:
        """Changes when the class's module does. Where that has no file, it never repeats."""
        try:
            return inspect.getsource(sys.modules[type(self.model).__module__])
        except (OSError, TypeError, KeyError):
            return uuid.uuid4().hex

    def tokenize(self, questions: Sequence[str]) -> Tensor:
        return word_ids(questions, self._word_ids, self.config.max_words)

    def forward(
        self, input_ids: Tensor, features: Tensor, region_mask: Tensor, image_index: Tensor, **_: Any
    ) -> StudentOutput:
        device = self.model.device
        features = features.to(device, torch.float32)[image_index]
        output = self.model(input_ids=input_ids.to(device), features=features, region_mask=region_mask.to(device))
        logits = output if isinstance(output, Tensor) else output["logits"]
        if logits.shape != (wanted := (len(input_ids), len(self.config.answers))):
            raise KddaugError(f"The student gave logits of shape {tuple(logits.shape)}, not (rows, answers): {wanted}.")
        return StudentOutput(logits=logits.float())

    def save_pretrained(self, folder: Path) -> None:
        self.model.save_pretrained(folder)
