"""What the benchmarks share."""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import datasets
from transformers.utils import logging


def paths_parser(description: str | None, *paths: str) -> argparse.ArgumentParser:
    """A parser for these `paths`. The libraries' progress bars are switched off."""
    datasets.disable_progress_bars()
    logging.disable_progress_bar()
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    for name in paths:
        parser.add_argument(name, type=Path)
    return parser


def require_empty(parser: argparse.ArgumentParser, work: Path) -> None:
    if work.exists() and any(work.iterdir()):
        parser.error(f"{work} must be empty, or finished steps would be reused instead of timed")


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    started = time.perf_counter()
    return work(), time.perf_counter() - started
