"""Each command's result, for people."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from kddaug_hf.corpus.manifest import audit_rows
from kddaug_hf.errors import counted, some
from kddaug_hf.report.comparison import tables
from kddaug_hf.text.answers import ANSWER_TYPES


def _print(item: object) -> None:
    # Fitting a table to a narrow terminal would cut names and figures short.
    Console(markup=False, emoji=False, highlight=False, width=10_000).print(item)


def _cell(value: object) -> str:
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:,.2f}"
    return "-" if value is None else str(value)


def _table(title: str, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    rows, table = list(rows), Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for i, header in enumerate(headers):
        is_text = any(isinstance(row[i], str) for row in rows)
        table.add_column(header, justify="left" if is_text else "right")
    for row in rows:
        table.add_row(*map(_cell, row))
    _print(title)
    _print(table)


def show_import(result: dict[str, Any]) -> None:
    rows = [(name, split, rows) for name, splits in result["configs"].items() for split, rows in splits.items()]
    _table(f"The corpus in {result['corpus']}", ("config", "split", "rows"), rows)
    _show_losses(result)
    if result["configs"].keys().isdisjoint(("objects", "images", "scenes")):
        _print("The corpus has neither objects nor pictures, so it cannot be augmented.")


def _show_losses(result: dict[str, Any]) -> None:
    if result["unreadable"]:
        _print(f"{counted(len(result['unreadable']), 'picture')} cannot be read: {some(result['unreadable'], 10)}.")
    for reason, count in result["left_out"].items():
        _print(f"Left out {count:,} of the source's rows, with {reason}.")


def _show_estimate(result: dict[str, Any]) -> None:
    rows = [(step["name"], step["items"], step["seconds"] / 60) for step in result["steps"]]
    _table("The expensive steps, if none is reused", ("step", "items", "minutes"), rows)
    _print(
        f"{result['original_rows']:,} training rows about {result['images']:,} images would give {result['rows_are']} "
        f"{result['rows']:,} new rows, in roughly {math.ceil(result['seconds'] / 60):,} min. No rows were written."
    )
    if result["rows_are"] == "at most":
        _print("That is a ceiling: with under a few hundred images, far fewer pairs make sense.")


def show_answer(result: dict[str, Any]) -> None:
    others = ", ".join(f"{label} {score:.2f}" for label, score in zip(result["labels"], result["scores"], strict=True))
    _print(f"{result['answer']}\n({others})")


def show_augment(result: dict[str, Any]) -> None:
    _show_losses(result)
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
    _table("Rows at each step", ("step", "in", "kept", "seconds", "dropped"), steps)
    audit = result["audit"]
    if audit and audit["rows"]:
        headers = ("rows of", "rows", "labels", "rule alone", "prior")
        _table("Audit: accuracy on human-answered training rows, in percent", headers, audit_rows(audit))
        if audit["teacher_may_have_seen"]:
            _print("A teacher may have been trained on these rows, so the audit may be too high.")
        if audit["accuracy"] <= audit["prior"]:
            _print("Overall, the labels are no more accurate in domain than a guess from the question type.")
    elif audit:
        _print("There are too few training images to audit the labels.")
    for sentence in result["decisions"]:
        _print(sentence)
    methods = ", ".join(f"{count:,} {method}" for method, count in result["counts"].items())
    kind = "model-labelled" if audit else "template"
    _print(f"Wrote {result['rows']:,} {kind} rows ({methods}) to `{result['config']}` in {result['corpus']}.")
    _print(f"The report is {result['report']}")


def show_train(result: dict[str, Any]) -> None:
    rows = [
        (p["name"], p["rows"], p["steps"], float(p["seconds"]), p["labels_without_class"]) for p in result["phases"]
    ]
    _table(
        f"The model in {result['model']}", ("phase", "rows seen", "steps", "seconds", "labels without a class"), rows
    )


def show_scores(result: dict[str, Any]) -> None:
    if result["overall"] is not None:
        title, columns = (
            f"Accuracy on {result['rows']:,} {result['split']} rows, in percent",
            ("overall", *ANSWER_TYPES),
        )
        _table(title, columns, [[result[column] for column in columns]])
    for group, title in (("by_question_type", "question type"), ("by_length", "program length")):
        if group in result:
            _table(f"By {title}", (title, "accuracy"), result[group].items())
    if result.get("predictions"):
        _print(f"Wrote the answers to {result['rows']:,} {result['split']} questions to {result['predictions']}")


def show_comparison(result: dict[str, Any]) -> None:
    for table in tables(result):
        _table(*table)
    show_written(result)


def show_written(result: dict[str, Any]) -> None:
    for path in result["written"]:
        _print(f"Wrote {path}")


def show_push(result: dict[str, Any]) -> None:
    kind = f"{'private' if result['private'] else 'public'} {result['type']}"
    _print(f"Pushed {result['repo']}@{result['version']} ({kind}, commit {result['commit']}).")


def show_demo(result: dict[str, Any]) -> None:
    show_augment(result["augment"])
    show_comparison(result)
    _print(result["notice"])
