"""Pretrained models, called as their own documentation shows."""

from typing import Any

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from kddaug_hf.models.blip import LONGEST_ANSWER


@torch.no_grad()
def encode_one(model: Any, processor: Any, picture: Image.Image) -> Tensor:
    """The output of BLIP's vision tower: (1 + patches, size)."""
    inputs = processor(images=picture, return_tensors="pt").to(model.device)
    return model.vision_model(inputs["pixel_values"]).last_hidden_state[0]


@torch.no_grad()
def generate_one(model: Any, processor: Any, picture: Image.Image, question: str) -> tuple[str, float]:
    """BLIP's answer and its probability, from one stock `generate` call."""
    inputs = processor(picture, question, return_tensors="pt").to(model.device)
    output = model.generate(**inputs, max_new_tokens=LONGEST_ANSWER, output_logits=True, return_dict_in_generate=True)
    probability = torch.cat(output.logits).softmax(1).amax(1).prod().item()
    return processor.decode(output.sequences[0, 1:], skip_special_tokens=True), probability


def loss_of_one(model: Any, processor: Any, picture: Image.Image, question: str, answer: str) -> Tensor:
    """The negative log-likelihood of one answer, from one stock forward pass of BLIP."""
    inputs = processor(picture, question, return_tensors="pt").to(model.device)
    labels = processor.tokenizer(answer, return_tensors="pt")["input_ids"].to(model.device)
    labels[0, 0] = model.decoder_start_token_id  # The token that `generate` starts from.
    return model(**inputs, labels=labels).loss * (labels.shape[1] - 1)


@torch.no_grad()
def generate_batch(model: Any, processor: Any, pictures: list[Image.Image], questions: list[str]) -> list[str]:
    """BLIP's answers, from one stock `generate` call on a padded batch."""
    inputs = processor(pictures, questions, padding=True, return_tensors="pt").to(model.device)
    tokens = model.generate(**inputs, max_new_tokens=LONGEST_ANSWER)
    return processor.batch_decode(tokens[:, 1:], skip_special_tokens=True)


def loss_of_batch(
    model: Any, processor: Any, pictures: list[Image.Image], questions: list[str], answers: list[str]
) -> Tensor:
    """The mean negative log-likelihood of the answers' tokens, from one stock forward pass on a padded batch."""
    inputs = processor(pictures, questions, padding=True, return_tensors="pt").to(model.device)
    tokens = processor.tokenizer(answers, padding=True, return_tensors="pt")["input_ids"].to(model.device)
    tokens[:, 0] = model.decoder_start_token_id
    labels = tokens.masked_fill(tokens == processor.tokenizer.pad_token_id, -100)
    return model(**inputs, decoder_input_ids=tokens, labels=labels).loss


@torch.no_grad()
def detect_one(model: Any, processor: Any, picture: Image.Image, nouns: list[str]) -> Tensor:
    """Each noun's score at its best box."""
    inputs = processor(text=[nouns], images=picture, truncation=True, return_tensors="pt").to(model.device)
    return model(**inputs).logits[0].sigmoid().amax(0).cpu()


@torch.no_grad()
def embed_one(model: Any, processor: Any, picture: Image.Image) -> Tensor:
    inputs = processor(images=picture, return_tensors="pt").to(model.device)
    return F.normalize(model.get_image_features(**inputs).pooler_output)[0].cpu()


@torch.no_grad()
def embed_texts(model: Any, tokenizer: Any, texts: list[str]) -> Tensor:
    """Unit vectors, from padded batches."""
    sums = []
    for start in range(0, len(texts), 128):
        inputs = tokenizer(texts[start : start + 128], padding=True, return_tensors="pt").to(model.device)
        sums.append((model(**inputs).last_hidden_state * inputs["attention_mask"][..., None]).sum(1))
    return F.normalize(torch.cat(sums))
