"""The training loop, for one process or many."""

import math
import time
from functools import partial
from itertools import tee
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs, DistributedType
from torch import nn

from kddaug_hf.errors import KddaugError
from kddaug_hf.hardware import keep_freed_memory, processes, require_shared
from kddaug_hf.models.updn import UpDn
from kddaug_hf.progress import bar, log
from kddaug_hf.training.batches import TrainingRows
from kddaug_hf.training.checkpoint import load_checkpoint, save_checkpoint
from kddaug_hf.training.defaults import Phase
from kddaug_hf.training.objectives import Objective

CHECKPOINT_SECONDS = 30
_CHECK_STEPS = 20
_GRADIENT_NORM = 0.25


def fit(
    model: nn.Module,
    data: TrainingRows,
    objective: Objective,
    phase: Phase,
    dtype: torch.dtype,
    checkpoint: Path,
) -> dict[str, Any]:
    """Train `model` in place, from `checkpoint` if that exists. Returns the phase's rows seen, steps and seconds.

    The batch, the dropout and the rate of a step depend only on its number, so a resumed run ends
    with the weights of an undisturbed one.
    """
    keep_freed_memory()
    require_shared(checkpoint.parent)
    device, rank, ranks = processes().device, processes().process_index, processes().num_processes
    steps = phase.steps(len(data))
    if len(data) // math.ceil(len(data) / phase.batch_size) < ranks:
        raise KddaugError(f"A batch has fewer rows than there are processes ({ranks}); raise --batch-size.")

    new_optimizer = partial(torch.optim.Adam, fused=True) if phase.one_answer else torch.optim.Adamax
    optimizer = new_optimizer(model.to(device).parameters(), phase.learning_rate)
    progress: dict[str, float] = {"steps": 0, "rows": 0, "seconds": 0}
    if checkpoint.exists():
        progress = load_checkpoint(checkpoint, model, optimizer)
        log.info("%s: continuing from step %d of %d.", phase.name, progress["steps"], steps)
    processes().wait_for_everyone()
    parallel = _replicated(model).train()

    first, started = int(progress["steps"]), time.monotonic() - progress["seconds"]
    saved, losses = time.monotonic(), []
    order, ahead = tee(data.batches(phase, first))
    batches = data.load((np.array_split(rows, ranks)[rank] for rows in ahead), device, dtype)
    for step, (rows, batch) in enumerate(
        zip(bar(phase.name, order, total=steps, done=first), batches, strict=True), first
    ):
        torch.manual_seed(int(np.random.default_rng([phase.seed, step, rank]).integers(2**63)))
        for group in optimizer.param_groups:
            group["lr"] = phase.learning_rate * min(1, (steps - step) / max(1, phase.decay_share * steps))
        pending = objective(parallel, batch, np.random.default_rng([phase.seed, step]))
        while True:
            with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
                loss = next(pending, None)
            if loss is None:
                break
            (loss * (len(batch.rows) * ranks / len(rows))).backward()
            nn.utils.clip_grad_norm_(model.parameters(), _GRADIENT_NORM)
            optimizer.step()
            optimizer.zero_grad()
            losses.append(loss.detach())

        progress = {"steps": step + 1, "rows": progress["rows"] + len(rows), "seconds": time.monotonic() - started}
        finished = step + 1 == steps
        if finished or (step + 1) % _CHECK_STEPS == 0:  # Reading a loss makes a GPU wait, so not at every step.
            mean_loss, losses = torch.stack(losses).mean().item(), []
            if not math.isfinite(mean_loss + sum(weights.sum().item() for weights in model.parameters())):
                raise KddaugError(f"Training diverged by step {step + 1} (loss {mean_loss}); lower the learning rate.")
            if processes().is_main_process and (finished or time.monotonic() - saved >= CHECKPOINT_SECONDS):
                save_checkpoint(checkpoint, model, None if finished else optimizer, progress)
                log.info("%s: step %d of %d, loss %.3f.", phase.name, step + 1, steps, mean_loss)
                saved = time.monotonic()

    processes().wait_for_everyone()
    model.eval()
    counts = {name: int(progress[name]) for name in ("rows", "steps")}
    return {
        "name": phase.name,
        **counts,
        "processes": ranks,
        "seconds": round(progress["seconds"], 2),
        "resumed_from": first,
    }


def _replicated(model: nn.Module) -> nn.Module:
    """`model`, with its gradients averaged over the processes. Alone, it leaves a caller's `Accelerator` untouched."""
    if processes().num_processes == 1:
        return model
    # Only UpDn is known to use all its weights at every step.
    syncing = DistributedDataParallelKwargs(find_unused_parameters=not isinstance(model, UpDn))
    accelerator = Accelerator(mixed_precision="no", cpu=processes().device.type == "cpu", kwargs_handlers=[syncing])
    if accelerator.distributed_type in (DistributedType.DEEPSPEED, DistributedType.FSDP, DistributedType.MEGATRON_LM):
        raise KddaugError("Each process holds the whole model; launch without DeepSpeed, FSDP and Megatron.")
    return accelerator.prepare(model)
