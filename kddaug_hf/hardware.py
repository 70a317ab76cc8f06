"""Which processes, device and number format a run uses."""

import ctypes
import platform
from datetime import timedelta
from typing import Any

import torch
from accelerate import PartialState
from accelerate.utils import parse_flag_from_env


def processes() -> Any:
    """Accelerate's view of this run: the device, this process's rank, and barriers."""
    # Unlike `Accelerator`, the state does not read this variable. A barrier may last as long as an import.
    return PartialState(cpu=parse_flag_from_env("ACCELERATE_USE_CPU"), timeout=timedelta(days=7))


def compute_dtype(precision: str | None) -> torch.dtype:
    """The dtype for `precision`. By default bfloat16, unless the hardware would emulate it, which is slower."""
    if precision is None:
        kind = processes().device.type
        if kind == "cpu":
            native = any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))
        else:
            native = kind == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        precision = "bf16" if native else "fp32"
    return torch.bfloat16 if precision == "bf16" else torch.float32


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks. Fetching them anew from the system can take a third of a training step."""
    if platform.libc_ver()[0] == "glibc":
        most_mappings, trim_threshold = -4, -1
        ctypes.CDLL(None).mallopt(most_mappings, 0)
        ctypes.CDLL(None).mallopt(trim_threshold, 1 << 30)
