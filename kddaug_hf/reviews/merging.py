"""Merging a reviewer's decisions into the stored ones, and listing where reviewers disagree."""

from collections.abc import Sequence
from typing import Any

from kddaug_hf.reviews.decisions import Action, Decision
from kddaug_hf.reviews.verdicts import Reason, Verdicts


def merged(stored: Sequence[Decision], new: Sequence[Decision]) -> list[Decision]:
    """A reviewer's new decision about a pair replaces their earlier one. Other reviewers' stay."""
    decisions = {decision.key: decision for decision in stored}
    for decision in new:
        if decision.decision is Action.UNDO:
            decisions.pop(decision.key, None)
        else:
            decisions[decision.key] = decision
    return list(decisions.values())


def conflicts(verdicts: Verdicts) -> list[dict[str, Any]]:
    """Each row on which reviewers disagree and nobody has settled it, with what became of the row."""
    found = []
    for pair, decisions in verdicts.by_pair.items():
        if dropping := verdicts.droppers(decisions[0]):
            names = {decision.reviewer for decision in dropping}
            if keeping := [one for one in decisions if one.answer is not None and one.reviewer not in names]:
                found.append(_conflict([*dropping, *keeping], "dropped with its question"))
        elif verdicts.removed.get(pair) is Reason.CONFLICT:
            found.append(_conflict(decisions, "left out until it is settled"))
    return found


def overruled(stored: Sequence[Decision], new: Sequence[Decision]) -> list[dict[str, Any]]:
    """The decisions without a name that `new` reverses. They may be one reviewer's, or two reviewers'."""
    earlier = {decision.key: decision for decision in stored if decision.reviewer is None}
    return [
        _conflict([earlier[decision.key], decision], "the later one stands, as neither has a reviewer's name")
        for decision in new
        if decision.key in earlier
        and decision.decision is not Action.UNDO
        and decision.outcome != earlier[decision.key].outcome
    ]


def _conflict(decisions: Sequence[Decision], result: str) -> dict[str, Any]:
    row = decisions[-1]
    return {
        "question_id": row.question_id,
        "image_id": row.image_id,
        "question": row.question,
        "decisions": [decision.describe() for decision in decisions],
        "result": result,
    }
