"""Which processes, device and number format a run uses."""

import uuid
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from accelerate.utils import gather_object, parse_flag_from_env

from kddaug_hf.errors import KddaugError


def processes() -> Any:
    """Accelerate's view of this run: the device, this process's rank, and barriers."""
    # Unlike `Accelerator`, the state does not read this variable. A barrier may last as long as an import.
    return PartialState(cpu=parse_flag_from_env("ACCELERATE_USE_CPU"), timeout=timedelta(days=7))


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
