"""Training the engine, on CLEVR's programs."""

from collections.abc import Iterator

import numpy as np

import kddaug_hf
from benchmarks.measuring import Timing, on_gpu
from benchmarks.plain.engine import PlainEngine
from benchmarks.speed.training import plainly, trained
from benchmarks.workloads import Workload
from kddaug_hf.corpus.writer import update_corpus
from kddaug_hf.pipeline.grids import require_grid
from kddaug_hf.settings.names import ATTRIBUTES
from kddaug_hf.settings.training import TrainSettings

_GRID = (1024, 14, 14)


def engine(data: Workload) -> Iterator[Timing]:
    """The paper's engine on random features, whose values do not change the time, or the compact one on attributes."""
    kddaug_hf.import_corpus(data.shared / "data/clevr", folder := data.folder / "clevr")
    corpus = kddaug_hf.Corpus(folder)
    if data.sizes:
        with update_corpus(folder) as update:
            update.replace("grid", model={"name": "random", "revision": "random"})
            for i, image in enumerate(corpus.table()["image_id"].unique().to_pylist()):
                values = np.random.default_rng(i).random(_GRID, "f4").astype("f2").ravel()
                update.split("grid").append_row(image_id=image, values=values, shape=_GRID)
        corpus.reload()
    else:
        require_grid(corpus, ATTRIBUTES, None)
    steps, plain_steps = (30, 8) if data.sizes and not on_gpu() else (300, 40)
    settings = TrainSettings(model="engine", compact=not data.sizes)
    yield from trained(data, "Engine", folder, model="engine", compact=settings.compact, max_steps=steps)
    yield plainly(data, "Engine", PlainEngine, corpus, "original", settings, plain_steps)
