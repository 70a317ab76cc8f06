"""Printing text and tables."""

import shlex
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table


def _console() -> Console:
    # Fitting a table to a narrow terminal would cut names and figures short.
    return Console(markup=False, emoji=False, highlight=False, width=10_000)


def print_text(text: str = "") -> None:
    _console().print(text)


def print_command(*words: object) -> None:
    """A kddaug command to run next, quoted so that it can be pasted."""
    print_text("    " + shlex.join(["kddaug", *map(str, words)]))


def _cell(value: object) -> str:
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:,.2f}"
    return "-" if value is None else str(value)


def print_table(title: str, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True, header_style="none")
    for i, header in enumerate(headers):
        is_text = any(isinstance(row[i], str) for row in rows)
        table.add_column(header, justify="left" if is_text else "right")
    for row in rows:
        table.add_row(*map(_cell, row))
    console = _console()
    with console.capture() as captured:
        console.print(table)
    # Each line is padded to the table's width, so in a narrower terminal every one of them would wrap.
    lines = [f"  {line}".rstrip() for line in captured.get().splitlines()]
    print_text("\n".join([title, *lines, ""]))
