"""What was written or pushed."""

from typing import Any

from kddaug_hf.cli.show.tables import print_text


def show_written(result: dict[str, Any]) -> None:
    for path in result["written"]:
        print_text(f"Wrote {path}")


def show_push(result: dict[str, Any]) -> None:
    kind = f"{'private' if result['private'] else 'public'} {result['type']}"
    print_text(f"Pushed {result['repo']}@{result['version']} ({kind}, commit {result['commit']}).")
