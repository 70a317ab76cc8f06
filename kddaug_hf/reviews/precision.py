"""How often a recipe's rows were right in a reviewed random sample, and the words that say so."""

import math
from typing import Any

from kddaug_hf.errors import counted

_Z_95 = 1.959964


def wilson_interval(right: int, rows: int) -> tuple[float, float]:
    """The 95% score interval of the share `right / rows`. It holds for few rows, and near 0 and 1."""
    share = right / rows
    widening = _Z_95**2 / rows
    centre = (share + widening / 2) / (1 + widening)
    half = _Z_95 * math.sqrt(share * (1 - share) / rows + widening / (4 * rows)) / (1 + widening)
    return max(0.0, centre - half), min(1.0, centre + half)


def precision_record(right: int, rows: int, skipped: int, is_earlier: bool) -> dict[str, Any]:
    """A config's `review.precision` in the manifest. `percent`, `low` and `high` are in percent."""
    low, high = wilson_interval(right, rows)
    return {
        "rows": rows,
        "right": right,
        "skipped": skipped,
        "percent": round(100 * right / rows, 1),
        "low": round(100 * low, 1),
        "high": round(100 * high, 1),
        "of_earlier_run": is_earlier,
    }


def review_sentence(review: dict[str, Any] | None) -> str | None:
    """One plain sentence on a config's `review` record, or None if none of its rows was reviewed.

    It holds the names that reviewers gave, so a page or a card must escape it.
    """
    if not review or not review["rows"]:
        return None
    who = f"{counted(review['rows'], 'row')} {'was' if review['rows'] == 1 else 'were'} reviewed{_by_whom(review)}"
    precision = review["precision"]
    if precision is None:
        return f"{who}, but not as a random sample, so their precision is not known."
    sample = f"a random sample of {precision['rows']:,}"
    if precision["of_earlier_run"]:
        sample += " from an earlier run of this config"
    interval = f"95% interval: {precision['low']:.0f}% to {precision['high']:.0f}%"
    if precision["skipped"]:
        interval += f"; {precision['skipped']:,} more could not be judged"
    return f"{who}; in {sample}, the precision before any fix was {precision['percent']:.0f}% ({interval})."


def _by_whom(review: dict[str, Any]) -> str:
    """Only what was stated: a reviewer of no stated kind is not called a person."""
    names = []
    for reviewer in review["reviewers"]:
        name = reviewer["name"] or "an unnamed reviewer"
        if reviewer["kind"] == "model":
            name += " (a model, so that review is model-labelled)"
        elif reviewer["kind"] == "person":
            name += " (a person)"
        names.append(name)
    return f" by {' and '.join(names)}"
