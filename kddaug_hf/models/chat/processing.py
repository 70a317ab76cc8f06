"""A chat model's processor, and the size at which it shows pictures to the model."""

from typing import Any

from transformers import PROCESSOR_MAPPING, AutoProcessor

from kddaug_hf.errors import KddaugError
from kddaug_hf.models.pretrained import load_part

HINT = "Name a chat model that transformers' AutoModelForImageTextToText loads, or BLIP."
DEFAULT_PICTURE_SIZE = 512


def load_chat_processor(name: str, config: Any) -> Any:
    """The stock processor, without any part for videos: those need torchvision."""
    processor_class = PROCESSOR_MAPPING.get(type(config), None)
    if processor_class is not None and "video_processor" in processor_class.get_attributes():
        return load_part(without_videos(processor_class), name, HINT, video_processor=None)
    return load_part(AutoProcessor, name, HINT)


def without_videos(processor_class: Any) -> Any:
    parts = [part for part in processor_class.get_attributes() if part != "video_processor"]
    overrides = {"get_attributes": classmethod(lambda _: parts), "video_processor": None}
    return type(processor_class.__name__, (processor_class,), overrides)


def chat_template_of(processor: Any) -> str | None:
    """The default template of a processor that takes pictures and text."""
    if not hasattr(processor, "image_processor") or not hasattr(processor, "tokenizer"):
        return None
    templates = processor.chat_template
    return templates.get("default") if isinstance(templates, dict) else templates


def template_options(processor: Any) -> dict[str, Any]:
    """Keywords for the chat template. A model that thinks aloud first would never reach a short answer."""
    return {"enable_thinking": False} if "enable_thinking" in (chat_template_of(processor) or "") else {}


def picture_options(name: str, image_processor: Any, picture_size: int | None) -> dict[str, Any]:
    """Keywords with which a processor shows pictures at about `picture_size` pixels a side.

    Left to themselves, some processors make thousands of tokens of one photo, which short questions rarely need.
    """
    if hasattr(image_processor, "do_image_splitting") and hasattr(image_processor, "max_image_size"):
        tile_size = image_processor.max_image_size["longest_edge"]  # Idefics3 cuts a picture into square tiles.
        if picture_size is None or picture_size <= tile_size:
            return {"do_image_splitting": False}
        return {"do_image_splitting": True, "size": {"longest_edge": picture_size}}
    if hasattr(image_processor, "merge_size") and "longest_edge" in dict(image_processor.size):
        # Qwen-VL keeps a picture's shape. Despite their names, its two sizes are areas.
        most_pixels = min(image_processor.size["longest_edge"], DEFAULT_PICTURE_SIZE**2)
        if picture_size is not None:
            most_pixels = picture_size**2
        least_pixels = min(image_processor.size["shortest_edge"], most_pixels)
        return {"size": {"shortest_edge": least_pixels, "longest_edge": most_pixels}}
    if picture_size is not None:
        raise KddaugError(f"{name} chooses the size of its pictures itself; leave out --picture-size.")
    return {}
