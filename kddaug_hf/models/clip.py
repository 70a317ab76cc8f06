"""Pictures and texts in one space, from CLIP or a model like it."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from transformers import AutoModel

from kddaug_hf.errors import KddaugError
from kddaug_hf.hardware import compute_dtype
from kddaug_hf.models.pretrained import describe, load_frozen, load_processor
from kddaug_hf.progress import bar

_HINT = "Name a CLIP-like model with --clip, such as google/siglip-base-patch16-224."
_BATCH = 128


class Clip:
    """Both methods give unit vectors: (inputs, size), in float32."""

    def __init__(self, name: str, precision: str | None = None) -> None:
        self.dtype = compute_dtype(precision)
        self._model = load_frozen(AutoModel, name, _HINT, self.dtype)
        if not hasattr(self._model, "get_image_features") or not hasattr(self._model, "get_text_features"):
            raise KddaugError(f"{name} does not embed both pictures and text. {_HINT}")
        self._processor, self.record = load_processor(name, _HINT), describe(name)

    @torch.no_grad()
    def pictures(self, pictures: Sequence[Image.Image]) -> np.ndarray:
        inputs = self._processor.image_processor(list(pictures), return_tensors="pt")
        return _unit(self._model.get_image_features(**inputs.to(self._model.device).to(self.dtype)).pooler_output)

    @torch.no_grad()
    def texts(self, texts: Sequence[str]) -> np.ndarray:
        config = self._model.config
        # SigLIP reads its last position, so it is right only with the full padding that it was trained on.
        padding = True if config.model_type == "clip" else "max_length"
        longest, vectors = min(config.text_config.max_position_embeddings, 77), []
        for start in bar("Embedding texts", range(0, len(texts), _BATCH)):
            batch = [text.lower() for text in texts[start : start + _BATCH]]
            inputs = self._processor.tokenizer(
                batch, padding=padding, truncation=True, max_length=longest, return_tensors="pt"
            )
            vectors.append(_unit(self._model.get_text_features(**inputs.to(self._model.device)).pooler_output))
        return np.concatenate(vectors)


def _unit(vectors: Tensor) -> np.ndarray:
    return torch.nn.functional.normalize(vectors.float(), dim=1).cpu().numpy()
