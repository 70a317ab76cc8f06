"""Callables for `Dataset.map(..., batched=True)`. Those that need the whole corpus are fitted when they are made."""

from kddaug_hf.transforms.compose import Compose
from kddaug_hf.transforms.detections import Detections
from kddaug_hf.transforms.initial_answers import InitialAnswers
from kddaug_hf.transforms.label import Label
from kddaug_hf.transforms.nouns import Nouns
from kddaug_hf.transforms.paraphrases import Paraphrases
from kddaug_hf.transforms.rules import Rules
from kddaug_hf.transforms.selection import select_questions
from kddaug_hf.transforms.sentences import SentenceEncoder

__all__ = [
    "Compose",
    "Detections",
    "InitialAnswers",
    "Label",
    "Nouns",
    "Paraphrases",
    "Rules",
    "SentenceEncoder",
    "select_questions",
]
