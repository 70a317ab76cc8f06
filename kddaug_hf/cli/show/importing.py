"""What an import stored, and what it left out."""

from typing import Any

from kddaug_hf.cli.show.tables import print_table, print_text
from kddaug_hf.errors import counted, some


def show_import(result: dict[str, Any]) -> None:
    rows = [(name, split, rows) for name, splits in result["configs"].items() for split, rows in splits.items()]
    print_table(f"The corpus in {result['corpus']}", ("config", "split", "rows"), rows)
    show_losses(result)
    if result["configs"].keys().isdisjoint(("objects", "images", "scenes")):
        print_text("The corpus has neither objects nor pictures, so it cannot be augmented.")


def show_losses(result: dict[str, Any]) -> None:
    if result["unreadable"]:
        print_text(f"{counted(len(result['unreadable']), 'picture')} cannot be read: {some(result['unreadable'], 10)}.")
    for reason, count in result["left_out"].items():
        print_text(f"Left out {count:,} of the source's rows, with {reason}.")
