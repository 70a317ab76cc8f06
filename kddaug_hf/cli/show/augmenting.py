"""What `augment` made, or would make."""

import math
from typing import Any

from kddaug_hf.cli.show.importing import show_losses
from kddaug_hf.cli.show.tables import print_command, print_table, print_text
from kddaug_hf.cli.show.training import show_comparison
from kddaug_hf.errors import counted
from kddaug_hf.report.summaries import audit_table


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
        print_text("The real run drops unsuitable pairs and unsure labels, so it may make far fewer.")


def _show_steps(steps: list[dict[str, Any]]) -> None:
    rows = []
    for step in steps:
        dropped = "\n".join(f"{count:,}: {reason}" for reason, count in step["dropped"].items())
        rows.append((step["name"], step["rows_in"], step["rows_out"], step["seconds"], dropped))
    print_table("Rows at each step", ("step", "in", "kept", "seconds", "dropped"), rows)


def _show_audit(audit: dict[str, Any]) -> None:
    if not audit["rows"]:
        print_text("There are too few training images to audit the labels.")
        return
    title = "Audit: training rows were labelled as the new ones are, and checked against their own answers"
    print_table(title, *audit_table(audit))
    print_text("A guess is the question type's likeliest answer, without a look at the picture.")
    print_text(f"With 95% confidence, the labels' accuracy is between {audit['low']:.1f}% and {audit['high']:.1f}%.")
    if audit["teacher_may_have_seen"]:
        print_text("A teacher may have been trained on these rows, so the audit may be too high.")
    if audit["accuracy"] <= audit["prior"]:
        print_text("Overall, the labels are no more accurate on these rows than that guess.")


def _show_new_rows(result: dict[str, Any]) -> None:
    _show_steps(result["steps"])
    if result["audit"]:
        _show_audit(result["audit"])
        print_text()
    for sentence in result["decisions"]:
        print_text(sentence)
    kind = "model-labelled row" if result["audit"] else "template row"
    rows = counted(result["rows"], kind)
    if len(result["counts"]) > 1:
        methods = ", ".join(f"{count:,} {method}" for method, count in result["counts"].items())
        rows += f" ({methods})"
    print_text(f"Wrote {rows} to the config `{result['config']}` in {result['corpus']}.")
    print_text()


def _show_next_steps(result: dict[str, Any]) -> None:
    print_text(f"To see the new rows, open {result['report']} in a browser.")
    if result["splits"] == ["train"]:
        print_text("All the original rows are for training, so `kddaug compare` has nothing to score on.")
        print_text("To learn whether the new rows help, augment the source again with --validation 0.2.")
    else:
        print_text("To learn whether they help:")
        print_command("compare", result["corpus"])
    print_text("To train a model on them:")
    print_command("train", result["corpus"], "--augmented", result["config"], "--out", "student")


def show_augment(result: dict[str, Any]) -> None:
    show_losses(result)
    if result.get("dry_run"):
        _show_estimate(result)
    else:
        _show_new_rows(result)
        _show_next_steps(result)


def show_demo(result: dict[str, Any]) -> None:
    _show_new_rows(result["augment"])
    show_comparison(result)
    print_text(result["notice"])
    print_text(f"To see the new rows, open {result['augment']['report']} in a browser.")
