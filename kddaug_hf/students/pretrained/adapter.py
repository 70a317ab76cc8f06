"""A LoRA adapter on a pretrained network, through PEFT."""

from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
lazy from peft import LoraConfig, PeftModel, get_peft_model, get_peft_model_state_dict

from kddaug_hf.errors import KddaugError, first_line
from kddaug_hf.models.answering import AnsweringNetwork
from kddaug_hf.training.randomness import seeded

WEIGHTS = "adapter_model.safetensors"


def new_adapter(network: AnsweringNetwork, rank: int | None, seed: int) -> Any:
    """Put untrained LoRA layers into the network. Returns the `PeftModel` around its module."""
    defaults = network.defaults
    rank = rank or defaults.lora_rank
    # The ratio of alpha to rank scales the adapter's effect, so the default learning rate suits any rank.
    alpha = rank * defaults.lora_alpha // defaults.lora_rank
    with seeded(seed):
        adapted = get_peft_model(
            network.module, LoraConfig(r=rank, lora_alpha=alpha, target_modules=list(network.lora_targets))
        )
    network.is_tuned = True
    return adapted.eval()


def load_adapter(network: AnsweringNetwork, folder: Path, name: str) -> Any:
    """Put the adapter that was saved in `folder` into the network. Returns the `PeftModel` around its module."""
    try:
        with safe_open(folder / WEIGHTS, "pt") as file:  # Without this file, PEFT would look for a pickle.
            saved = set(file.keys())
        with seeded(0):
            adapted = PeftModel.from_pretrained(network.module, str(folder), is_trainable=True)
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise KddaugError(f"The adapter in {name} cannot be loaded ({first_line(error)}).") from error
    if saved != get_peft_model_state_dict(adapted, save_embedding_layers=False).keys():
        raise KddaugError(f"The weights in {name} do not fit its adapter_config.json, so one of them is damaged.")
    # Other layers' results are cached, and would not show what their adapters do.
    if others := sorted(set(adapted.targeted_module_names) - set(network.lora_targets)):
        raise KddaugError(f"{name} adapts {others[0]}, a layer that must stay frozen here.")
    network.is_tuned = True
    return adapted.eval()


def save_adapter(adapted: Any, folder: Path, base: dict[str, str]) -> None:
    """Write the adapter alone, and which `base` model it belongs to."""
    config = adapted.peft_config["default"]
    config.target_modules = sorted(config.target_modules)  # A set would be written in any order.
    config.base_model_name_or_path = base.get("folder", base["name"])
    config.revision = None if "folder" in base else base["revision"]
    adapted.save_pretrained(folder, save_embedding_layers=False)
