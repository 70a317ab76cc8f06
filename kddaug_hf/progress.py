"""Progress reports. They are silent until the `kddaug_hf` logger is set to INFO, as the command does."""

import logging
from collections.abc import Iterable

from tqdm import tqdm

log = logging.getLogger("kddaug_hf")


def bar(description: str, items: Iterable[object] | None = None, *, total: int | None = None, done: int = 0) -> tqdm:
    """A progress bar on standard error, drawn only on a terminal."""
    disable = None if log.isEnabledFor(logging.INFO) else True
    return tqdm(items, desc=description, total=total, initial=done, disable=disable, leave=False, dynamic_ncols=True)
