"""Time a training step of the engine at the paper's size against one sample at a time in float32.

    python -m benchmarks.engine CLEVR WORK

The programs are CLEVR's. The 1024 x 14 x 14 features are random, since their values do not change the time.
"""

from functools import partial
from itertools import islice
from statistics import median

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

import kddaug_hf
from benchmarks.plain import engine_forward
from benchmarks.running import paths_parser, timed
from kddaug_hf.corpus.features import FeatureStore
from kddaug_hf.corpus.writer import update_corpus
from kddaug_hf.hardware import compute_dtype, keep_freed_memory, processes
from kddaug_hf.models.engine import Engine
from kddaug_hf.settings import TrainSettings
from kddaug_hf.training.batches import Batch, TrainingRows
from kddaug_hf.training.defaults import first_phase
from kddaug_hf.training.vocabularies import new_student

GRID = (1024, 14, 14)
_WARM_UP = 3


def main() -> None:
    parser = paths_parser(__doc__, "clevr", "work")
    parser.add_argument("--steps", type=int, default=8)
    args = parser.parse_args()
    keep_freed_memory()  # As training does. The plain way gains from it too.
    kddaug_hf.import_corpus(args.clevr, args.work / "all")
    corpus = kddaug_hf.Corpus(kddaug_hf.subset(args.work / "all", args.work / "some", 0.1)["corpus"])
    rows, random, device = corpus.table(), np.random.default_rng(0), processes().device
    with update_corpus(corpus.folder) as update:
        update.replace("grid", model={"name": "random", "revision": "random"})
        for image in rows["image_id"].unique().to_pylist():
            update.split("grid").append_row(image_id=image, values=random.random(GRID).astype("f2").ravel(), shape=GRID)
    corpus.reload()
    grid, settings = FeatureStore(corpus, "grid"), TrainSettings(model="engine", compact=False)
    model = new_student(corpus, rows, grid, settings).to(device)
    assert isinstance(model, Engine)
    data, phase = TrainingRows([rows], model, grid), first_phase(settings, len(rows), model=model)
    optimizer = torch.optim.Adam(model.parameters(), 0.0, fused=True)

    def plain(batch: Batch) -> Tensor:
        return engine_forward(model, batch.inputs["input_ids"], batch.inputs["features"][batch.inputs["image_index"]])

    def step(chosen: np.ndarray, dtype: torch.dtype, batched: bool) -> tuple[Tensor, list[Tensor]]:
        batch = data.batch(chosen, device, dtype)
        optimizer.zero_grad()
        with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
            logits = model(**batch.inputs).logits if batched else plain(batch)
        F.cross_entropy(logits, batch.targets).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 0.25)
        optimizer.step()
        return logits.detach().cpu(), [weights.grad for weights in model.parameters() if weights.grad is not None]

    ways = {
        "plain, float32": (torch.float32, False),
        "float32": (torch.float32, True),
        "default": (compute_dtype(None), True),
    }
    seconds, errors = {name: list[float]() for name in ways}, {name: np.zeros(2) for name in ways}
    for chosen in islice(data.batches(phase, 0), _WARM_UP + args.steps):
        results = {name: timed(partial(step, chosen, *way)) for name, way in ways.items()}
        true_logits, true_gradients = results["plain, float32"][0]
        for name, ((logits, gradients), taken) in results.items():
            seconds[name].append(taken)
            gap = max((ours - true).abs().max().item() for ours, true in zip(gradients, true_gradients, strict=True))
            errors[name] = np.maximum(errors[name], [(logits - true_logits).abs().max().item(), gap])
    print(
        f"Batches of {phase.batch_size}, up to {phase.rows_per_image} rows an image; after {_WARM_UP} steps of warm-up"
    )
    for name, times in seconds.items():
        ratio = median(seconds["plain, float32"][_WARM_UP:]) / median(times[_WARM_UP:])
        gaps = "logits within {:.0e}, gradients within {:.0e}".format(*errors[name])
        print(f"{name}: {median(times[_WARM_UP:]):.2f} s, {ratio:.1f}x; {gaps}")


if __name__ == "__main__":
    main()
