"""Callables for `Dataset.map(..., batched=True)`. Those that need the whole corpus are fitted when they are made."""

from kddaug_hf.models.sentences import SentenceEncoder
from kddaug_hf.transforms.absent import Absent, absent_questions
from kddaug_hf.transforms.agreement import Agreement
from kddaug_hf.transforms.balance import Balance, method_shares
from kddaug_hf.transforms.calibrate import Calibrate
from kddaug_hf.transforms.compose import Compose
from kddaug_hf.transforms.detect import Detect, detector_nouns
from kddaug_hf.transforms.detections import Detections
from kddaug_hf.transforms.embed import Embed
from kddaug_hf.transforms.initial_answers import InitialAnswers
from kddaug_hf.transforms.label import Label
from kddaug_hf.transforms.most_relevant import MostRelevant
from kddaug_hf.transforms.noun_check import NounCheck
from kddaug_hf.transforms.nouns import Nouns
from kddaug_hf.transforms.paraphrases import Paraphrases
from kddaug_hf.transforms.premises import Premises
from kddaug_hf.transforms.rank import RankInitialAnswers
from kddaug_hf.transforms.relevance import Relevance
from kddaug_hf.transforms.rules import Rules
from kddaug_hf.transforms.sample import Sample
from kddaug_hf.transforms.screen import Screen
from kddaug_hf.transforms.selection import select_every_question, select_questions
from kddaug_hf.transforms.shortlist import Shortlist
from kddaug_hf.transforms.similar import SimilarQuestions
from kddaug_hf.transforms.skip_methods import SkipMethods
from kddaug_hf.transforms.templates import Templates
from kddaug_hf.transforms.variants import questions_with_variants
from kddaug_hf.transforms.wider_rules import WiderRules

__all__ = [
    "Absent",
    "Agreement",
    "Balance",
    "Calibrate",
    "Compose",
    "Detect",
    "Detections",
    "Embed",
    "InitialAnswers",
    "Label",
    "MostRelevant",
    "NounCheck",
    "Nouns",
    "Paraphrases",
    "Premises",
    "RankInitialAnswers",
    "Relevance",
    "Rules",
    "Sample",
    "Screen",
    "SentenceEncoder",
    "Shortlist",
    "SimilarQuestions",
    "SkipMethods",
    "Templates",
    "WiderRules",
    "absent_questions",
    "detector_nouns",
    "method_shares",
    "questions_with_variants",
    "select_every_question",
    "select_questions",
]
