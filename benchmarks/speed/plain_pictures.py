"""What a practitioner does with a collection of plain pictures, half of them unlabelled.

The models that look at pictures are tiny and random, so these times are the product's own, without any model's.
"""

import csv
import shutil
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

import kddaug_hf
from benchmarks.measuring import COMMAND, FUNCTION, MAP, Timing, command, mapped, timed, timing
from benchmarks.workloads import COLLECTIONS, Workload
from kddaug_hf import Candidate, Corpus
from kddaug_hf.settings.names import CLIP, DETECTOR, TEACHER
from kddaug_hf.transforms import Calibrate, Premises, SimilarQuestions
from tests import tiny_models

_PREVIEWS: dict[str, dict[str, Any]] = {
    "balanced": {"min_confidence": 0, "max_steps": 2},
    "basic": {"object_threshold": 0, "paraphrases": 0, "max_steps": 2},
    "extra": {"object_threshold": 0, "max_steps": 2},
}
_VECTOR_SIZE = 768  # BLIP's.
_FIXED_EVERY = 10


class InstantTeacher:
    """Gives each type of question a common answer."""

    identity = "instant"
    needs = "images"

    def answer(self, pairs: pa.Table) -> list[list[Candidate]]:
        answers = {"number": "2", "other": "white"}
        return [[Candidate(answers.get(kind, "yes"), 0.9)] for kind in pairs["answer_type"].to_pylist()]


@contextmanager
def _tiny_default_models(data: Workload) -> Iterator[None]:
    """A folder in the working directory stands in for the Hub model of that name."""
    folder = data.folder.parent / "tiny-models"
    for name, kind in ((DETECTOR, "owlvit"), (TEACHER, "blip"), (CLIP, "clip")):
        if not (folder / name).exists():
            tiny_models.save(kind, folder / name)
    with chdir(folder):
        yield


def importing_pictures(data: Workload) -> Iterator[Timing]:
    source = data.source
    row = partial(timing, "Import, with unlabelled pictures", "pictures")
    yield row(COMMAND, COLLECTIONS[data.name], command("import", source, out=data.new_folder()))
    yield row(FUNCTION, COLLECTIONS[data.name], timed(kddaug_hf.import_corpus, source, data.new_folder()))


def previews(data: Workload) -> Iterator[Timing]:
    for recipe, options in _PREVIEWS.items():
        corpus = data.copy(data.corpus)
        with _tiny_default_models(data), data.empty_picture_cache() as cache:
            run = timed(kddaug_hf.augment, corpus, recipe=recipe, max_rows=100, **options)
        looked_at = len({path.name for path in cache.rglob("*.safetensors")})
        note = f"looks at {looked_at:,} pictures"
        yield timing(f"Preview, `{recipe}`", "rows", FUNCTION, run.result["rows"], run, note)


def augmenting_pictures(data: Workload) -> Iterator[Timing]:
    """This makes the corpus that the cases below read."""
    corpus = data.copy(data.corpus)
    with _tiny_default_models(data), data.empty_picture_cache():
        run = timed(kddaug_hf.augment, corpus, teacher=InstantTeacher(), min_confidence=0)
    shutil.rmtree(data.folder / "augmented", ignore_errors=True)
    corpus.rename(data.folder / "augmented")
    rows = run.result["rows"]
    yield timing("`augment`, by similar pictures", "rows", FUNCTION, rows, run, f"{rows:,} rows")


def _augmented(data: Workload) -> Path:
    if not (data.folder / "augmented").exists():
        list(augmenting_pictures(data))
    return data.folder / "augmented"


def steps(data: Workload) -> Iterator[Timing]:
    """Each transform's time includes fitting it, and is for a thousand pictures or their pairs."""
    corpus = Corpus(_augmented(data))
    rows, new_rows = corpus.table(), corpus.table("balanced")
    images = corpus.table("images", columns=["image_id"])
    random = np.random.default_rng(0)
    vectors = dict(zip(images[0].to_pylist(), random.normal(size=(len(images), _VECTOR_SIZE)), strict=True))
    audited = new_rows.slice(0, 3000)
    transforms: dict[str, tuple[Callable[[], Any], pa.Table, str]] = {
        "Similar questions": (partial(SimilarQuestions, rows, vectors, allow_sensitive=True), images, "pictures"),
        "Premises": (partial(Premises, InstantTeacher(), rows), new_rows, "pairs"),
        "Calibration": (partial(Calibrate, audited, random.random(len(audited))), new_rows, "pairs"),
    }
    for name, (make, given, unit) in transforms.items():
        given = given.slice(0, len(given) * 1000 // len(images))
        fit = timed(make)
        yield timing(name, unit, FUNCTION, len(given), timed(fit.result, given), f"fitted in {fit.seconds:.1f} s")
        yield timing(name, unit, MAP, len(given), mapped(make(), given))


def sharing(data: Workload) -> Iterator[Timing]:
    """Exports and the review page hold the pictures, cleaned of their metadata."""
    corpus = data.copy(_augmented(data))
    rows = Corpus(corpus).require("balanced")["rows"]
    for kind in ("trl", "llava"):
        run = timed(kddaug_hf.export, corpus, "balanced", data.new_folder(), format=kind)
        yield timing(f"Export, `{kind}`", "rows", FUNCTION, rows, run)
    run = command("export", corpus, "balanced", out=data.new_folder(), format="llava")
    yield timing("Export, `llava`", "rows", COMMAND, rows, run)
    sheet = data.new_folder().with_suffix(".csv")
    yield timing("Export, `csv`", "rows", FUNCTION, rows, timed(kddaug_hf.export, corpus, "balanced", sheet))
    yield timing("Review page", "rows", FUNCTION, rows, timed(kddaug_hf.review, corpus))
    yield timing("Review page", "rows", COMMAND, rows, command("review", corpus))
    _fix_some_answers(sheet)
    run = timed(kddaug_hf.review, corpus, sheet, reviewer="benchmark", reviewer_kind="model")
    yield timing("Applying a review", "rows", FUNCTION, rows, run, f"one in {_FIXED_EVERY} is fixed")


def _fix_some_answers(sheet: Path) -> None:
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    for row in rows[::_FIXED_EVERY]:
        row["answer"] = "purple"
    with sheet.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
