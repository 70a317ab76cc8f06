"""The phases that make a teacher or a student: original rows, then augmented ones."""

from collections import Counter
from itertools import chain
from typing import Any

import pyarrow as pa

from kddaug_hf.arrays import count_values
from kddaug_hf.corpus.features import FeatureStore
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.digests import digest
from kddaug_hf.hardware import compute_dtype
from kddaug_hf.models.storage import model_digest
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
from kddaug_hf.training.vocabularies import grown_model, new_model

VERSION = 1


def train_on_original(
    corpus: Corpus, features: FeatureStore, rows: pa.Table, kind: str, settings: FitSettings
) -> tuple[UpDn, dict[str, Any]]:
    """A new model, trained with the objective `kind` on `rows` of the training split. CSS needs their nouns."""
    model = new_model(rows, features.size, settings, bias_branch=kind != "updn")
    objective: objectives.Objective = objectives.plain if kind == "updn" else objectives.lmh
    inputs: list[object] = [kind, corpus.digest(), rows["image_id"].unique().to_pylist()]
    if kind == "css":
        objects = corpus.batches("objects", columns=["image_id", "names"], rows=4096)
        if not corpus.configs["objects"].get("aligned", True):  # These objects are not the features' regions.
            objects = iter(())
        objective = Css(Hints(rows, objects, Lexicon(corpus.object_names()), settings), settings.css_word_share)
        inputs += [corpus.digest("objects"), corpus.object_names(), rows["nouns"].to_pylist(), settings.css_word_share]
    data = TrainingRows([rows], model, features)
    return model, _run(corpus, model, data, objective, first_phase(settings, len(rows)), settings, inputs)


def train_on_augmented(
    corpus: Corpus, features: FeatureStore, model: UpDn, configs: list[str], phase: Phase, settings: FitSettings
) -> tuple[UpDn, dict[str, Any]]:
    """The bare `model`, trained further with the plain loss on the rows of `configs`."""
    questions, answers = set(), Counter[str]()
    for table in chain.from_iterable(corpus.batches(config, columns=["question", "answer"]) for config in configs):
        questions.update(table["question"].unique().to_pylist())
        answers.update(count_values(table["answer"]))
    model = grown_model(model, questions, answers, settings)
    data = TrainingRows(chain.from_iterable(corpus.batches(c, columns=COLUMNS) for c in configs), model, features)
    return model, _run(corpus, model, data, objectives.plain, phase, settings, [corpus.digest(c) for c in configs])


def _run(
    corpus: Corpus,
    model: UpDn,
    data: TrainingRows,
    objective: objectives.Objective,
    phase: Phase,
    settings: FitSettings,
    inputs: object,
) -> dict[str, Any]:
    dtype = compute_dtype(settings.precision)
    key = digest(VERSION, inputs, corpus.digest("features"), model_digest(model), phase, dtype, settings.dropout)
    checkpoint = corpus.work / "checkpoints" / f"{key}.safetensors"
    log.info("Training on %s %s rows, with %d answers.", f"{len(data):,}", phase.name, len(model.config.answers))
    return {
        **fit(model, data, objective, phase, dtype, checkpoint),
        "epochs": round(phase.epochs, 3),
        "batch_size": phase.batch_size,
        "learning_rate": phase.learning_rate,
        "precision": str(dtype).removeprefix("torch."),
        "labels_without_class": data.labels_without_class,
    }
