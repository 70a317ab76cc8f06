"""The training loop, for one process or many."""

import math
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate.utils import broadcast, reduce
from torch import Tensor, nn

from kddaug_hf.errors import KddaugError
from kddaug_hf.hardware import processes, require_shared
from kddaug_hf.progress import bar, log
from kddaug_hf.students.base import Student
from kddaug_hf.training.checkpoint import load_checkpoint, save_checkpoint
from kddaug_hf.training.examples import Examples
from kddaug_hf.training.muon import Muon
from kddaug_hf.training.phase import Phase
from kddaug_hf.training.randomness import seeded

CHECKPOINT_SECONDS = 30
_CHECK_STEPS, _OVERDUE_SECONDS = 20, 60
MicroBatches = list[tuple[Any, float]]  # Each with its share of the step's rows.


def fit(student: Student, examples: Examples, phase: Phase, dtype: torch.dtype, checkpoint: Path) -> dict[str, Any]:
    """Train `student` in place, from `checkpoint` if that exists. Returns the phase's rows seen, steps and seconds.

    The batch, the dropout and the rate of a step depend only on its number, so a resumed run ends
    with the weights of an undisturbed one.
    """
    require_shared(checkpoint.parent)
    state, steps = processes(), phase.steps(len(examples))
    if len(examples) // math.ceil(len(examples) / phase.batch_size) < state.num_processes:
        raise KddaugError(
            f"A batch has fewer rows than there are processes ({state.num_processes}); raise --batch-size."
        )

    network = student.network.to(state.device).train()
    parameters = [weights for weights in network.parameters() if weights.requires_grad]
    optimizer = Muon(parameters, phase.learning_rate) if phase.uses_muon else student.optimizer(phase.learning_rate)
    full_rates = [group["lr"] for group in optimizer.param_groups]
    progress: dict[str, float] = {"steps": 0, "rows": 0, "seconds": 0}
    if checkpoint.exists():
        progress = load_checkpoint(checkpoint, network, optimizer)
    first = int(progress["steps"])
    _announce(phase, len(examples), first)
    state.wait_for_everyone()
    broadcast([weights.data for weights in parameters])

    started = time.monotonic() - progress["seconds"]
    saved, losses = time.monotonic(), []
    batches = _read_ahead(examples, islice(examples.order(phase, first), steps - first), phase)
    rows_bar = bar(f"Training rows ({phase.name})", total=phase.rows_seen(len(examples)), done=int(progress["rows"]))
    for step, (rows, micro_batches) in enumerate(batches, first):
        for group, rate in zip(optimizer.param_groups, full_rates, strict=True):
            group["lr"] = rate * phase.rate_factor(step, steps)
        with seeded(int(np.random.default_rng([phase.seed, step, state.process_index]).integers(2**63))):
            for loss in _backward_passes(examples, micro_batches, [phase.seed, step], dtype):
                _sum_gradients(parameters)
                nn.utils.clip_grad_norm_(parameters, phase.gradient_norm)
                optimizer.step()
                optimizer.zero_grad()
                losses.append(loss * state.num_processes)
        rows_bar.update(rows)

        progress = {"steps": step + 1, "rows": progress["rows"] + rows, "seconds": time.monotonic() - started}
        finished, unsaved_seconds = step + 1 == steps, time.monotonic() - saved
        # Reading a loss makes a GPU wait, so quick steps are checked only now and then.
        if finished or (step + 1) % _CHECK_STEPS == 0 or unsaved_seconds >= _OVERDUE_SECONDS:
            mean_loss, losses = torch.stack(losses).mean().item(), []
            if not math.isfinite(mean_loss + sum(weights.sum().item() for weights in parameters)):
                raise KddaugError(f"Training diverged by step {step + 1} (loss {mean_loss}); lower the learning rate.")
            if finished or unsaved_seconds >= CHECKPOINT_SECONDS:
                if state.is_main_process:
                    save_checkpoint(checkpoint, network, None if finished else optimizer, progress)
                    log.info("%s: step %d of %d, loss %.3f.", phase.name, step + 1, steps, mean_loss)
                saved = time.monotonic()

    rows_bar.close()
    state.wait_for_everyone()
    network.eval()
    return {
        "name": phase.name,
        "rows": int(progress["rows"]),
        "steps": int(progress["steps"]),
        "processes": state.num_processes,
        "seconds": round(progress["seconds"], 2),
        "resumed_from": first,
    }


def _announce(phase: Phase, rows: int, first_step: int) -> None:
    steps = phase.steps(rows)
    if first_step == steps:
        log.info("The %s phase was trained before, and is reused.", phase.name)
    elif first_step:
        log.info("Continuing the %s phase from step %d of %d.", phase.name, first_step, steps)
    else:
        log.info("Training the %s phase on %s rows, in %s steps.", phase.name, f"{rows:,}", f"{steps:,}")


def _read_ahead(examples: Examples, order: Iterable[np.ndarray], phase: Phase) -> Iterator[tuple[int, MicroBatches]]:
    """Each step's number of rows, and this process's part of them. A thread reads it during the step before."""
    state = processes()

    def read(rows: np.ndarray) -> tuple[int, MicroBatches]:
        own = np.array_split(rows, state.num_processes)[state.process_index]
        parts = np.array_split(own, math.ceil(len(own) / (phase.micro_batch_size or len(own))))
        return len(rows), [(examples.batch(part), len(part) / len(rows)) for part in parts]

    with ThreadPoolExecutor(1) as reader:
        reads = (reader.submit(read, rows) for rows in order)
        for current, _ in pairwise(chain(reads, [None])):
            assert current is not None
            yield current.result()


def _backward_passes(examples: Examples, parts: MicroBatches, seed: list[int], dtype: torch.dtype) -> Iterator[Tensor]:
    """For each of the objective's losses in turn: add up its gradients over the micro-batches, and yield it."""
    device = processes().device
    pending = [(examples.losses(batch, np.random.default_rng(seed)), share) for batch, share in parts]
    while True:
        total = torch.zeros((), device=device)
        for losses, share in pending:
            with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
                loss = next(losses, None)
            if loss is None:
                return
            (loss * share).backward()
            total += loss.detach() * share
        yield total


def _sum_gradients(parameters: list[nn.Parameter]) -> None:
    """Over the processes. Unlike `DistributedDataParallel`, this lets a loss call any part of the network."""
    if processes().num_processes == 1:
        return
    gradients = [torch.zeros_like(weights) if weights.grad is None else weights.grad for weights in parameters]
    used = torch.tensor([weights.grad is not None for weights in parameters]).to(gradients[0])
    sums = reduce(torch.cat([used, *(gradient.flatten() for gradient in gradients)]), "sum")
    used, *gradients = sums.split([len(parameters), *(weights.numel() for weights in parameters)])
    for weights, gradient, users in zip(parameters, gradients, used.tolist(), strict=True):
        weights.grad = torch.empty_like(weights).copy_(gradient.view(weights.shape)) if users else None
