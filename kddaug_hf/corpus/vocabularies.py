"""The words and the answers that rows have often enough to be learnt."""

from collections import Counter
from collections.abc import Iterable
from itertools import chain

import numpy as np

from kddaug_hf.arrays import count_values
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.text.answers import commonest_spellings, normalize
from kddaug_hf.text.questions import words

_PAPER_ROWS = 400_000
_PAPER_ANSWER_COUNT = 9
_COVERAGE = 0.75


def scaled_count(paper_count: int, rows: int) -> int:
    """A floor on how often something must occur among `rows`, given the floor at the paper's size."""
    return max(1, int(paper_count * min(1, rows / _PAPER_ROWS) ** 0.25))


def question_words(questions: Iterable[str]) -> list[str]:
    return sorted({word for question in questions for word in words(question)})


def frequent_answers(counts: dict[str, int], floor: int | None = None) -> list[str]:
    """The answers seen `floor` times or more, sorted. By default the floor leaves most rows with a class."""
    by_form: Counter[str] = Counter()
    for answer, count in counts.items():
        by_form[normalize(answer)] += count
    del by_form[""]
    if floor is None:
        seen = np.array(list(by_form.values()))
        floors = range(scaled_count(_PAPER_ANSWER_COUNT, by_form.total()), 0, -1)
        floor = next(least for least in floors if seen[seen >= least].sum() >= _COVERAGE * seen.sum())
    spelling = commonest_spellings(counts)
    return [spelling[form] for form in sorted(by_form) if by_form[form] >= floor]


def questions_and_answers(corpus: Corpus, configs: Iterable[str]) -> tuple[set[str], Counter[str]]:
    """The distinct questions of these configs' training rows, and how often each answer is the best."""
    questions = set()
    answers = Counter[str]()
    for table in chain.from_iterable(corpus.batches(config, columns=["question", "answer"]) for config in configs):
        questions.update(table["question"].unique().to_pylist())
        answers.update(count_values(table["answer"]))
    return questions, answers
