"""The phases that make a teacher or a student: original rows, then augmented ones."""

from functools import partial
from itertools import chain
from typing import Any

import pyarrow as pa
import torch

from kddaug_hf.corpus.features import FeatureStore
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.digests import digest
from kddaug_hf.hardware import compute_dtype
from kddaug_hf.models.engine import Engine
from kddaug_hf.models.own_student import OwnStudent
from kddaug_hf.models.storage import Student, model_digest
from kddaug_hf.models.updn import UpDn
from kddaug_hf.progress import log
from kddaug_hf.settings import FitSettings
from kddaug_hf.text.lexicon import Lexicon
from kddaug_hf.training import objectives
from kddaug_hf.training.batches import COLUMNS, TrainingRows
from kddaug_hf.training.css import Css
from kddaug_hf.training.defaults import Phase, first_phase
from kddaug_hf.training.hints import Hints
from kddaug_hf.training.trainer import fit
from kddaug_hf.training.vocabularies import grown_model, questions_and_answers

VERSION = 1


def train_on_original(
    corpus: Corpus, features: FeatureStore, model: Student, rows: pa.Table, kind: str, settings: FitSettings
) -> dict[str, Any]:
    """Train the new `model` with the objective `kind` on `rows` of the training split. CSS needs their nouns."""
    objective: objectives.Objective = {"lmh": objectives.lmh, "rubi": objectives.rubi}.get(kind, _plain(model))
    inputs: list[object] = [kind, corpus.digest(), rows["image_id"].unique().to_pylist()]
    if kind in ("css", "css+"):
        objects = corpus.batches("objects", columns=["image_id", "names"], rows=4096)
        if not corpus.configs["objects"].get("aligned", True):  # These objects are not the features' regions.
            objects = iter(())
        hints = Hints(rows, objects, Lexicon(corpus.object_names()), settings)
        objective = Css(hints, settings.css_word_share, plus=kind == "css+")
        inputs += [corpus.digest("objects"), corpus.object_names(), rows["nouns"].to_pylist(), settings.css_word_share]
    data = TrainingRows([rows], model, features)
    return _run(corpus, model, data, objective, first_phase(settings, len(rows), model=model), settings, inputs)


def train_on_augmented(
    corpus: Corpus, features: FeatureStore, model: Student, configs: list[str], phase: Phase, settings: FitSettings
) -> tuple[Student, dict[str, Any]]:
    """The bare `model`, trained further with the plain loss on the rows of `configs`."""
    if isinstance(model, UpDn):
        model = grown_model(model, *questions_and_answers(corpus, configs), settings)
    data = TrainingRows(
        chain.from_iterable(corpus.batches(c, columns=[*COLUMNS, model.reads]) for c in configs), model, features
    )
    return model, _run(corpus, model, data, _plain(model), phase, settings, [corpus.digest(c) for c in configs])


def _plain(model: Student) -> objectives.Objective:
    return objectives.one_answer if isinstance(model, Engine) else objectives.plain


def _run(
    corpus: Corpus,
    model: Student,
    data: TrainingRows,
    objective: objectives.Objective,
    phase: Phase,
    settings: FitSettings,
    inputs: object,
) -> dict[str, Any]:
    dtype = compute_dtype(settings.precision)
    key = digest(VERSION, inputs, corpus.digest(model.store), model_digest(model), phase, dtype, settings.dropout)
    if isinstance(model, OwnStudent):
        key = digest(key, model.source)
    checkpoint = corpus.work / "checkpoints" / f"{key}.safetensors"
    optimizer = partial(torch.optim.Adam, fused=True) if isinstance(model, Engine) else torch.optim.Adamax
    log.info("Training on %s %s rows, with %d answers.", f"{len(data):,}", phase.name, len(model.config.answers))
    return {
        **fit(model, data, objective, phase, dtype, checkpoint, optimizer),
        "epochs": round(phase.epochs, 3),
        "batch_size": phase.batch_size,
        "learning_rate": phase.learning_rate,
        "precision": str(dtype).removeprefix("torch."),
        "labels_without_class": data.labels_without_class,
    }
