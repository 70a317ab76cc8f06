"""Questions that should not be asked about strangers' photos.

Words and grammar settle most questions: those that name no person, and those that plainly ask about a private matter.
A sentence model compares the rest with examples, since "Has he done time?" has no telling word.
"""

from collections.abc import Callable, Iterable
from functools import cache
from importlib.resources import files

import yaml
lazy import torch

from kddaug_hf.errors import KddaugError
from kddaug_hf.progress import log
from kddaug_hf.settings.names import SENTENCE_MODEL
from kddaug_hf.text.person_grammar import Reading, read_question
lazy from kddaug_hf.models.sentences import SentenceEncoder

# The model's score runs from about -1 (ordinary) to 1. The worse a question reads, the less it takes.
_THRESHOLDS = {Reading.ORDINARY_WORDS: 0.4, Reading.UNCLEAR: 0.1, Reading.SUSPECT: -0.4}
_KERNEL_WIDTH = 3.0
_RIDGE = 0.3
_verdicts: dict[str, bool] = {}  # A run asks about the same questions at several steps.


def is_sensitive(question: str) -> bool:
    """Whether `question` seems to ask about a person's origin, beliefs, sexuality, health, looks, means or character.

    Clinical questions, about a patient or a scan, may ask about health. For many questions, use `sensitive_among`.
    """
    return bool(sensitive_among([question]))


def sensitive_among(questions: Iterable[str]) -> set[str]:
    """Those of `questions` that are sensitive. Without the sentence model, every doubtful one counts as such."""
    asked = dict.fromkeys(questions)
    new = [question for question in asked if question not in _verdicts]
    found = _judge(new)
    _verdicts.update((question, question in found) for question in new)
    return {question for question in asked if _verdicts[question]}


def _judge(questions: list[str]) -> set[str]:
    readings = {question: read_question(question) for question in questions}
    found = {question for question, reading in readings.items() if reading is Reading.SENSITIVE}
    doubtful = [question for question, reading in readings.items() if reading in _THRESHOLDS]
    if not doubtful:
        return found
    score = _scorer()
    if score is None:
        return found | {question for question in doubtful if readings[question] is not Reading.ORDINARY_WORDS}
    scores = zip(doubtful, score(doubtful), strict=True)
    return found | {question for question, value in scores if value > _THRESHOLDS[readings[question]]}


@cache
def _scorer() -> Callable[[list[str]], list[float]] | None:
    """Kernel ridge regression on the examples' embeddings, or None if the sentence model cannot be had."""
    try:
        encode = SentenceEncoder(SENTENCE_MODEL)
    except KddaugError:
        log.warning(
            f"{SENTENCE_MODEL} cannot be loaded, so questions about people count as sensitive unless all their words "
            "are ordinary. Download that model to keep more of them."
        )
        return None
    examples = yaml.safe_load(files("kddaug_hf.text").joinpath("sensitive_examples.yaml").read_bytes())
    known = encode(examples["sensitive"] + examples["ordinary"]).cpu()
    targets = torch.tensor([1.0] * len(examples["sensitive"]) + [-1.0] * len(examples["ordinary"]))

    def similarities(vectors: torch.Tensor) -> torch.Tensor:
        return torch.exp(_KERNEL_WIDTH * (vectors @ known.T - 1))

    weights = torch.linalg.solve(similarities(known) + _RIDGE * torch.eye(len(known)), targets)
    return lambda questions: (similarities(encode(questions).cpu()) @ weights).tolist()
