"""Seeding torch without disturbing the caller."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from kddaug_hf.hardware import processes


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Within the block, torch draws from `seed`, on the CPU and on this process's device. Then it goes on as before."""
    device = processes().device
    accelerators = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(accelerators, device_type=device.type):
        torch.default_generator.manual_seed(seed)
        if accelerators:
            torch.get_device_module(device).manual_seed(seed)
        yield
