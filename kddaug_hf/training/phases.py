"""The phases that make a teacher or a student: original rows, then augmented ones."""

from itertools import chain
from typing import Any

import pyarrow as pa

from kddaug_hf.corpus.features import FeatureStore
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.corpus.vocabularies import questions_and_answers
from kddaug_hf.digests import digest
from kddaug_hf.hardware import compute_dtype, processes
from kddaug_hf.models.own_student import OwnStudent
from kddaug_hf.models.storage import Student, model_digest
from kddaug_hf.models.updn import UpDn
from kddaug_hf.progress import log
from kddaug_hf.settings.training import FitSettings
from kddaug_hf.text.lexicon import Lexicon
from kddaug_hf.training import objectives
from kddaug_hf.training.batches import COLUMNS, TrainingRows
from kddaug_hf.training.css import Css
from kddaug_hf.training.defaults import Phase, first_phase
from kddaug_hf.training.hints import Hints
from kddaug_hf.training.new_models import grown_model
from kddaug_hf.training.trainer import fit

VERSION = 1


def train_on_original(
    corpus: Corpus,
    features: FeatureStore,
    model: Student,
    rows: pa.Table,
    kind: str,
    settings: FitSettings,
    phase: Phase | None = None,
) -> dict[str, Any]:
    """Train `model` with the objective `kind` on `rows` of the training split: by default, from scratch."""
    phase = phase or first_phase(settings, len(rows), model=model)
    objective = objective_of(kind, phase, corpus, rows, settings)
    inputs: list[object] = [kind, corpus.digest(), rows["image_id"].unique().to_pylist()]
    if isinstance(objective, Css):
        inputs += [corpus.digest("objects"), corpus.object_names(), rows["nouns"].to_pylist(), settings.css_word_share]
    return _run(corpus, model, TrainingRows([rows], model, features), objective, phase, settings, inputs)


def objective_of(
    kind: str, phase: Phase, corpus: Corpus, rows: pa.Table, settings: FitSettings
) -> objectives.Objective:
    """The objective that --model names. CSS needs the nouns of the `rows`."""
    if kind not in ("css", "css+"):
        return {"lmh": objectives.lmh, "rubi": objectives.rubi}.get(kind, _plain(phase))
    objects = corpus.batches("objects", columns=["image_id", "names"], rows=4096)
    if not corpus.configs["objects"].get("aligned", True):  # These objects are not the features' regions.
        objects = iter(())
    hints = Hints(rows, objects, Lexicon(corpus.object_names()), settings)
    return Css(hints, settings.css_word_share, plus=kind == "css+")


def train_on_augmented(
    corpus: Corpus, features: FeatureStore, model: Student, configs: list[str], phase: Phase, settings: FitSettings
) -> tuple[Student, dict[str, Any]]:
    """The bare `model`, trained further with the plain loss on the rows of `configs`."""
    if isinstance(model, UpDn):
        model = grown_model(model, *questions_and_answers(corpus, configs), settings)
    data = TrainingRows(
        chain.from_iterable(corpus.batches(c, columns=[*COLUMNS, model.reads]) for c in configs), model, features
    )
    return model, _run(corpus, model, data, _plain(phase), phase, settings, [corpus.digest(c) for c in configs])


def _plain(phase: Phase) -> objectives.Objective:
    return objectives.one_answer if phase.one_answer else objectives.plain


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
    shared = f", in {processes().num_processes} processes" * (processes().num_processes > 1)
    answers = len(model.config.answers)
    log.info("Training the %s phase on %s rows, with %d answers%s.", phase.name, f"{len(data):,}", answers, shared)
    return {
        **fit(model, data, objective, phase, dtype, checkpoint),
        "epochs": round(phase.epochs, 3),
        "batch_size": phase.batch_size,
        "learning_rate": phase.learning_rate,
        "precision": str(dtype).removeprefix("torch."),
        "labels_without_class": data.labels_without_class,
    }
