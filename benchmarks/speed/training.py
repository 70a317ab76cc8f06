"""Training UpDn with each objective, and fine-tuning it. Times are those of the loop, as `train` reports them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import nn

import kddaug_hf
from benchmarks.measuring import COMMAND, FUNCTION, PLAIN, Run, Timing, command, timed, timing
from benchmarks.plain.updn import PlainUpDn
from benchmarks.workloads import Workload
from kddaug_hf.corpus.features import FeatureStore
from kddaug_hf.settings.training import TrainSettings
from kddaug_hf.steps.training_set import TrainingSet
from kddaug_hf.training.batches import TrainingRows
from kddaug_hf.training.defaults import Phase, first_phase
from kddaug_hf.training.new_models import new_model
from kddaug_hf.training.objectives import Objective
from kddaug_hf.training.phases import objective_of
from kddaug_hf.training.trainer import fit

_OBJECTIVES = {"updn": "UpDn", "lmh": "LMH", "rubi": "RUBi", "css": "CSS", "css+": "CSS+"}


def trained(data: Workload, feature: str, corpus: Path, **options: Any) -> Iterator[Timing]:
    """`train`, as a command and as a function, with no checkpoint to resume from."""
    for way, call in ((COMMAND, partial(command, "train")), (FUNCTION, partial(timed, kddaug_hf.train))):
        run = call(data.copy(corpus, "nouns", "features", "grid"), out=data.new_folder(), **options)
        (phase,) = run.result["phases"]
        yield timing(feature, "rows", way, phase["rows"], run.step(phase["name"]))
        data.clean()


def plainly(
    data: Workload, feature: str, model: nn.Module, rows: TrainingRows, objective: Objective, phase: Phase, steps: int
) -> Timing:
    """The same loop in float32, on rows that are drawn one by one, after one step of warm-up."""
    for count in (1, steps):
        plan = replace(phase, rows_per_image=1, max_steps=count)
        summary = fit(model, rows, objective, plan, torch.float32, data.new_folder())
    return timing(feature, "rows", PLAIN, summary["rows"], Run(None, summary["seconds"], 0))


def _both(data: Workload, feature: str, kind: str, config: str, **options: Any) -> Iterator[Timing]:
    steps, plain_steps = (30, 4) if data.sizes else (300, 100)
    yield from trained(data, feature, data.augmented, model=kind, max_steps=steps, **data.sizes, **options)
    corpus, settings = kddaug_hf.Corpus(data.augmented), TrainSettings(word_vectors="random", **data.sizes)
    rows, features = TrainingSet(corpus).rows_with_nouns, FeatureStore(corpus)
    model, phase = new_model(rows, features.size, settings, kind), first_phase(settings, len(rows))
    objective, encoded = (
        objective_of(kind, phase, corpus, rows, settings),
        TrainingRows(corpus.batches(config), model, features),
    )
    yield plainly(data, feature, PlainUpDn(model), encoded, objective, phase, plain_steps)


def objectives(data: Workload) -> Iterator[Timing]:
    for kind, name in _OBJECTIVES.items():
        yield from _both(data, f"Training, {name}", kind, "original")


def fine_tuning(data: Workload) -> Iterator[Timing]:
    yield from _both(data, "Fine-tuning", "updn", "basic", augmented="basic", init=data.teacher)
