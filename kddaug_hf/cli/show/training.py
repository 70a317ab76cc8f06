"""Training runs, scores and answers."""

from typing import Any

from kddaug_hf.cli.show.sharing import show_written
from kddaug_hf.cli.show.tables import print_table, print_text
from kddaug_hf.errors import counted
from kddaug_hf.report.comparison import closing_lines, legend, tables
from kddaug_hf.text.answers import ANSWER_TYPES


def show_train(result: dict[str, Any]) -> None:
    columns = {"name": "phase", "rows": "rows seen", "steps": "steps", "seconds": "seconds"}
    if "labels_without_class" in result["phases"][0]:
        columns["labels_without_class"] = "labels without a class"
    rows = [[phase[key] for key in columns] for phase in result["phases"]]
    print_table("Training", list(columns.values()), rows)
    if result["validation"]:
        show_scores(result["validation"])
    print_text(f"Saved the model in {result['model']}")


def show_scores(result: dict[str, Any]) -> None:
    left_out = result.get("left_out", 0)
    if result["overall"] is not None:
        columns = ("overall", *ANSWER_TYPES, "rare")
        title = f"Accuracy on {result['rows']:,} {result['split']} rows, in percent"
        print_table(title, columns, [[result[column] for column in columns]])
    if left_out:
        print_text(
            f"Left out: {counted(left_out, 'row')} that a student may have been trained on, or that a model answered. "
            "`evaluate --official` keeps them."
        )
    for group, title in (("by_question_type", "question type"), ("by_length", "program length")):
        if group in result:
            print_table(f"By {title}", (title, "accuracy"), result[group].items())
    if result.get("predictions"):
        answered = result["rows"] + left_out
        print_text(f"Wrote the answers to {answered:,} {result['split']} questions to {result['predictions']}")


def show_answer(result: dict[str, Any]) -> None:
    print_text(result["answer"])
    if result["confidence"] is not None:
        scored = zip(result["labels"], result["scores"], strict=True)
        print_text("(" + ", ".join(f"{label} {score:.2f}" for label, score in scored) + ")")


def show_comparison(result: dict[str, Any]) -> None:
    for table in tables(result):
        print_table(*table)
    for line in legend(result):
        print_text(line)
    print_text()
    show_written(result)
    for line in closing_lines(result):
        print_text(line)
