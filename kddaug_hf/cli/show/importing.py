"""What an import read and stored, and what it left out."""

from textwrap import shorten
from typing import Any

from kddaug_hf.cli.show.tables import print_table, print_text
from kddaug_hf.corpus.schema import PER_IMAGE
from kddaug_hf.errors import counted, some

_EXAMPLE_COLUMNS = ("image_id", "question", "answer", "choices", "context")


def show_import(result: dict[str, Any]) -> None:
    rows = []
    for name, splits in result["configs"].items():
        for split, count in splits.items():
            # These configs keep the images of every split under the name `train`.
            rows.append((name, "all" if name in PER_IMAGE else split, count))
    print_table(f"The corpus in {result['corpus']}", ("config", "split", "rows"), rows)
    _show_reading(result["reading"])
    _show_examples(result["examples"])
    show_losses(result)
    if result["configs"].keys().isdisjoint(("objects", "images", "scenes")):
        print_text("The corpus has neither objects nor pictures, so it cannot be augmented.")


def _show_reading(reading: dict[str, Any]) -> None:
    for used in reading.get("readers", ()):
        columns = "; ".join(f"{role} from {some(names)}" for role, names in used["columns"].items())
        print_text(f"Read as `{used['reader']}`: {columns}.")
    for split, files in reading.get("splits", {}).items():
        print_text(f"  {split}: {files}")


def _show_examples(examples: list[dict[str, Any]]) -> None:
    def cell(value: str | list[str] | None) -> str | None:
        text = " | ".join(value) if isinstance(value, list) else value
        return text and "".join(filter(str.isprintable, shorten(text, 70, placeholder="...") or text))

    if examples:
        columns = [name for name in _EXAMPLE_COLUMNS if any(row[name] for row in examples)]
        print_table("\nRows as they are stored", columns, [[cell(row[name]) for name in columns] for row in examples])


def show_losses(result: dict[str, Any]) -> None:
    if result["unlabelled"]:
        print_text(f"The corpus has {counted(result['unlabelled'], 'unlabelled picture')}.")
    for reason, count in result["unlabelled_left_out"].items():
        print_text(f"Left out {counted(count, 'unlabelled picture')}: {reason}.")
    if result["unreadable"]:
        print_text(f"{counted(len(result['unreadable']), 'picture')} cannot be read: {some(result['unreadable'], 10)}.")
    for reason, count in result["left_out"].items():
        print_text(f"Left out {count:,} of the source's rows, with {reason}.")
    for split, count in result["shared_pictures"].items():
        print_text(
            f"The source's own splits overlap: {count:,} of the {split} pictures are also training pictures, "
            "or near copies of them."
        )
