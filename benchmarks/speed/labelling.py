"""Labelling with a trained teacher pair, and scoring a model."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch

import kddaug_hf
from benchmarks.measuring import COMMAND, FUNCTION, MAP, PLAIN, Timing, command, mapped, timed, timing
from benchmarks.plain.updn import PlainLabeller, PlainUpDn, largest_difference
from benchmarks.workloads import Workload
from kddaug_hf.cli.process import keep_freed_memory
from kddaug_hf.corpus.features import FeatureStore
from kddaug_hf.hardware import processes
from kddaug_hf.models.predictor import Predictor
from kddaug_hf.models.storage import StoredModel
from kddaug_hf.students.updn.network import UpDn
from kddaug_hf.transforms import Label

_PLAIN_BATCH, _PLAIN_PAIRS = 512, 8192


def unlabelled(data: Workload, corpus: Path) -> tuple[Path, list[Path]]:
    """A copy of `corpus` whose pairs are made, but not yet labelled, and the files of those pairs."""
    copy = data.copy(corpus, "nouns", "features", "pairs")
    for folder in (copy / ".work/pairs").iterdir():
        if folder.is_dir() and not (folder / "index.json").exists():
            shutil.rmtree(folder)
    return copy, sorted(copy.glob(".work/pairs/*/*.parquet"))


def _batches(rows: pa.Table) -> list[pa.Table]:
    return [rows.slice(start, _PLAIN_BATCH) for start in range(0, len(rows), _PLAIN_BATCH)]


def _teacher(data: Workload) -> UpDn:
    return cast(UpDn, StoredModel(data.teacher).load()).to(processes().device)


def labelling(data: Workload) -> Iterator[Timing]:
    """The command's and the function's times include reading the pairs and writing the rows."""
    corpus, teacher = kddaug_hf.Corpus(data.augmented), _teacher(data)
    features, rows = FeatureStore(corpus), corpus.table()
    pairs = pa.concat_tables(map(pq.read_table, unlabelled(data, corpus.folder)[1]))
    sample = np.random.default_rng(0).permutation(len(pairs))[:_PLAIN_PAIRS]
    label, batches = PlainLabeller(teacher, features, rows), _batches(pairs.take(sample))
    keep_freed_memory()  # As the command does, so that the plain way and the function gain from it too.
    label(batches[0])  # Warm up.
    plain = timed(lambda: [scores for batch in batches for scores in label(batch)])

    for feature, precision in (("Labelling", None), ("Labelling, float32", "fp32")):
        yield timing(feature, "pairs", PLAIN, len(sample), plain)
        options = data.recipe | {"precision": precision, "max_rows": None}
        run = command("augment", unlabelled(data, corpus.folder)[0], **options)
        gap = largest_difference(kddaug_hf.Corpus(run.result["corpus"]).table("basic").take(sample), plain.result)
        yield timing(feature, "pairs", COMMAND, len(pairs), run.step("label"), f"scores within {gap:.0e}")
        run = timed(kddaug_hf.augment, unlabelled(data, corpus.folder)[0], **options)
        yield timing(feature, "pairs", FUNCTION, len(pairs), run.step("label"))
        yield timing(
            feature, "pairs", MAP, len(pairs), mapped(Label([Predictor(teacher, features, precision)], rows), pairs)
        )


def evaluation(data: Workload) -> Iterator[Timing]:
    """The command's and the function's times include loading the model and scoring the answers."""
    corpus = kddaug_hf.Corpus(data.corpus)
    rows, where = corpus.table(), (data.teacher, data.corpus)
    yield timing("Evaluation", "rows", COMMAND, len(rows), command("evaluate", *where, split="train"))
    yield timing("Evaluation", "rows", FUNCTION, len(rows), timed(kddaug_hf.evaluate, *where, split="train"))
    model, features, sample = _teacher(data), FeatureStore(corpus), rows[:_PLAIN_PAIRS]

    @torch.no_grad()
    def answer(batch: pa.Table) -> list[int]:
        seen = features.gather(features.positions(batch["image_id"].to_pylist()))
        return PlainUpDn(model)(model.tokenize(batch["question"].to_pylist()), *seen).logits.argmax(1).tolist()

    yield timing("Evaluation", "rows", PLAIN, len(sample), timed(list, map(answer, _batches(sample))))
