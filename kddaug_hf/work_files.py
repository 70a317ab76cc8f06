"""Removing the files of a work folder that nothing refers to any more.

A run lists each entry that it uses, such as `pairs/KEY`. When it ends well, its list replaces those of earlier runs
for the same result, and entries of the kinds that it used are removed unless some list has them. The list of a run
that was interrupted stays, so that it can resume.
"""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from filelock import FileLock, Timeout

from kddaug_hf.digests import digest
from kddaug_hf.hardware import processes

_LISTS = "uses"
_RUNNING: ContextVar[tuple[Path, ...]] = ContextVar("the lists of the runs in progress", default=())


@contextmanager
def pruning(work: Path, result: str) -> Iterator[None]:
    """Run the block as the making of `result`, such as a config, and then prune the folder `work`."""
    if not processes().is_main_process:  # All processes use the same entries.
        yield
        return
    ours = work / _LISTS / f"{digest(result)}-{uuid.uuid4().hex}.txt"
    ours.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(ours.with_suffix(".lock")):
        ours.touch()
        token = _RUNNING.set((*_RUNNING.get(), ours))
        try:
            yield
        finally:
            _RUNNING.reset(token)
        with FileLock(ours.with_name("lock")):
            for earlier in set(ours.parent.glob(f"{digest(result)}-*.txt")) - {ours}:
                _forget_if_ended(earlier)
            _prune(work, {entry.partition("/")[0] for entry in _entries(ours)})


def in_use(entry: Path) -> Path:
    """Return `entry`, a file or folder at WORK/KIND/NAME, and list it as used. Call this before looking for it."""
    for listing in _RUNNING.get():
        if entry.parent.parent == listing.parent.parent:
            with FileLock(listing.with_name("lock")), listing.open("a", encoding="utf-8") as file:
                print(f"{entry.parent.name}/{entry.name}", file=file)
    return entry


def _entries(listing: Path) -> list[str]:
    return listing.read_text(encoding="utf-8").splitlines()


def _forget_if_ended(listing: Path) -> None:
    with suppress(Timeout):
        with FileLock(listing.with_suffix(".lock"), timeout=0):
            listing.unlink()
        listing.with_suffix(".lock").unlink(missing_ok=True)


def _prune(work: Path, kinds: set[str]) -> None:
    used = {entry for listing in (work / _LISTS).glob("*.txt") for entry in _entries(listing)}
    for kind in kinds:
        for path in (work / kind).glob("[!.]*"):  # Hidden files are locks, or are being written.
            if f"{kind}/{path.name}" in used:
                continue
            # A rename is all or nothing, so an interruption leaves no half-removed entry that looks finished.
            unused = work / _LISTS / "unused"
            unused.mkdir(exist_ok=True)
            path.rename(unused / uuid.uuid4().hex)
    shutil.rmtree(work / _LISTS / "unused", ignore_errors=True)
