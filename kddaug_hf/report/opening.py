"""The three sentences that open a config's report: what was added, how far to trust it, and what to do next."""

from typing import Any

from kddaug_hf.errors import counted
from kddaug_hf.reviews.precision import review_sentence


def opening_sentences(name: str, record: dict[str, Any], original_rows: int, pictures: int) -> list[str]:
    """A command stands between backticks. Reviewers' names are in the second sentence only, which has none."""
    return [_what_was_added(record, original_rows, pictures), _how_far_to_trust(record), _what_next(name, record)]


def _what_was_added(record: dict[str, Any], original_rows: int, pictures: int) -> str:
    kind = "model-labelled" if record["audit"] else "template"
    added = f"{counted(record['splits']['train']['rows'], f'{kind} row')} about {counted(pictures, 'picture')}"
    sentence = f"The {record['recipe']} recipe added {added}"
    if original_rows:
        sentence += f" to the source's {counted(original_rows, 'training row')}"
    review = record.get("review")
    if review and review["set_aside"]:
        sentence += f", after a review dropped {review['dropped']:,} and fixed {review['fixed']:,}"
    return sentence + "."


def _precision(record: dict[str, Any]) -> dict[str, Any] | None:
    return record.get("review", {}).get("precision")


def _how_far_to_trust(record: dict[str, Any]) -> str:
    if _precision(record):
        return str(review_sentence(record["review"]))
    audit = record["audit"]
    if not audit:
        return "Their answers follow from the scenes, so they are as right as the scenes are."
    if not audit["rows"]:
        return "How often they are right is not known: there were too few training pictures to audit the labels."
    sentence = (
        f"On {counted(audit['rows'], 'question')} that the source answers, the same labelling scored "
        f"{audit['accuracy']:.0f}%, against {audit['prior']:.0f}% for a guess from the question type"
    )
    if audit["teacher_may_have_seen"]:
        return f"{sentence}, but a teacher may have been trained on those, so the new rows may be worse."
    return f"{sentence}; no random sample of the new rows themselves has been reviewed."


def _what_next(name: str, record: dict[str, Any]) -> str:
    compare = "`kddaug compare CORPUS` to see whether a model gains from them"
    precision = _precision(record)
    if record["audit"] and (precision is None or precision["of_earlier_run"]):
        return f"Next, run `kddaug review CORPUS --augmented {name}` to check a sample, then {compare}."
    return f"Next, run {compare}, or `kddaug train CORPUS --augmented {name} --out MODEL` to train one."
