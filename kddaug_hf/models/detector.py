"""Open-vocabulary detection and region features, from OWL-ViT or OWLv2."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional
from transformers import AutoModelForZeroShotObjectDetection

from kddaug_hf.errors import KddaugError
from kddaug_hf.hardware import compute_dtype
from kddaug_hf.models.pretrained import describe, load_frozen, load_processor
from kddaug_hf.settings.names import is_hub_id

REGIONS = 36
_CANDIDATES, _OVERLAP = 150, 0.6
_HINT = "Name an OWL-ViT or OWLv2 model with --detector."


@dataclass
class Found:
    """The best regions of one picture, best first, and each noun's score at the best of all its boxes.

    features: (regions, size). boxes: (regions, 4), corners from 0 to 1. scores: (regions, nouns). peaks: (nouns,).
    """

    features: Tensor
    boxes: Tensor
    scores: Tensor
    peaks: Tensor


class Detector:
    """Looks for `nouns`. A region's feature is its box embedding, followed by its corners and its best score."""

    def __init__(self, name: str, nouns: Sequence[str], precision: str | None = None) -> None:
        self.nouns, self.dtype = list(nouns), compute_dtype(precision)
        self._model = load_frozen(AutoModelForZeroShotObjectDetection, name, _HINT, self.dtype)
        if not hasattr(self._model, "image_embedder"):
            raise KddaugError(f"{name} is a `{self._model.config.model_type}` model. {_HINT}")
        self._processor, self.record = load_processor(name, _HINT), describe(name)
        for head in (self._model.class_head, self._model.box_head):
            head.float()  # In bfloat16 the scores would move in steps of several percent.
        self._queries: Tensor | None = None

    def _embed_nouns(self) -> Tensor:
        longest = self._model.config.text_config.max_position_embeddings
        text = self._processor.tokenizer(
            self.nouns, padding=True, truncation=True, max_length=longest, return_tensors="pt"
        ).to(self._model.device)
        batches = zip(text["input_ids"].split(256), text["attention_mask"].split(256), strict=True)
        both = getattr(self._model, self._model.config.model_type)
        return torch.cat([both.get_text_features(ids, mask).pooler_output for ids, mask in batches]).float()

    def __call__(self, picture: Image.Image) -> Found:
        return self.find(self.look(picture))

    @torch.no_grad()
    def look(self, picture: Image.Image) -> dict[str, Tensor]:
        """All that the model sees in `picture` that does not depend on the nouns. This is nearly all the work.

        For each patch: its unit `embeddings`, the `shifts` and `scales` of its logits, and its `boxes`.
        """
        pixels = self._processor.image_processor(picture, return_tensors="pt")["pixel_values"]
        grid = self._model.image_embedder(pixels.to(self._model.device, self.dtype))[0].float()
        states, head = grid.flatten(1, 2), self._model.class_head
        embeddings = self._model.class_predictor(states)[1][0]
        centres, sizes = self._model.box_predictor(states, grid)[0].cpu().chunk(2, 1)
        boxes = torch.cat([centres - sizes / 2, centres + sizes / 2], 1)
        if self._model.config.model_type == "owlv2":  # It pads a picture to a square.
            boxes = boxes * max(picture.size) / torch.tensor(picture.size * 2)
        return {
            "embeddings": functional.normalize(embeddings, dim=1).half().cpu(),
            "shifts": head.logit_shift(states[0]).cpu(),
            "scales": functional.elu(head.logit_scale(states[0])).cpu() + 1,
            "boxes": boxes.clamp(0, 1),
            "size": torch.tensor(picture.size),
        }

    @torch.no_grad()
    def find(self, seen: dict[str, Tensor]) -> Found:
        """The nouns in a picture, from what `look` gave."""
        if self._queries is None:
            self._queries = functional.normalize(self._embed_nouns(), dim=1)
        embeddings, boxes = seen["embeddings"].float(), seen["boxes"]
        similarities = (embeddings.to(self._queries.device) @ self._queries.T).cpu()
        scores = ((similarities + seen["shifts"]) * seen["scales"]).sigmoid()
        best = scores.amax(1)
        chosen = distinct_boxes(boxes, best)
        features = torch.cat([embeddings[chosen] * embeddings.shape[1] ** 0.5, boxes[chosen], best[chosen, None]], 1)
        return Found(features, boxes[chosen], scores[chosen], scores.amax(0))


def distinct_boxes(boxes: Tensor, scores: Tensor) -> Tensor:
    """The positions of the best boxes that do not mostly overlap a better one. boxes: (boxes, 4)."""
    order = scores.argsort(descending=True, stable=True)[:_CANDIDATES]
    low, high = boxes[order].chunk(2, 1)
    shared = (torch.minimum(high[:, None], high) - torch.maximum(low[:, None], low)).clamp_min(0).prod(2)
    area = (high - low).prod(1)
    overlaps = (shared > _OVERLAP * (area[:, None] + area - shared)).numpy()
    kept: list[int] = []
    for box in range(len(order)):
        if not overlaps[box, kept].any():
            kept.append(box)
    return order[kept[:REGIONS]]


def recorded_detector(record: dict[str, Any], name: str | None, precision: str | None) -> Detector:
    """The detector that made a model's training features, as its `record` has it. `name` is where it is now."""
    if name is None and not is_hub_id(record["name"]):
        raise KddaugError(
            f"The model's features are from a detector in a folder named {record['name']}; give it as --detector."
        )
    detector = Detector(name or f"{record['name'].partition('@')[0]}@{record['revision']}", record["nouns"], precision)
    if detector.record["revision"] != record["revision"]:
        raise KddaugError(f"{name} is not the detector that made the model's features, which is {record['name']}.")
    detector.record["name"] = record["name"]
    return detector
