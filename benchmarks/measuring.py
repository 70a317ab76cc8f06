"""Timing work in a process of its own, and watching its memory from outside."""

import json
import multiprocessing
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import psutil
import torch
from datasets import Dataset

from kddaug_hf.hardware import processes
from kddaug_hf.settings.base import flag

PLAIN, COMMAND, FUNCTION, MAP = WAYS = ("plain", "command", "function", "map")
_PEAK = multiprocessing.get_context("fork").Value("q", 0)


class Run(NamedTuple):
    """`memory` is the peak in bytes, without the pages of mapped files, which the system takes back as it needs."""

    result: Any
    seconds: float
    memory: int
    busy: float = 1.0  # The `seconds` for each second on the wall, which is what steps report.

    def step(self, *names: str) -> Run:
        """With the seconds of only these steps of an `augment`, or phases of a `train`."""
        steps = self.result.get("steps") or self.result["phases"]
        return self._replace(seconds=self.busy * sum(step["seconds"] for step in steps if step["name"] in names))

    def after(self, earlier: Run) -> Run:
        return Run(self.result, earlier.seconds + self.seconds, max(earlier.memory, self.memory))


class Timing(NamedTuple):
    """One of the `WAYS` to do a `feature`, on so many `items` of some `unit`."""

    feature: str
    unit: str
    way: str
    items: int
    seconds: float
    memory: int
    note: str


def timing(feature: str, unit: str, way: str, items: int, run: Run, note: str = "") -> Timing:
    return Timing(feature, unit, way, items, run.seconds, run.memory, note)


def on_gpu() -> bool:
    """Ask this only within a case: a process that has opened a GPU cannot fork one that uses it."""
    return processes().device.type == "cuda"


def timed(work: Callable[..., Any], *arguments: Any, **keywords: Any) -> Run:
    """Its time is on the wall, or in CPU-seconds where one CPU thread is asked for, which suits a busy machine."""
    _wait_for_gpu()
    _PEAK.value = 0
    started, cpu_before = time.perf_counter(), cpu_seconds()
    result = work(*arguments, **keywords)
    _wait_for_gpu()
    on_the_wall = time.perf_counter() - started
    on_one_thread = os.environ.get("OMP_NUM_THREADS") == "1" and not on_gpu()
    seconds = cpu_seconds() - cpu_before if on_one_thread else on_the_wall
    return Run(result, seconds, _PEAK.value, seconds / on_the_wall)


def _wait_for_gpu() -> None:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()


def cpu_seconds() -> float:
    """What this process and its finished children have used."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def command(*arguments: object, **options: object) -> Run:
    """`kddaug`, with the result that it prints."""
    words = list(arguments)
    for name, value in options.items():
        if isinstance(value, bool):
            words.append(flag(name if value else f"no_{name}"))
        elif value is not None:
            words += [flag(name), value]
    run = timed(subprocess.run, [sys.executable, "-m", "kddaug_hf", *map(str, words), "--json"], capture_output=True)
    if run.result.returncode:
        raise RuntimeError(run.result.stderr.decode())
    return run._replace(result=json.loads(run.result.stdout))


def mapped(transform: Any, rows: Any, **options: Any) -> Run:
    """`transform` through `datasets.map` on a table, as the docs show it."""
    dataset = Dataset(rows)
    if transform.features.keys() - rows.column_names:
        options |= {"remove_columns": rows.column_names, "features": transform.features}
    run = timed(dataset.map, transform, batched=True, **options)
    return run._replace(result=run.result.with_format("arrow")[:])


def watched(case: Callable[..., Iterable[Timing]], *arguments: Any) -> Iterator[Timing]:
    """What `case` yields in a new process."""
    context = multiprocessing.get_context("fork")
    queue = context.SimpleQueue()
    child = context.Process(target=partial(_send, queue, case, *arguments))
    child.start()
    process = psutil.Process(child.pid)
    while child.is_alive() or not queue.empty():
        with suppress(psutil.Error):
            uses = (working.memory_info() for working in process.children() or [process])
            _PEAK.value = max(_PEAK.value, *(use.rss - use.shared for use in uses))
        while not queue.empty():
            yield queue.get()
        time.sleep(0.05)
    if child.exitcode:
        raise RuntimeError(f"{case.__name__} failed.")


def _send(queue: Any, case: Callable[..., Iterable[Timing]], *arguments: Any) -> None:
    for found in case(*arguments):
        queue.put(found)
