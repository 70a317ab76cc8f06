"""Each command's result, for people."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from kddaug_hf.corpus.manifest import audit_rows
from kddaug_hf.text.answers import ANSWER_TYPES


def _print(item: object) -> None:
    Console(markup=False, emoji=False, highlight=False).print(item, soft_wrap=isinstance(item, str))


def _cell(value: object) -> str:
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:,.2f}"
    return "-" if value is None else str(value)


def _table(title: str, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    rows, table = list(rows), Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for i, header in enumerate(headers):
        is_text = any(isinstance(row[i], str) for row in rows)
        table.add_column(header, justify="left" if is_text else "right", no_wrap=not is_text)
    for row in rows:
        table.add_row(*map(_cell, row))
    _print(title)
    _print(table)


def show_import(result: dict[str, Any]) -> None:
    rows = [(name, split, rows) for name, splits in result["configs"].items() for split, rows in splits.items()]
    _table(f"The corpus in {result['corpus']}", ("config", "split", "rows"), rows)
    if "features" in result["configs"] and "objects" not in result["configs"]:
        _print("These features name no objects: the corpus can be trained on, but not augmented.")


def show_augment(result: dict[str, Any]) -> None:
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
    if audit["rows"]:
        headers = ("rows of", "rows", "labels", "rule alone", "prior")
        _table("Audit: accuracy on human-answered training rows, in percent", headers, audit_rows(audit))
        if audit["teacher_may_have_seen"]:
            _print("A teacher may have been trained on these rows, so the audit may be too high.")
        if audit["accuracy"] <= audit["prior"]:
            _print("Overall, the labels are no more accurate in domain than a guess from the question type.")
    else:
        _print("There are too few training images to audit the labels.")
    methods = ", ".join(f"{count:,} {method}" for method, count in result["counts"].items())
    _print(f"Wrote {result['rows']:,} model-labelled rows ({methods}) to `{result['config']}` in {result['corpus']}.")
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
    if result.get("predictions"):
        _print(f"Wrote the answers to {result['rows']:,} {result['split']} questions to {result['predictions']}")


def show_written(result: dict[str, Any]) -> None:
    for path in result["written"]:
        _print(f"Wrote {path}")


def show_push(result: dict[str, Any]) -> None:
    kind = f"{'private' if result['private'] else 'public'} {result['type']}"
    _print(f"Pushed {result['repo']}@{result['version']} ({kind}, commit {result['commit']}).")


def show_demo(result: dict[str, Any]) -> None:
    show_augment(result["augment"])
    headers = ("trained on", "in domain", "out of distribution", "HM")
    _table("\nAccuracy on synthetic data, in percent", headers, [list(row.values()) for row in result["students"]])
    _print(result["notice"])
