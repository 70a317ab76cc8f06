"""Training a student: on the original rows, then perhaps on augmented ones, or on any table of rows."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from kddaug_hf.corpus.store import Corpus
from kddaug_hf.digests import digest
from kddaug_hf.hardware import compute_dtype, processes
from kddaug_hf.models.storage import StoredModel, require_model_folder, save_model
from kddaug_hf.pipeline.training_set import TrainingSet
from kddaug_hf.settings.training import FROM_SCRATCH, TrainSettings
from kddaug_hf.students.base import Student
from kddaug_hf.students.kinds import named_kind, with_default_model
from kddaug_hf.training.phase import Phase
from kddaug_hf.training.record import held_out_scores, training_record
from kddaug_hf.training.schedules import augmented_phase, with_options, with_schedule
from kddaug_hf.training.seen_rows import SeenRows, require_unseen
from kddaug_hf.training.trainer import fit

VERSION = 2  # Part of every checkpoint's name. Raise it when the same input would train to other weights.


def train_student(corpus: Corpus, out: Path, settings: TrainSettings, score: bool = True) -> list[dict[str, Any]]:
    """Train the student that `settings` describe, and save it in `out`. Returns each phase's summary."""
    require_model_folder(out)
    rows = TrainingSet(corpus).rows
    settings = with_default_model(corpus, settings)
    kind = named_kind(settings)
    settings = with_schedule(kind, corpus, settings)
    kind.prepare(corpus, settings)

    phases = []
    start = None
    seen_before = None
    if settings.init:
        stored = StoredModel(settings.init)
        require_unseen(stored, corpus)
        seen_before = SeenRows.load(stored)
        student = kind.load(stored, settings)
        start = stored.describe()
    else:
        student = kind.new(corpus, rows, settings)
        if settings.schedule not in FROM_SCRATCH:
            phase = with_options(student.first_phase(settings, len(rows)), settings)
            phases.append(_train_phase(student, corpus, [rows], corpus.digest(), phase, settings))
    if settings.augmented:
        configs, phase = augmented_phase(student, corpus, settings)
        tables: Iterable[pa.Table] = [rows]
        # A control goes on with its first loss, since the plain loss would undo any debiasing.
        if settings.init or not settings.control:
            student = student.for_new_rows(corpus, configs, settings)
            tables = chain.from_iterable(corpus.batches(config, columns=student.columns) for config in configs)
        rows_digest = digest([corpus.digest(config) for config in configs])
        phases.append(_train_phase(student, corpus, tables, rows_digest, phase, settings))

    new_configs = [settings.augmented] if settings.augmented and not settings.control else []
    seen = SeenRows.of_training(corpus, rows, new_configs, seen_before)
    record = training_record(student, corpus, settings, phases) | {"start": start}
    _save(student, corpus, out, settings, record, seen, score)
    return phases


def train_on_rows(
    corpus: Corpus,
    rows: pa.Table,
    out: Path,
    settings: TrainSettings,
    notes: dict[str, Any] | None = None,
    score: bool = False,
) -> Student:
    """Train a new student on `rows`, which are about the images of `corpus`, and save it in `out`.

    `notes` are added to its training record. With `score`, so are its scores on the corpus's held-out splits.
    """
    require_model_folder(out)
    settings = with_default_model(corpus, settings)
    kind = named_kind(settings)
    kind.prepare(corpus, settings)
    student = kind.new(corpus, rows, settings)
    phase = with_options(student.first_phase(settings, len(rows)), settings)
    rows_digest = digest(rows.select(student.columns or rows.column_names).to_pydict())
    summary = _train_phase(student, corpus, [rows], rows_digest, phase, settings)
    record = training_record(student, corpus, settings, [summary]) | (notes or {})
    _save(student, corpus, out, settings, record, SeenRows.of_training(corpus, rows, []), score)
    return student


def _train_phase(
    student: Student,
    corpus: Corpus,
    tables: Iterable[pa.Table],
    rows_digest: str,
    phase: Phase,
    settings: TrainSettings,
) -> dict[str, Any]:
    """The checkpoint is named after all that the phase depends on, so a phase that was run before is not run again."""
    examples = student.examples(corpus, tables, settings)
    dtype = compute_dtype(settings.precision)
    inputs = [rows_digest, corpus.digest(student.needs), student.identity, examples.identity]
    checkpoint = corpus.work / "checkpoints" / f"{digest(VERSION, inputs, phase, dtype, settings.dropout)}.safetensors"
    return {
        **fit(student, examples, phase, dtype, checkpoint),
        "epochs": round(phase.epochs, 3),
        "batch_size": phase.batch_size,
        "learning_rate": phase.learning_rate,
        "precision": str(dtype).removeprefix("torch."),
        **examples.summary(),
    }


def _save(
    student: Student,
    corpus: Corpus,
    out: Path,
    settings: TrainSettings,
    record: dict[str, Any],
    seen: SeenRows,
    score: bool,
) -> None:
    def write_files(folder: Path) -> None:
        student.save(folder)
        seen.save(folder)

    if processes().is_main_process:
        scores = held_out_scores(student, corpus, settings, seen) if score else []
        save_model(write_files, out, record | {"scores": scores})
    processes().wait_for_everyone()
