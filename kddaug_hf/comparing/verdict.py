"""What a config gains over the students without it, and what can be concluded from that."""

from typing import Any

import numpy as np

_RESAMPLES = 2000
_FEWEST_PICTURES = 10  # With fewer, a bootstrap's interval is far too narrow.


def paired_gain(differences: np.ndarray, images: np.ndarray, seed: int = 0) -> dict[str, float]:
    """The mean of the rows' `differences` in points, with a 95% interval. `images` numbers each row's picture.

    Questions about one picture are not independent, so whole pictures are resampled.
    """
    sums, counts = np.bincount(images, differences), np.bincount(images)
    random, means = np.random.default_rng(seed), []
    for _ in range(_RESAMPLES):
        drawn = random.integers(len(counts), size=len(counts))
        means.append(sums[drawn].sum() / counts[drawn].sum())
    low, high = np.quantile(means, [0.025, 0.975])
    values = {"mean": differences.mean(), "low": low, "high": high}
    return {name: round(100 * float(value), 2) for name, value in values.items()}


def outcome(gain: dict[str, float], pictures: int) -> str:
    """`help`, `harm` or `unclear`."""
    if pictures < _FEWEST_PICTURES or gain["low"] <= 0 <= gain["high"]:
        return "unclear"
    return "help" if gain["low"] > 0 else "harm"


def verdict(judged: dict[str, dict[str, Any]]) -> str:
    """One sentence on the students that have a gain, which are `judged` by their labels."""
    if len(judged) == 1:
        (student,) = judged.values()
        opening = {
            "help": "The new rows help",
            "harm": "The new rows do harm",
            "unclear": "This data cannot tell whether the new rows help",
        }[student["outcome"]]
        gain, basis = student["gain"], student["gain_over"]
        return (
            f"{opening}: {gain['mean']:+.1f} points against `{basis['name']}` on the {basis['split']} split "
            f"(95% interval {gain['low']:+.1f} to {gain['high']:+.1f}, from {basis['pictures']:,} pictures)."
        )
    wordings = {
        "help": "the new rows help for {}",
        "harm": "the new rows do harm for {}",
        "unclear": "this data cannot tell whether the new rows help for {}",
    }
    clauses = []
    for kind, wording in wordings.items():
        if labels := [f"`{label}`" for label, student in judged.items() if student["outcome"] == kind]:
            clauses.append(wording.format(" and ".join(labels)))
    sentence = "; ".join(clauses)
    return f"{sentence[0].upper()}{sentence[1:]}."
