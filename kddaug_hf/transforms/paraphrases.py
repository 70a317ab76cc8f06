"""Asking an image its own question in another row's words."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
from torch import Tensor

from kddaug_hf.corpus.schema import with_columns
from kddaug_hf.digests import digest
from kddaug_hf.models.sentences import nearest_others
from kddaug_hf.text.answers import normalize
from kddaug_hf.text.lexicon import COLOR_WORDS
from kddaug_hf.text.questions import words
from kddaug_hf.text.sensitive import sensitive_among
from kddaug_hf.transforms.base import Rows, Transform
from kddaug_hf.transforms.pair_ids import pair_ids
from kddaug_hf.transforms.rules import human_rows
from kddaug_hf.transforms.selection import SENSITIVE, borrowed, distinct_questions

_SIDES = frozenset(
    "left right top bottom upper lower front back above below under behind inside outside up down first last".split()
)
_NEGATIONS = frozenset({"not", "t", "no", "never", "without", "cannot"})  # "isn't" is the words "isn" and "t".


def decisive_words(question: str) -> list[str]:
    """The colours, numbers, sides and negations in `question`: encoders barely notice them, but answers do."""
    found = []
    for word in words(question):
        if word in _NEGATIONS:
            found.append("not")
        elif word in COLOR_WORDS or word in _SIDES or normalize(word).isdigit():
            found.append(normalize(word).replace("grey", "gray"))
    return found


class Paraphrases(Transform):
    """Maps training rows to pairs of the same image and a near question, with the row's label as initial answer.

    `rows` are all the training rows, with nouns. `encode` gives texts their unit vectors.
    """

    def __init__(
        self,
        rows: Rows,
        encode: Callable[[Sequence[str]], Tensor],
        count: int = 3,
        threshold: float = 0.95,
        allow_sensitive: bool = False,
    ) -> None:
        all_records = human_rows(rows)
        records = [row for row in all_records if row["can_move"]]
        questions = list(distinct_questions(records).values())
        nearest = nearest_others(encode([question["question"] for question in questions]), count, threshold)
        position = {question["key"]: i for i, question in enumerate(questions)}
        self._questions = with_columns(borrowed(questions), method=["paraphrase"] * len(questions)).combine_chunks()

        near = {questions[other]["question"] for others in nearest for other in others}
        sensitive = set() if allow_sensitive else sensitive_among(sorted(near))
        asked = defaultdict(set)
        for row in all_records:
            if row["key"] in position:
                asked[row["image_id"]].add(position[row["key"]])
        # Each row's candidates, with the reason to drop one. Deciding here makes a batch independent of the others.
        self._candidates: dict[str, list[tuple[int, str | None]]] = defaultdict(list)
        for row in records:
            for other in nearest[position[row["key"]]]:
                text, reason = questions[other]["question"], None
                if decisive_words(text) != decisive_words(row["question"]):
                    reason = "changes a colour, number, side or negation"
                elif (questions[other]["method"] == "yes/no") != (row["method"] == "yes/no"):
                    reason = "only one of the two is a yes/no question"
                elif text in sensitive:
                    reason = SENSITIVE
                elif other in asked[row["image_id"]]:
                    reason = "already asked of the image"
                else:
                    asked[row["image_id"]].add(other)
                self._candidates[row["question_id"]].append((other, reason))
        super().__init__(digest(questions, self._candidates))

    def apply(self, rows: pa.Table) -> pa.Table:
        chosen = []
        for index, question_id in enumerate(rows["question_id"].to_pylist()):
            for other, reason in self._candidates.get(question_id, ()):
                if reason:
                    self.tally.dropped[reason] += 1
                else:
                    chosen.append((index, other))
        origins, others = np.array(chosen, np.int64).reshape(-1, 2).T
        inherited = {name: rows[name].take(origins) for name in ("image_id", "answer", "labels", "scores")}
        pairs = with_columns(self._questions.take(others), **inherited)
        return with_columns(pairs, question_id=pair_ids(pairs))
