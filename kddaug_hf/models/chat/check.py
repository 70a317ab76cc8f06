"""Whether a model may take the packed path."""

from typing import Any

import torch
from PIL import Image

from kddaug_hf.errors import first_line
from kddaug_hf.models.answering import OnePicture
from kddaug_hf.models.chat.conversation import Conversation, Question
from kddaug_hf.models.chat.packed import PackedPath
from kddaug_hf.models.chat.stock import StockPath
from kddaug_hf.models.picture_cache import PictureCache

# Their language models are plainly causal, and see a picture only through its tokens.
PACKED_MODEL_TYPES = (
    *("idefics3", "smolvlm"),
    *("llava", "llava_next", "llava_onevision"),
    *("qwen2_vl", "qwen2_5_vl", "qwen3_vl"),
)
# The largest difference between the two paths' logits, as a share of their spread.
_TOLERANCE = {torch.float32: 1e-3, torch.bfloat16: 0.1}


def reason_against_packing(
    model: Any, conversation: Conversation, packed: PackedPath, stock: StockPath, cache: PictureCache
) -> str | None:
    if model.config.model_type not in PACKED_MODEL_TYPES:
        return f"its type, {model.config.model_type}, has no packed path"
    if getattr(model.config.get_text_config(), "sliding_window", None):
        return "its attention has a sliding window"
    try:
        difference = _difference(conversation, packed, stock, cache)
    except (ValueError, TypeError, KeyError, IndexError, AttributeError, RuntimeError) as error:
        return f"the packed path failed on a test picture: {first_line(error)}"
    if not difference <= _TOLERANCE[model.dtype]:
        return "the packed path gave other results on a test picture"
    return None


@torch.no_grad()
def _difference(conversation: Conversation, packed: PackedPath, stock: StockPath, cache: PictureCache) -> float:
    """How far the logits of an answer differ when its question is packed behind another one."""
    gradients = [Image.linear_gradient("L"), Image.radial_gradient("L"), Image.linear_gradient("L").rotate(90)]
    pictures = OnePicture(Image.merge("RGB", gradients).resize((160, 96)))
    other = Question(pictures.image, "How many dogs are there in the picture?")
    question = Question(pictures.image, "What color is the circle?")
    answer = conversation.answer_tokens("red")

    expected = cache.get("stock-logits", lambda: {"logits": stock.logits(pictures, question, answer)})["logits"]
    (pack,) = packed.packs(pictures, [other, question], keeps_states=True)
    prompt_end = pack.prompt_ends[1]
    first_step = pack.logits_after([prompt_end])
    later_steps = pack.logits_after(pack.tree.extend(prompt_end, answer[:-1]))
    found = torch.cat([first_step, later_steps]).cpu()
    return float(((found - expected).std(1) / expected.std(1)).max())
