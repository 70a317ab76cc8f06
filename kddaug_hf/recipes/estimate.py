"""`--dry-run`: what a run would make, and about how long it would take on this machine."""

import math
import time
from typing import Any

import pyarrow as pa
import torch

from kddaug_hf.corpus.pictures import PictureStore
from kddaug_hf.digests import lowest_share
from kddaug_hf.errors import KddaugError
from kddaug_hf.hardware import compute_dtype, processes
from kddaug_hf.models.detector import Detector
from kddaug_hf.models.tagger import load_tagger
from kddaug_hf.recipes import balanced, paper, templates
from kddaug_hf.recipes.run import Run
from kddaug_hf.settings.names import DETECTOR
from kddaug_hf.steps.perception import needs_detection
from kddaug_hf.students.classifiers.defaults import first_phase, hidden_size
from kddaug_hf.text.lexicon import Lexicon
from kddaug_hf.training.schedules import with_options
from kddaug_hf.transforms import Compose, Detect, Detections, Nouns, Rules
from kddaug_hf.transforms.detect import PRESENT

# Billions of operations that the default models need, with their measured overheads.
_DETECT, _EMBED, _ENCODE, _ANSWER = 170, 50, 200, 4.5
_NOUNS_CHECKED, _LABELLED_PER_KEPT = 12, 2
_SECONDS_A_STEP = 0.025
_SAMPLE = 16


def estimate(run: Run) -> dict[str, Any]:
    """The counts, and each expensive step with its `items` and `seconds`. No teacher is loaded or trained."""
    if run.settings.recipe == "templates":
        return _templates(run)
    settings, corpus, data = run.settings, run.corpus, run.data
    detects = needs_detection(corpus, "objects", settings)
    if data.rows["nouns"].null_count:
        load_tagger()  # The real run would stop without it.
    rows, kind = _rows(run, detects)
    rate, steps = _speed(compute_dtype(settings.precision)) * processes().num_processes, []

    def step(name: str, items: int, operations: float, seconds: float = 0) -> None:
        steps.append({"name": name, "items": items, "seconds": round(items * operations / rate + seconds, 1)})

    pictures = corpus.require("images")["rows"] if "images" in corpus.configs else 0
    if detects:
        step("detect", pictures, _DETECT)
    if min(settings.kept_share, settings.keep_initial) < 1 and "embeddings" not in corpus.configs:
        step("embed", pictures, _EMBED)
    trains, pretrained = run.plan.trains, len(run.plan.pretrained)

    width, (regions, size) = hidden_size(settings, len(data.rows)), (36, 517)
    if "features" in corpus.configs:
        regions, size = next(corpus.batches("features", columns=["shape"], rows=1))[0][0].as_py()
    answer, look = 2e-9 * width * (2 * width + 2 * min(3000, len(data.rows) / 30) + size), 2e-9 * width * size * regions
    if trains:
        phase = with_options(first_phase(settings, len(data.rows)), settings)
        updates = min(math.ceil(phase.epochs * len(data.rows) / phase.batch_size), phase.max_steps or 2**62)
        step(
            "train a teacher",
            updates * phase.batch_size,
            8 * (answer + look / 2 + 3e-8 * width**2),
            updates * _SECONDS_A_STEP,
        )
    if pretrained:
        step("encode pictures", len(data.images), _ENCODE * pretrained)
        if settings.recipe == "balanced" and not corpus.configs.get("objects", {}).get("annotated"):
            step("noun check", _NOUNS_CHECKED * len(data.images), _ANSWER * pretrained)
    pairs = _LABELLED_PER_KEPT * rows if settings.recipe == "balanced" else min(rows, settings.max_rows or rows)
    step("label", pairs, _ANSWER * pretrained + 3 * answer + look / 10, pairs * 2e-5)
    return {
        "dry_run": True,
        "original_rows": len(data.rows),
        "images": len(data.images),
        "rows": min(rows, settings.max_rows or rows),
        "rows_are": kind,
        "steps": steps,
        "seconds": round(sum(step["seconds"] for step in steps), 1),
    }


def _templates(run: Run) -> dict[str, Any]:
    """From a few scenes."""
    if "scenes" not in run.corpus.configs and needs_detection(run.corpus, "objects", run.settings):
        raise KddaugError(f"Templates need scenes, or objects with attributes, and {run.corpus.name} has neither.")
    scenes, transform, _ = templates.prepare(run)
    started, sample = time.perf_counter(), scenes.slice(0, 1000)
    rows = round(len(transform(sample)) * len(scenes) / len(sample))
    seconds = round((time.perf_counter() - started) * len(scenes) / len(sample), 1)
    return {
        "dry_run": True,
        "original_rows": run.corpus.require("original")["rows"] if run.corpus.has_training_rows else 0,
        "images": len(scenes),
        "rows": min(rows, run.settings.max_rows or rows),
        "rows_are": "exactly" if len(sample) == len(scenes) else "about",
        "steps": [{"name": "templates", "items": len(scenes), "seconds": seconds}],
        "seconds": seconds,
    }


def _rows(run: Run, detects: bool) -> tuple[int, str]:
    settings = run.settings
    if settings.recipe == "balanced":
        return balanced.budget(run), "at most"
    if not detects and settings.kept_share == 1 and not settings.rules_only:
        return paper.make_pairs(run).rows, "exactly"
    rows, detections = _sample(run) if detects else (run.data.rows_with_nouns, run.detections)
    rules = Rules(rows, detections)
    compose = Compose(paper.questions_of(rows, rules, settings)[0], rows, rules, settings.recipe == "basic")
    pairs = compose.count() * len(run.data.images) / len(detections.images)
    return round(settings.kept_share * pairs), "about"


def _sample(run: Run) -> tuple[pa.Table, Detections]:
    """The training rows with their nouns, and what the detector finds in a few pictures."""
    settings, pictures = run.settings, PictureStore(run.corpus)
    images = lowest_share(run.data.images, min(1, _SAMPLE / len(run.data.images)), settings.seed)
    detector = Detector(settings.detector or DETECTOR, run.data.detector_nouns(), settings.precision)
    lexicon, threshold = Lexicon(detector.nouns), settings.object_threshold or PRESENT
    return Nouns(lexicon)(run.data.rows), Detections(
        Detect(detector)(pictures.table(images)), images, lexicon, threshold
    )


def _speed(dtype: torch.dtype) -> float:
    """Billions of operations a second, in a matrix product of a transformer's size."""
    inputs, weights = (torch.ones(rows, 768, dtype=dtype, device=processes().device) for rows in (1024, 3072))
    seconds = []
    for _ in range(8):
        started = time.perf_counter()
        (inputs @ weights.T)[0, 0].item()
        seconds.append(time.perf_counter() - started)
    return 2e-9 * 1024 * 768 * 3072 / sorted(seconds)[len(seconds) // 2]
