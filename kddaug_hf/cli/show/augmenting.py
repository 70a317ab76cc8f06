"""What `augment` made, or would make."""

import math
from typing import Any

from kddaug_hf.cli.show.importing import show_losses
from kddaug_hf.cli.show.tables import print_table, print_text
from kddaug_hf.cli.show.training import show_comparison
from kddaug_hf.corpus.manifest import audit_rows


def _show_estimate(result: dict[str, Any]) -> None:
    rows = [(step["name"], step["items"], step["seconds"] / 60) for step in result["steps"]]
    print_table("The expensive steps, if none is reused", ("step", "items", "minutes"), rows)
    print_text(
        f"{result['original_rows']:,} training rows about {result['images']:,} images would give {result['rows_are']} "
        f"{result['rows']:,} new rows, in roughly {math.ceil(result['seconds'] / 60):,} min. No rows were written."
    )
    if result["requests"]:
        print_text(f"It would send about {result['requests']:,} requests to the server, less those that are cached.")
    for sentence in result["decisions"]:
        print_text(sentence)
    if result["rows_are"] == "at most":
        print_text("That is a ceiling: with under a few hundred images, far fewer pairs make sense.")


def show_augment(result: dict[str, Any]) -> None:
    show_losses(result)
    if result.get("dry_run"):
        _show_estimate(result)
        return
    steps = [
        (
            s["name"],
            s["rows_in"],
            s["rows_out"],
            s["seconds"],
            "\n".join(f"{n:,} {why}" for why, n in s["dropped"].items()),
        )
        for s in result["steps"]
    ]
    print_table("Rows at each step", ("step", "in", "kept", "seconds", "dropped"), steps)
    audit = result["audit"]
    if audit and audit["rows"]:
        headers = ("rows of", "rows", "labels", "rule alone", "prior")
        print_table("Audit: accuracy on human-answered training rows, in percent", headers, audit_rows(audit))
        print_text(
            f"With 95% confidence, the labels' accuracy is between {audit['low']:.1f}% and {audit['high']:.1f}%."
        )
        if audit["teacher_may_have_seen"]:
            print_text("A teacher may have been trained on these rows, so the audit may be too high.")
        if audit["accuracy"] <= audit["prior"]:
            print_text("Overall, the labels are no more accurate in domain than a guess from the question type.")
    elif audit:
        print_text("There are too few training images to audit the labels.")
    for sentence in result["decisions"]:
        print_text(sentence)
    methods = ", ".join(f"{count:,} {method}" for method, count in result["counts"].items())
    kind = "model-labelled" if audit else "template"
    print_text(f"Wrote {result['rows']:,} {kind} rows ({methods}) to `{result['config']}` in {result['corpus']}.")
    print_text(f"The report is {result['report']}")


def show_demo(result: dict[str, Any]) -> None:
    show_augment(result["augment"])
    show_comparison(result)
    print_text(result["notice"])
