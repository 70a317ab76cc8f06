"""The teachers that a run trains on the corpus itself, without the audit's images. They are saved in its folder."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa

from kddaug_hf.arrays import image_mask
from kddaug_hf.corpus.pictures import PictureStore
from kddaug_hf.digests import digest
from kddaug_hf.errors import KddaugError
from kddaug_hf.hardware import processes
from kddaug_hf.models.pretrained import current_revision
from kddaug_hf.models.storage import StoredModel, require_model_folder
from kddaug_hf.pipeline.perception import require_detected
from kddaug_hf.pipeline.training_set import TrainingSet
from kddaug_hf.progress import log
from kddaug_hf.reviews.verdicts import reviewer_rows
from kddaug_hf.settings.augmenting import AugmentSettings
from kddaug_hf.settings.training import TrainSettings
from kddaug_hf.students.updn.word_vectors import chosen_source, source_revision
from kddaug_hf.teachers import fitting
from kddaug_hf.training.run import VERSION, train_on_rows

FOLDER = "teacher"


def train_pair(data: TrainingSet, settings: AugmentSettings) -> Path:
    """KDDAug's two teachers: one LMH-CSS model, with its bias branch and without."""
    corpus = data.corpus
    require_model_folder(corpus.folder / FOLDER)
    require_detected(corpus, "features", settings.models)
    inputs = [
        [corpus.digest(config) for config in ("features", "objects")],
        corpus.object_names(),
        source_revision(chosen_source(settings.fit.word_vectors)),
        data.nouns_identity,
    ]

    def train(rows: pa.Table, folder: Path, notes: dict[str, Any]) -> None:
        log.info("Training the LMH-CSS teacher pair.")
        rows = rows.filter(~image_mask(rows, data.audit_images).to_numpy())
        train_on_rows(corpus, rows, folder, TrainSettings(**settings.fit.values(), model="css"), notes, score=True)

    return _trained_once(data, [inputs, settings.fit], train)


def fit_pretrained(model: str, data: TrainingSet, settings: AugmentSettings) -> Path:
    """The pretrained `model` tuned on the rows, and mixed with the answers of similar labelled pairs."""
    pictures = PictureStore(data.corpus)
    inputs = [current_revision(model), [pictures.digest_of(image) for image in data.images], settings.fit]

    def train(rows: pa.Table, folder: Path, notes: dict[str, Any]) -> None:
        log.info("Fitting %s to the training rows, as the teacher.", model)
        fit = TrainSettings(**settings.fit.values(), model=model)
        fitting.fit_teacher(data.corpus, rows, data.audit_images, folder, fit, notes)

    return _trained_once(data, inputs, train)


def _trained_once(data: TrainingSet, inputs: object, train: Callable[[pa.Table, Path, dict[str, Any]], None]) -> Path:
    """The teacher's folder, after `train` unless it holds a teacher of the same `inputs` and rows."""
    folder, reviewed = data.corpus.folder / FOLDER, reviewer_rows(data.corpus)
    require_model_folder(folder)
    key = digest(VERSION, inputs, data.corpus.digest(), reviewed.to_pydict(), data.audit_images)
    earlier = StoredModel(folder).record
    if earlier and "inputs" not in earlier:
        raise KddaugError(f"{folder} holds a model of your own; name it with --teacher, or move it away.")
    processes().wait_for_everyone()
    if earlier.get("inputs") == key:
        log.info("Reusing the teacher in %s.", folder)
        return folder

    if earlier and processes().is_main_process:  # It may have taken hours, and configs name it.
        kept = shutil.copytree(folder, f"{folder}-{digest(earlier)[:8]}", dirs_exist_ok=True)
        log.info("The earlier teacher, which had other settings or data, is now in %s.", kept)
    train(pa.concat_tables([data.rows, reviewed]), folder, {"inputs": key, "unseen": digest(data.audit_images)})
    if StoredModel(folder).record.get("inputs") != key:
        raise KddaugError(f"Another run replaced the teacher in {folder} meanwhile; run this command again.")
    return folder
