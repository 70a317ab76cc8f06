"""Training UpDn with each objective, and fine-tuning it. Times are those of the loop, as `train` reports them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

import kddaug_hf
from benchmarks.measuring import COMMAND, FUNCTION, PLAIN, Timing, command, on_gpu, timed, timing
from benchmarks.plain.updn import PlainUpDn
from benchmarks.workloads import Workload
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.settings.training import TrainSettings
from kddaug_hf.students.classifiers.examples import FeatureExamples
from kddaug_hf.students.kinds import named_kind
from kddaug_hf.training.schedules import with_options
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
    data: Workload, feature: str, plain: Any, corpus: Corpus, config: str, settings: TrainSettings, steps: int
) -> Timing:
    """The same loop and weights behind the class `plain`, in float32, on rows drawn one by one, after a warm-up."""
    rows = corpus.table()
    student = named_kind(settings).new(corpus, rows, settings)
    examples = student.examples(corpus, corpus.batches(config), replace(settings, precision="fp32"))
    assert isinstance(examples, FeatureExamples)
    phase = with_options(student.first_phase(settings, len(rows)), settings)
    student.network = examples.network = plain(student.network)
    for count in (1, steps):
        plan = replace(phase, rows_per_image=1, max_steps=count)
        run = timed(fit, student, examples, plan, torch.float32, data.new_folder())
    summary = run.result
    return timing(feature, "rows", PLAIN, summary["rows"], run._replace(seconds=run.busy * summary["seconds"]))


def _both(data: Workload, feature: str, kind: str, config: str, **options: Any) -> Iterator[Timing]:
    steps, plain_steps = (30, 4) if data.sizes else (300, 100)
    if on_gpu():
        steps, plain_steps = 600, 50
    yield from trained(data, feature, data.augmented, model=kind, max_steps=steps, **data.sizes, **options)
    settings = TrainSettings(model=kind, word_vectors="random", **data.sizes)
    yield plainly(data, feature, PlainUpDn, Corpus(data.augmented), config, settings, plain_steps)


def objectives(data: Workload) -> Iterator[Timing]:
    for kind, name in _OBJECTIVES.items():
        yield from _both(data, f"Training, {name}", kind, "original")


def fine_tuning(data: Workload) -> Iterator[Timing]:
    yield from _both(data, "Fine-tuning", "updn", "basic", augmented="basic", init=data.teacher)
