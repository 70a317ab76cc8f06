"""How long training and answering will take on this machine, from timing a few batches."""

import time
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import torch

from kddaug_hf.arrays import image_mask
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.hardware import compute_dtype, processes
from kddaug_hf.settings.training import TrainSettings
from kddaug_hf.students.base import Student
from kddaug_hf.teachers.base import Teacher
from kddaug_hf.training.phase import Phase
from kddaug_hf.training.randomness import seeded

_SHORTEST_TIMING = 0.2  # Seconds. In a shorter call, the fixed costs would count too much.


class Cost(NamedTuple):
    """Seconds. What is computed from a picture is cached, so that part is paid `once`, and the rest `each_time`."""

    once: float
    each_time: float


def _cost(work: Callable[[], object]) -> Cost:
    seconds = []
    for _ in range(2):
        started = time.monotonic()
        work()
        seconds.append(time.monotonic() - started)
    return Cost(max(0, seconds[0] - seconds[1]), seconds[1])


def training_cost(student: Student, corpus: Corpus, phase: Phase, settings: TrainSettings) -> Cost:
    """`once` for each picture, and `each_time` for a row. This changes the student's weights."""
    examples = student.examples(corpus, [corpus.table()], settings)
    device, dtype = processes().device, compute_dtype(settings.precision)
    student.network.to(device).train()
    optimizer = student.optimizer(0.0)

    def step(rows: np.ndarray) -> None:
        with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
            for loss in examples.losses(examples.batch(rows), np.random.default_rng(0)):
                loss.backward()
                loss.item()  # A GPU has finished only once its result is read.
        optimizer.step()

    warm_up, timed = (rows[: phase.micro_batch_size] for rows in islice(examples.order(phase, 0), 2))
    with seeded(0):
        step(warm_up[:1])
        cost = _cost(lambda: step(timed))
    student.network.eval()
    return Cost(cost.once / len(set(examples.images[timed])), cost.each_time / len(timed))


def answering_cost(teacher: Teacher, rows: pa.Table) -> Cost:
    """For all of `rows`, from those of a few images."""
    images = rows["image_id"].unique().to_pylist()
    start, count = 0, 2
    while True:
        sample = rows.filter(image_mask(rows, images[start : start + count]))
        cost = _cost(lambda sample=sample: teacher.answer(sample))  # type: ignore[misc]
        start += count
        if sum(cost) >= _SHORTEST_TIMING or start + count > len(images):
            scale = len(rows) / len(sample)
            return Cost(cost.once * scale, cost.each_time * scale)
        count *= 8


def duration_text(seconds: float) -> str:
    if seconds < 90:
        return "a minute or less" if seconds < 60 else "about a minute"
    if seconds < 90 * 60:
        return f"about {seconds / 60:.0f} minutes"
    return f"about {seconds / 3600:.1f} hours"
