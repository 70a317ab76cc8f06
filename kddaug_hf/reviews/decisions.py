"""Reviewers' decisions, and the `reviews` config that stores them."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import pyarrow as pa

from kddaug_hf.corpus.schema import REVIEWS, schema_of
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.corpus.writer import CorpusUpdate
from kddaug_hf.errors import KddaugError
from kddaug_hf.text.answers import normalize


class Action(StrEnum):
    KEEP = "keep"
    FIX = "fix"
    DROP = "drop"
    DROP_QUESTION = "drop question"
    # Also the source's question that it was made from, with all its other rewordings.
    DROP_SOURCE = "drop source question"
    # Not a judgement: it records that the reviewer reached this row in a random sample.
    SAMPLED = "sampled"
    # Only in a reviewer's file: it removes the stored decision.
    UNDO = "undo"


@dataclass(frozen=True, kw_only=True)
class Decision:
    """What one reviewer decided about one pair. The fields are the columns of `reviews`."""

    question_id: str
    image_id: str
    question: str
    source_question: str | None = None
    decision: Action
    answer: str | None = None  # The right answer, for a pair that was kept or fixed.
    shown_answer: str  # The recipe's answer, which was judged.
    reviewer: str | None = None
    reviewer_kind: str | None = None
    config: str
    picture: str | None = None  # The picture's fingerprint at the time.
    sample: str | None = None  # For `SAMPLED`: the digest of the rows that the sample was drawn from.
    settles: bool = False  # Whether it was made in view of other reviewers' conflicting decisions.
    row: dict[str, Any] | None = None  # A kept or fixed row, to add back if a rerun does not make its pair.

    @property
    def key(self) -> tuple[str | None, str, str | None]:
        """A later decision replaces the stored one with the same key."""
        return self.reviewer, self.question_id, self.sample

    @property
    def outcome(self) -> str | None:
        """Equal for decisions that agree: the answer's normal form, or None if the row is to go."""
        return None if self.answer is None else normalize(self.answer)

    @property
    def is_about_question(self) -> bool:
        return self.decision in (Action.DROP_QUESTION, Action.DROP_SOURCE)

    def describe(self) -> dict[str, Any]:
        return {"reviewer": self.reviewer, "decision": str(self.decision), "answer": self.answer}


def read_decisions(corpus: Corpus) -> list[Decision]:
    """The stored decisions, oldest first."""
    if REVIEWS not in corpus.configs:
        return []
    decisions = []
    for record in corpus.table(REVIEWS).to_pylist():
        try:
            record["decision"] = Action(record["decision"])
        except ValueError as error:
            raise KddaugError(f"`{REVIEWS}` in {corpus.name} is damaged: {error}.") from error
        decisions.append(Decision(**record))
    return decisions


def write_decisions(update: CorpusUpdate, decisions: Collection[Decision]) -> None:
    if decisions:
        update.replace(REVIEWS)
        update.split(REVIEWS).append(pa.Table.from_pylist([vars(one) for one in decisions], schema_of(REVIEWS)))
    elif REVIEWS in update.manifest["configs"]:
        update.remove(REVIEWS)
