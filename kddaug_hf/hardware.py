"""Which processes, device and number format a run uses."""

import copy
import os
import uuid
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from accelerate.utils import gather_object, parse_flag_from_env

from kddaug_hf.errors import KddaugError


def processes() -> Any:
    """Accelerate's view of this run: the device, this process's rank, and barriers.

    A Mac computes on its CPU unless `ACCELERATE_TORCH_DEVICE` is `mps`. That backend compiles and keeps a program for
    each shape of tensor, and nearly every batch of ours has new shapes, so its memory would grow without limit.
    """
    # Unlike `Accelerator`, the state does not read this variable. A barrier may last as long as an import.
    state = PartialState(cpu=parse_flag_from_env("ACCELERATE_USE_CPU"), timeout=timedelta(days=7))
    if state.device.type == "mps" and "ACCELERATE_TORCH_DEVICE" not in os.environ:
        state = copy.copy(state)  # The original is shared with the caller's own training.
        state.device = torch.device("cpu")
    return state


def require_shared(folder: Path) -> None:
    """Refuse processes that do not all see one `folder`. They would resume from different steps, and hang."""
    if processes().num_processes == 1:
        return
    folder.mkdir(parents=True, exist_ok=True)
    (mark := folder / f".{uuid.uuid4().hex}").touch()
    shared = all(gather_object([all((folder / name).exists() for name in gather_object([mark.name]))]))
    mark.unlink()
    if not shared:
        raise KddaugError(
            f"The processes do not all see the same {folder}. Put the corpus on a file system that the machines "
            "share; for one on the Hub, put HF_ASSETS_CACHE there."
        )


def number_format(precision: str | None) -> str:
    """What `precision` comes to on this hardware: bf16, int8 or fp32.

    By default bf16, unless the hardware would emulate it, which is slower. Failing that int8, where that is fast.
    """
    if precision == "int8" and not has_fast_int8():
        raise KddaugError("--precision int8 is for runs on an x86 CPU with AVX2. Leave it out, or choose fp32.")
    if precision is not None:
        return precision
    if _has_native_bfloat16():
        return "bf16"
    return "int8" if has_fast_int8() else "fp32"


def compute_dtype(precision: str | None) -> torch.dtype:
    """The dtype of a model's weights and states. Under int8 it is float32: only a vision tower's products differ."""
    return torch.bfloat16 if number_format(precision) == "bf16" else torch.float32


def _has_native_bfloat16() -> bool:
    kind = processes().device.type
    if kind == "cpu":
        return uses_avx512() and any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))
    return kind == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


def uses_avx512() -> bool:
    """Whether the CPU has it, and `ATEN_CPU_CAPABILITY` does not hold torch to less."""
    return torch.backends.cpu.get_cpu_capability() == "AVX512"


def has_fast_int8() -> bool:
    """Whether this process computes on a CPU for which oneDNN has fast products of 8-bit integers."""
    has_avx2 = torch.cpu.get_capabilities().get("avx2", False)
    return processes().device.type == "cpu" and has_avx2 and torch.backends.mkldnn.is_available()
