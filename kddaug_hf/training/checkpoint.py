"""A phase's state, in one safetensors file that any number of processes can resume from."""

from collections import defaultdict
from pathlib import Path

import torch
import xxhash
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.optim import Optimizer

from kddaug_hf.atomic import atomic_file


def trained_state(network: nn.Module) -> dict[str, Tensor]:
    """Its weights and buffers, without the frozen weights."""
    frozen = {name for name, weights in network.named_parameters(remove_duplicate=False) if not weights.requires_grad}
    return {name: tensor for name, tensor in network.state_dict().items() if name not in frozen}


def weights_digest(state: dict[str, Tensor]) -> str:
    hashed = xxhash.xxh3_128()
    for name in sorted(state):
        hashed.update(state[name].cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    return hashed.hexdigest()


def save_checkpoint(path: Path, model: nn.Module, optimizer: Optimizer | None, progress: dict[str, float]) -> None:
    """Without `optimizer`, only the weights of a finished phase."""
    tensors = {f"model/{name}": tensor for name, tensor in trained_state(model).items()}
    for index, state in optimizer.state_dict()["state"].items() if optimizer else ():
        tensors |= {f"{index}/{name}": tensor for name, tensor in state.items()}
    with atomic_file(path) as temporary:
        copies = {name: tensor.to("cpu", copy=True) for name, tensor in tensors.items()}
        save_file(copies, temporary, {name: repr(value) for name, value in progress.items()})


def load_checkpoint(path: Path, model: nn.Module, optimizer: Optimizer) -> dict[str, float]:
    """Restore the weights and the optimiser, and return the progress that was saved with them."""
    groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
    with safe_open(path, "pt") as file:
        for key in file.keys():  # noqa: SIM118 (it is not a dict)
            group, name = key.split("/")
            groups[group][name] = file.get_tensor(key).clone()
        progress = {name: float(value) for name, value in file.metadata().items()}
    model.load_state_dict(groups.pop("model"), strict=False)
    optimizer.load_state_dict({**optimizer.state_dict(), "state": {int(i): state for i, state in groups.items()}})
    return progress
