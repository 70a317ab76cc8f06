"""The command line that the benchmarks share."""

import argparse
from pathlib import Path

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
