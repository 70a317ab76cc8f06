"""Printing text and tables."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table


def print_text(item: object) -> None:
    # Fitting a table to a narrow terminal would cut names and figures short.
    Console(markup=False, emoji=False, highlight=False, width=10_000).print(item)


def _cell(value: object) -> str:
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:,.2f}"
    return "-" if value is None else str(value)


def print_table(title: str, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    rows, table = list(rows), Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for i, header in enumerate(headers):
        is_text = any(isinstance(row[i], str) for row in rows)
        table.add_column(header, justify="left" if is_text else "right")
    for row in rows:
        table.add_row(*map(_cell, row))
    print_text(title)
    print_text(table)
