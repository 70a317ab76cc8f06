"""What the command decides for its whole process. A library may not, so no Python function of ours does."""

import ctypes
import gc
import logging
import os
import platform
import sys

_MOST_MAPPINGS, _TRIM_THRESHOLD = -4, -1  # glibc's numbers for these settings.


def set_up_process() -> None:
    # transformers would fetch a second copy of old weights, in a thread that keeps the command from ending.
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
    # torch's threads would spin for milliseconds at each barrier, which is many times slower on a busy machine.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "1000")
    # By default, every few batches of records have Python search all that was fitted for cycles.
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    if "" not in sys.path:  # --student may name a module in the current folder.
        sys.path.append("")
    keep_freed_memory()


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks. Fetching them anew from the system can take a third of a training step."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_MOST_MAPPINGS, 0)
        ctypes.CDLL(None).mallopt(_TRIM_THRESHOLD, 1 << 30)


def report_progress(is_main_process: bool) -> None:
    """Send our progress to standard error, in place of the libraries' bars and notes."""
    for name in ("HF_DATASETS_DISABLE_PROGRESS_BARS", "HF_HUB_DISABLE_PROGRESS_BARS"):
        os.environ.setdefault(name, "1")
    for name in ("TRANSFORMERS_VERBOSITY", "HF_HUB_VERBOSITY"):
        os.environ.setdefault(name, "error")
    log = logging.getLogger("kddaug_hf")
    log.handlers, log.propagate = [logging.StreamHandler(sys.stderr)], False
    log.setLevel(logging.INFO if is_main_process else logging.ERROR)
