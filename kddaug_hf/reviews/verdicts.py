"""What all the reviewers' decisions come to, and what that does to rows."""

from collections import defaultdict
from collections.abc import Sequence
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.arrays import factorize, image_mask
from kddaug_hf.corpus.schema import ORIGINAL, ROW_SCHEMA
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.progress import log
from kddaug_hf.reviews.decisions import Action, Decision, read_decisions
from kddaug_hf.reviews.fingerprints import fingerprints, is_same_picture
from kddaug_hf.reviews.source_questions import source_questions
from kddaug_hf.text.answers import answer_type, normalize
from kddaug_hf.text.questions import question_key


class Reason(StrEnum):
    """Why a review removes a row."""

    DROPPED = "a reviewer dropped it"
    QUESTION = "a reviewer dropped its question"
    CONFLICT = "reviewers disagree"


class Verdicts:
    """The `decisions` about `corpus`, by default its stored ones, as one verdict for each pair and question.

    A pair is in `answers` if its reviewers agree on its answer, and in `removed` otherwise.
    """

    def __init__(self, corpus: Corpus, decisions: Sequence[Decision] | None = None) -> None:
        self.corpus = corpus
        self.decisions = _still_valid(corpus, read_decisions(corpus) if decisions is None else decisions)
        self.by_pair: dict[str, list[Decision]] = defaultdict(list)
        self.dropped_questions: dict[str, list[Decision]] = defaultdict(list)
        self.dropped_sources: dict[str, list[Decision]] = defaultdict(list)
        for decision in self.decisions:
            if decision.decision is not Action.SAMPLED:
                self.by_pair[decision.question_id].append(decision)
            if decision.is_about_question:
                self.dropped_questions[question_key(decision.question)].append(decision)
            if decision.decision is Action.DROP_SOURCE and decision.source_question:
                self.dropped_questions[question_key(decision.source_question)].append(decision)
                self.dropped_sources[question_key(decision.source_question)].append(decision)

        self.answers: dict[str, Decision] = {}
        self.removed: dict[str, Reason] = {}
        for pair, all_decisions in self.by_pair.items():
            deciding = [decision for decision in all_decisions if decision.settles] or all_decisions
            if len({decision.outcome for decision in deciding}) > 1:
                self.removed[pair] = Reason.CONFLICT
            elif deciding[0].answer is None:
                self.removed[pair] = Reason.DROPPED
            else:
                self.answers[pair] = deciding[0]
        self._decided = pa.array(list(self.by_pair), pa.string())

    def droppers(self, decision: Decision) -> list[Decision]:
        """The decisions that drop the question, or the source question, of the row that `decision` is about."""
        found = self.dropped_questions.get(question_key(decision.question), [])
        if decision.source_question:
            found = found + self.dropped_sources.get(question_key(decision.source_question), [])
        return list({one.key: one for one in found}.values())

    @cached_property
    def _dropped_source_ids(self) -> pa.Array:
        sources = source_questions(self.corpus).items()
        return pa.array(
            [id_ for id_, row in sources if question_key(row.question) in self.dropped_sources], pa.string()
        )

    def has_dropped_question(self, rows: pa.Table) -> np.ndarray:
        dropped = np.zeros(len(rows), bool)
        if self.dropped_questions and len(rows):
            codes, questions = factorize(rows["question"])
            dropped |= np.array([question_key(question) in self.dropped_questions for question in questions])[codes]
        if self.dropped_sources and "source_question_id" in rows.column_names:
            dropped |= np.array(pc.is_in(rows["source_question_id"], self._dropped_source_ids), bool)
        return dropped

    def has_decision(self, rows: pa.Table) -> np.ndarray:
        """Whether a reviewer decided about each row itself."""
        return np.array(pc.is_in(rows["question_id"], self._decided), bool)

    def changes(self, rows: pa.Table) -> dict[int, Reason | str]:
        """For each row that the review changes, by its index and in order: why it is removed, or its new answer."""
        has_dropped_question = self.has_dropped_question(rows)
        indices = np.flatnonzero(has_dropped_question | self.has_decision(rows))
        decided = rows.select(["question_id", "answer"]).take(indices)
        changes: dict[int, Reason | str] = {}
        for index, row in zip(indices.tolist(), decided.to_pylist(), strict=True):
            if has_dropped_question[index]:
                changes[index] = Reason.QUESTION
            elif row["question_id"] in self.removed:
                changes[index] = self.removed[row["question_id"]]
            elif self.answers[row["question_id"]].outcome != normalize(row["answer"] or ""):
                changes[index] = str(self.answers[row["question_id"]].answer)
        return changes

    def confirmed(self) -> list[Decision]:
        """The verdicts whose rows may be trained on: about a training picture, and not answered in the source."""
        standing = [one for one in self.answers.values() if one.row and not self.droppers(one)]
        if not standing:
            return []
        answered = set()
        if self.corpus.has_training_rows:
            rows = self.corpus.table(ORIGINAL, "train", ["image_id", "question"])
            rows = rows.filter(image_mask(rows, {decision.image_id for decision in standing}))
            answered = {(row["image_id"], question_key(row["question"])) for row in rows.to_pylist()}
        return [
            decision
            for decision in standing
            if decision.image_id in self._usable_images
            and (decision.image_id, question_key(decision.question)) not in answered
        ]

    @cached_property
    def _usable_images(self) -> set[str]:
        """A re-import, a subset or a new split may have held out a picture since it was reviewed."""
        images = set(self.corpus.unlabelled_images())
        if self.corpus.has_training_rows:
            images.update(self.corpus.table(ORIGINAL, "train", ["image_id"])[0].unique().to_pylist())
        if "scenes" in self.corpus.configs:
            scenes = self.corpus.table("scenes", columns=["image_id", "split"])
            images.update(scenes.filter(pc.field("split") == "train")["image_id"].to_pylist())
        return images


def _still_valid(corpus: Corpus, decisions: Sequence[Decision]) -> list[Decision]:
    """Without the decisions about a picture that another has replaced. A dropped question stays dropped."""
    present = fingerprints(corpus, {decision.image_id for decision in decisions if decision.picture})
    valid = [
        decision
        for decision in decisions
        if decision.is_about_question or is_same_picture(decision.picture, present.get(decision.image_id))
    ]
    if len(valid) < len(decisions):
        log.warning(
            "Not applied: %d of the stored decisions, whose pictures have changed.", len(decisions) - len(valid)
        )
    return valid


def with_changes(rows: pa.Table, changes: dict[int, Reason | str]) -> pa.Table:
    """`rows` after their `Verdicts.changes`, in the same order."""
    if not changes:
        return rows
    fixed = [index for index, change in changes.items() if not isinstance(change, Reason)]
    removed = [index for index, change in changes.items() if isinstance(change, Reason)]
    earlier = rows.take(np.array(fixed, np.int64)).to_pylist()
    records = [answered_row(row, changes[index]) for index, row in zip(fixed, earlier, strict=True)]
    sources = np.arange(len(rows))
    sources[fixed] = len(rows) + np.arange(len(fixed))  # The fixed rows follow the others.
    return pa.concat_tables([rows, pa.Table.from_pylist(records, rows.schema)]).take(np.delete(sources, removed))


def answered_row(row: dict[str, Any], answer: str) -> dict[str, Any]:
    """`row` with a reviewer's answer as its whole label."""
    label = {"answer": answer, "answer_type": answer_type(answer), "labels": [answer], "scores": [1.0]}
    return row | label | {"confidence": 1.0, "human_answers": None, "label_source": "reviewer"}


def confirmed_row(decision: Decision) -> dict[str, Any]:
    """The row of a verdict that kept or fixed it."""
    row = dict(decision.row or {})
    if normalize(row["answer"] or "") == decision.outcome:
        return row
    return answered_row(row, str(decision.answer))


def reviewer_rows(corpus: Corpus) -> pa.Table:
    """The rows whose answer a reviewer fixed. They count as answered rows when a teacher is adapted."""
    fixes = [decision for decision in Verdicts(corpus).confirmed() if decision.decision is Action.FIX]
    records = [answered_row(decision.row or {}, str(decision.answer)) for decision in fixes]
    return pa.Table.from_pylist(records, ROW_SCHEMA).sort_by("question_id")
