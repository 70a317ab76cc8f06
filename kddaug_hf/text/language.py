"""Telling English questions from others."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

lazy from py3langid.langid import MODEL_FILE, LanguageIdentifier

# Nearly every English question has one of these words, so the detector is seldom loaded.
_PLAINLY_ENGLISH = re.compile(r"\b(?:what|which|where|who|why|how|the|this|these|there|does|or|any)\b", re.IGNORECASE)
# How many times likelier than English a language must be; less, where other questions are surely in it.
_SURE, _LIKELY = 100, 10


@cache
def _detector() -> Any:
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def in_another_language(questions: Sequence[str]) -> list[bool]:
    """Whether each question is clearly not English. One that is too short to tell, such as "Modality?", is English."""
    doubtful = [text for text in set(questions) if not (_PLAINLY_ENGLISH.search(text) or _is_terse(text))]
    if not doubtful:
        return [False] * len(questions)
    detector = _detector()
    guesses = {}
    for question in doubtful:
        chances = dict(detector.rank(question.lower()))
        language = max(chances, key=chances.__getitem__)
        english = max(chances["en"], chances["la"], 1e-30)  # Doctors and botanists ask in Latin terms.
        guesses[question] = (language, chances[language] / english)
    sure = Counter(language for language, odds in guesses.values() if odds > _SURE)
    common = {language for language, count in sure.items() if count > len(guesses) / 20}
    others = {text for text, (language, odds) in guesses.items() if odds > (_LIKELY if language in common else _SURE)}
    return [question in others for question in questions]


def are_english(questions: Sequence[str]) -> bool:
    return 2 * sum(in_another_language(questions)) <= len(questions)


def _is_terse(question: str) -> bool:
    """Whether it has under three words, all in Latin letters."""
    return len(question.split()) < 3 and all(letter < "\u0250" for letter in question if letter.isalpha())
