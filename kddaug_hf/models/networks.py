"""The right pretrained network for a name: BLIP or a chat model."""

from transformers import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING, AutoConfig

from kddaug_hf.errors import KddaugError
from kddaug_hf.hardware import compute_dtype, number_format
from kddaug_hf.models import blip
from kddaug_hf.models.answering import AnsweringNetwork
from kddaug_hf.models.chat.network import ChatNetwork
from kddaug_hf.models.chat.processing import HINT, chat_template_of, load_chat_processor
from kddaug_hf.models.pretrained import load_part


def is_answering_network(name: str) -> bool:
    """Whether `load_network` takes this Hub id or folder. No weights are loaded."""
    config = load_part(AutoConfig, name, HINT)
    if config.model_type == "blip":
        return True
    if type(config) not in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
        return False
    return bool(chat_template_of(load_chat_processor(name, config)))


def load_network(name: str, precision: str | None = None, picture_size: int | None = None) -> AnsweringNetwork:
    """The untuned network at a Hub id or in a folder, on this process's device."""
    dtype = compute_dtype(precision)
    int8_pictures = number_format(precision) == "int8"
    if load_part(AutoConfig, name, HINT).model_type != "blip":
        return ChatNetwork(name, dtype, picture_size)
    if picture_size is not None:
        raise KddaugError(f"{name} sees pictures at one fixed size; leave out --picture-size.")
    return blip.BlipNetwork(name, dtype, int8_pictures)
