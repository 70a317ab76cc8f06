"""The execution engine as a student."""

import math
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pyarrow as pa
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F

from kddaug_hf.corpus.features import FeatureStore
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.corpus.vocabularies import frequent_answers, questions_and_answers
from kddaug_hf.errors import KddaugError
from kddaug_hf.hardware import compute_dtype
from kddaug_hf.pipeline.grids import require_grid
from kddaug_hf.scenes.programs import parse_node, program_texts, split_nodes
from kddaug_hf.settings.names import ATTRIBUTES, PIXELS, is_hub_id
from kddaug_hf.settings.training import ModelSettings, TrainSettings
from kddaug_hf.students.classifiers.defaults import MOST_EPOCHS
from kddaug_hf.students.classifiers.examples import COLUMNS, Batch, FeatureExamples
from kddaug_hf.students.classifiers.student import ClassifierStudent
from kddaug_hf.students.classifiers.teacher import ClassifierTeacher, best_candidates
from kddaug_hf.students.classifiers.vocabularies import all_configs
from kddaug_hf.students.engine.levels import NONE
from kddaug_hf.students.engine.network import Engine, EngineConfig
from kddaug_hf.teachers.base import Candidate
from kddaug_hf.training.phase import Phase
from kddaug_hf.training.randomness import seeded

_PAPER_ROWS, _PAPER_WIDTH, _PAPER_EPOCHS = 30_000, 128, 20
_COMPACT_WIDTH = 32
_SELECTING_WIDTH = 64
_BATCH_SIZE = 64


class _Defaults(NamedTuple):
    """`short_first` says until which share of the steps only which share of the rows, the shortest, are used."""

    learning_rate: float
    rows_per_image: int
    steps: int | None = None
    short_first: tuple[tuple[float, float], ...] = ()


def _defaults(config: EngineConfig) -> _Defaults:
    if config.selects_objects:
        return _Defaults(1e-2, 4, 1600, ((0.12, 0.15), (0.3, 0.5)))
    if not config.compact:
        return _Defaults(1e-4, 10)
    if config.pixels:  # It must learn to see first.
        return _Defaults(2e-3, 8, 8000, ((0.45, 0.15), (0.6, 0.5)))
    return _Defaults(3e-3, 4, 3200, ((0.12, 0.15), (0.3, 0.5)))


def _selects_objects(backbone: str | None, settings: TrainSettings) -> bool:
    return settings.compact is None and backbone == ATTRIBUTES


def _design(backbone: str, rows: int, settings: TrainSettings) -> dict[str, Any]:
    """The kind and the width of the engine for so many `rows` on this `backbone`, as keywords of its config."""
    if _selects_objects(backbone, settings):
        return {"selects_objects": True, "hidden_size": settings.hidden_size or _SELECTING_WIDTH}
    compact = settings.compact
    if compact is None:
        compact = backbone == PIXELS or rows < _PAPER_ROWS
    width = settings.hidden_size or (_COMPACT_WIDTH if compact else _PAPER_WIDTH)
    return {"compact": compact, "pixels": backbone == PIXELS, "hidden_size": width}


def one_answer(network: nn.Module, batch: Batch, random: np.random.Generator) -> Iterator[Tensor]:
    """Softmax cross-entropy."""
    shares = batch.targets / batch.targets.sum(1, keepdim=True).clamp_min(1e-9)
    yield F.cross_entropy(network(**batch.inputs).logits, shares)


class _ShortProgramsFirst(FeatureExamples):
    def order(self, phase: Phase, start: int) -> Iterator[np.ndarray]:
        steps, first = phase.steps(len(self)), 0
        lengths = (self._tokens[..., 0] != NONE).sum(1)[self._text]
        by_length = np.argsort(lengths + np.random.default_rng(phase.seed).random(len(self)))
        for until, share in _defaults(self.network.config).short_first:
            end = int(until * steps)
            shortest = by_length[: max(phase.batch_size, int(share * len(self)))]
            yield from islice(self.shuffled(shortest, phase, max(0, start - first)), max(0, end - max(start, first)))
            first = end
        yield from super().order(phase, max(0, start - first))


class _EngineTeacher(ClassifierTeacher):
    def candidates(self, pairs: pa.Table) -> list[list[Candidate]]:
        logits = self.logits(pairs)[0]
        return best_candidates(logits, logits.softmax(1), self.answers)

    def answer(self, pairs: pa.Table) -> list[list[Candidate]]:
        """It declines a question that has no program."""
        has_program = pairs["program"].is_valid()
        answers = iter(super().answer(pairs.filter(has_program)))
        return [next(answers) if known else [] for known in has_program.to_pylist()]


class EngineStudent(ClassifierStudent):
    kind = "engine"
    needs = "grid"
    columns: ClassVar[list[str]] = [*COLUMNS, "program"]

    @classmethod
    def is_named(cls, settings: TrainSettings) -> bool:
        return settings.model == "engine"

    @classmethod
    def default_model(cls, corpus: Corpus, settings: TrainSettings) -> str | None:
        return "engine" if _has_programs(corpus) and "features" not in corpus.configs else None

    @classmethod
    def default_schedule(cls, corpus: Corpus, settings: TrainSettings) -> str:
        """A selecting engine that starts on template questions often never learns to count or compare."""
        backbone = settings.backbone or corpus.configs.get("grid", {}).get("model", {}).get("name")
        return "mixed" if _selects_objects(backbone, settings) else super().default_schedule(corpus, settings)

    @classmethod
    def prepare(cls, corpus: Corpus, settings: TrainSettings) -> None:
        if not _has_programs(corpus):
            raise KddaugError(f"The engine runs programs, and the questions of {corpus.name} have none.")
        require_grid(corpus, settings.backbone, settings.precision)

    @classmethod
    def new(cls, corpus: Corpus, rows: pa.Table, settings: TrainSettings) -> Self:
        configs = all_configs(settings)
        nodes: set[str] = set()
        for config in configs:
            for table in corpus.batches(config, columns=["program"]):
                nodes.update(*map(split_nodes, program_texts(table["program"]).unique().to_pylist()))
        modules = {(name, len(inputs) == 2) for name, inputs in map(parse_node, nodes)}
        unary = sorted(name for name, is_binary in modules if not is_binary)
        binary = sorted(name for name, is_binary in modules if is_binary)
        answers = frequent_answers(questions_and_answers(corpus, configs)[1], settings.min_answer_count or 1)
        source, grid = corpus.configs["grid"]["model"]["name"], FeatureStore(corpus, "grid").shape
        config = EngineConfig(unary, binary, answers, grid, **_design(source, len(rows), settings))
        with seeded(settings.seed):
            return cls(Engine(config))

    def describe(self, corpus: Corpus) -> dict[str, Any]:
        return {"title": "Execution engine", "objective": "engine", **super().describe(corpus)}

    def first_phase(self, settings: TrainSettings, rows: int) -> Phase:
        rate, rows_per_image, steps, _ = _defaults(self.network.config)
        batch_size = settings.batch_size or _BATCH_SIZE
        epochs = min((steps - 0.5) / math.ceil(rows / batch_size), MOST_EPOCHS) if steps else _PAPER_EPOCHS
        return Phase(epochs=epochs, batch_size=batch_size, learning_rate=rate, rows_per_image=rows_per_image)

    def second_phase(self, settings: TrainSettings, original_rows: int, rows: int) -> None:
        return None

    def optimizer(self, learning_rate: float) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.network.parameters(), learning_rate, fused=True)

    def examples(self, corpus: Corpus, tables: Iterable[pa.Table], settings: TrainSettings) -> FeatureExamples:
        dtype = compute_dtype(settings.precision)
        return _ShortProgramsFirst(tables, self.network, self.features(corpus), one_answer, dtype)

    def teacher(self, corpus: Corpus, settings: ModelSettings) -> ClassifierTeacher:
        if self.detector:  # It was loaded, and so may meet a corpus that has no grid yet.
            backbone = None if "grid" in corpus.configs else self.detector["name"]
            if backbone and not settings.detector and backbone not in (PIXELS, ATTRIBUTES) and not is_hub_id(backbone):
                raise KddaugError(
                    f"{self.name} looks through a backbone in a folder named {backbone}; give it as --detector."
                )
            require_grid(corpus, settings.detector or backbone, settings.precision)
        return _EngineTeacher(self.network, self.features(corpus), settings.precision)

    def predict(self, picture: Image.Image, question: str, settings: ModelSettings) -> list[Candidate]:
        raise KddaugError(f"{self.name} is an execution engine, which takes a program, not a question.")


def _has_programs(corpus: Corpus) -> bool:
    return not next(corpus.batches(columns=["program"], rows=1024))["program"].null_count
