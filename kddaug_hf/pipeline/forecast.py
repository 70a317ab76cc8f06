"""What a dry run reports: how many rows a run would make, and about how long it would take on this machine."""

import time
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import torch

from kddaug_hf.hardware import compute_dtype, processes
from kddaug_hf.models.tagger import load_tagger
from kddaug_hf.pipeline.perception import needs_detection
from kddaug_hf.pipeline.plan import BY_OBJECTS
from kddaug_hf.pipeline.run import Run
from kddaug_hf.pipeline.teacher_choice import audit_folds
from kddaug_hf.students.classifiers.defaults import first_phase, hidden_size
from kddaug_hf.training.schedules import with_options

# Billions of operations that the default models need, with their measured overheads.
_DETECT, _EMBED, _ENCODE, _ANSWER, _TUNE = 170, 50, 200, 4.5, 9
_ANSWER_FITTED = 14  # The fitted teacher reads each pair twice, and gives several answers.
_TUNING_EPOCHS = 6
_SECONDS_A_STEP, _SECONDS_A_PAIR = 0.025, 2e-5


@dataclass(frozen=True)
class Forecast:
    """How many `rows` there would be, `exactly`, `about` or `at most`, and the expensive `steps` so far.

    `asked` counts the questions that each teacher of pictures would get.
    """

    rows: int = 0
    rows_are: str = "exactly"
    images: int = 0
    steps: tuple[dict[str, Any], ...] = ()
    asked: int = 0

    def with_step(self, name: str, items: int, seconds: float) -> Forecast:
        return replace(self, steps=(*self.steps, {"name": name, "items": items, "seconds": round(seconds, 1)}))


def preparation(run: Run) -> Forecast:
    """The work that comes before any pair: looking at the pictures, training a teacher, and the audit."""
    corpus, plan, forecast = run.corpus, run.plan, Forecast(images=len(run.images))
    pictures = corpus.require("images")["rows"] if "images" in corpus.configs else 0
    if plan.pairing == BY_OBJECTS and run.data.rows["nouns"].null_count:
        load_tagger()  # The real run would stop without it.
    if plan.pairing == BY_OBJECTS and needs_detection(corpus, "objects", run.settings.models):
        forecast = forecast.with_step("detect", pictures, _seconds(run, pictures * _DETECT))
    if plan.uses_clip and "embeddings" not in corpus.configs:
        forecast = forecast.with_step("embed", pictures, _seconds(run, pictures * _EMBED))
    if plan.trains_pair:
        phase = with_options(first_phase(run.settings.fit, len(run.data.rows)), run.settings.fit)
        steps = phase.steps(len(run.data.rows))
        rows, operations = steps * phase.batch_size, _pair_operations(run)["train"]
        forecast = forecast.with_step(
            "train a teacher", rows, _seconds(run, rows * operations) + steps * _SECONDS_A_STEP
        )
    if plan.fitted_model:
        rows = round((run.settings.fit.epochs or _TUNING_EPOCHS) * len(run.data.rows))
        forecast = forecast.with_step("fit a teacher", rows, _seconds(run, rows * _TUNE))
    if plan.picture_teachers:
        folds = [run.data.in_audit] if plan.fitted_model else audit_folds(plan.teachers, run.data, run.settings)
        audited = run.data.rows.filter(np.any(folds, 0))
        images = len({*run.images, *audited["image_id"].to_pylist()})
        forecast = forecast.with_step(
            "encode pictures", images, _seconds(run, images * _ENCODE * plan.picture_teachers)
        )
        forecast = asking(run, forecast, "audit", len(audited))
    return forecast


def asking(run: Run, before: Forecast, step: str, pairs: int) -> Forecast:
    """`before`, and a `step` that asks the teachers about this many `pairs`."""
    each_teacher = _ANSWER_FITTED if run.plan.fitted_model else _ANSWER
    operations = each_teacher * run.plan.picture_teachers + _pair_operations(run)["answer"]
    forecast = before.with_step(step, pairs, _seconds(run, pairs * operations) + pairs * _SECONDS_A_PAIR)
    return replace(forecast, asked=before.asked + pairs)


def _pair_operations(run: Run) -> dict[str, float]:
    """Billions of operations that UpDn needs to `train` on one row, and to `answer` one pair."""
    rows, regions, size = len(run.data.rows), 36, 517
    if "features" in run.corpus.configs:
        regions, size = next(run.corpus.batches("features", columns=["shape"], rows=1))[0][0].as_py()
    width = hidden_size(run.settings.fit, rows)
    classify = 2e-9 * width * (2 * width + 2 * min(3000, rows / 30) + size)
    look = 2e-9 * width * size * regions
    return {"train": 8 * (classify + look / 2 + 3e-8 * width**2), "answer": 3 * classify + look / 10}


def _seconds(run: Run, operations: float) -> float:
    return operations / (_speed(compute_dtype(run.settings.models.precision)) * processes().num_processes)


@cache
def _speed(dtype: torch.dtype) -> float:
    """Billions of operations a second, in a matrix product of a transformer's size."""
    inputs, weights = (torch.ones(rows, 768, dtype=dtype, device=processes().device) for rows in (1024, 3072))
    seconds = []
    for _ in range(8):
        started = time.perf_counter()
        (inputs @ weights.T)[0, 0].item()
        seconds.append(time.perf_counter() - started)
    return 2e-9 * 1024 * 768 * 3072 / sorted(seconds)[len(seconds) // 2]
