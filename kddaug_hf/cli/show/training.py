"""Training runs, scores and answers."""

from typing import Any

from kddaug_hf.cli.show.sharing import show_written
from kddaug_hf.cli.show.tables import print_table, print_text
from kddaug_hf.report.comparison import tables
from kddaug_hf.text.answers import ANSWER_TYPES


def show_train(result: dict[str, Any]) -> None:
    rows = [
        (p["name"], p["rows"], p["steps"], float(p["seconds"]), p["labels_without_class"]) for p in result["phases"]
    ]
    print_table(
        f"The model in {result['model']}", ("phase", "rows seen", "steps", "seconds", "labels without a class"), rows
    )


def show_scores(result: dict[str, Any]) -> None:
    if result["overall"] is not None:
        title, columns = (
            f"Accuracy on {result['rows']:,} {result['split']} rows, in percent",
            ("overall", *ANSWER_TYPES),
        )
        print_table(title, columns, [[result[column] for column in columns]])
    for group, title in (("by_question_type", "question type"), ("by_length", "program length")):
        if group in result:
            print_table(f"By {title}", (title, "accuracy"), result[group].items())
    if result.get("predictions"):
        print_text(f"Wrote the answers to {result['rows']:,} {result['split']} questions to {result['predictions']}")


def show_answer(result: dict[str, Any]) -> None:
    others = ", ".join(f"{label} {score:.2f}" for label, score in zip(result["labels"], result["scores"], strict=True))
    print_text(f"{result['answer']}\n({others})")


def show_comparison(result: dict[str, Any]) -> None:
    for table in tables(result):
        print_table(*table)
    show_written(result)
