"""The result of `review`, for people."""

from typing import Any

from kddaug_hf.cli.show.tables import print_command, print_table, print_text
from kddaug_hf.errors import counted
from kddaug_hf.reviews.precision import review_sentence

_PARTS = {
    "sample": "as a random sample",
    "conflicts": "on which reviewers disagree",
    "questions": "for the questions behind the most rows",
    "doubtful": "on which the teachers disagree or are unsure",
}
_CONFLICTS_SHOWN = 20


def show_review(result: dict[str, Any]) -> None:
    if "written" in result:
        _show_page(result)
        return
    if result["decisions"]:
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in result["decisions"].items())
        print_text(f"Stored {counted(sum(result['decisions'].values()), 'decision')}: {kinds}.")
    if result["taken_back"]:
        print_text(f"Took back {counted(result['taken_back'], 'decision')}.")
    if not result["decisions"] and not result["taken_back"]:
        print_text("These decisions were stored already.")
    for name, config in result["configs"].items():
        changes = ""
        if review := config["review"]:
            changes = (
                f" ({review['dropped']:,} dropped, {review['fixed']:,} fixed, {review['added_back']:,} added back)"
            )
        print_text(f"`{name}` has {counted(config['rows'], 'row')}{changes}. {review_sentence(review) or ''}".strip())
    if result["conflicts"]:
        _show_conflicts(result["conflicts"], result["corpus"])


def _show_page(result: dict[str, Any]) -> None:
    parts = ", ".join(f"{count:,} {_PARTS[part]}" for part, count in result["parts"].items())
    print_text(f"Wrote {result['written'][0]} with rows of `{result['config']}`: {parts}.")
    print_text("Open it in a browser, or send it to a colleague. Then apply the file that it saves:")
    print_command("review", result["corpus"], f"{result['config']}-decisions.json")


def _show_conflicts(conflicts: list[dict[str, Any]], corpus: str) -> None:
    rows = []
    for conflict in conflicts[:_CONFLICTS_SHOWN]:
        decisions = [
            f"{one['reviewer'] or 'unnamed'}: {one['decision']}" + (f" ({one['answer']})" if one["answer"] else "")
            for one in conflict["decisions"]
        ]
        cells = (conflict["image_id"], conflict["question"], "; ".join(decisions), conflict["result"])
        rows.append(["".join(filter(str.isprintable, cell)) for cell in cells])  # No escape code reaches the terminal.
    print_table(f"{counted(len(conflicts), 'conflict')}", ("image", "question", "decisions", "result"), rows)
    if len(conflicts) > len(rows):
        print_text("--json lists them all.")
    print_text(f"`kddaug review {corpus}` writes a page that asks about the rows that are left out.")
