"""BLIP as an `AnsweringNetwork`."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import cache, partial
from typing import Any

import pyarrow as pa
import torch
from torch import Tensor
from transformers import BlipForQuestionAnswering

from kddaug_hf.digests import digest
from kddaug_hf.models.answering import (
    MOST_CANDIDATES,
    Pictures,
    TuningDefaults,
    merged_candidates,
    positions_by_picture,
    weighted_answers,
)
from kddaug_hf.models.blip.answers import first_token_scores, likeliest_answers, summed_loss
from kddaug_hf.models.blip.layers import encode_pixels
from kddaug_hf.models.blip.questions import PictureQuestions, QuestionEncoder, Tokens
from kddaug_hf.models.blip.spelling import mend
from kddaug_hf.models.fast_products import fast_products
from kddaug_hf.models.int8_products import Int8Products
from kddaug_hf.models.picture_cache import PictureCache
from kddaug_hf.models.pretrained import load_frozen, load_processor, revision_of
from kddaug_hf.models.prompts import asked_rows, question_text
from kddaug_hf.progress import bar
from kddaug_hf.teachers.base import Candidate

_HINT = "Name a BLIP model that was trained to answer questions."
# Larger packs use the weights no better, and their attention grows with the square of their length.
_PACK_TOKENS = 448
_FROZEN_SHARE = 2 / 3  # Of the question encoder's layers, the lowest. What they compute is reused in every epoch.
_TUNED_PARTS = (
    "attention.self.query",
    "attention.self.key",
    "attention.self.value",
    "attention.output.dense",
    "crossattention.self.query",
    "crossattention.output.dense",
    "intermediate.dense",
    "output.dense",
)


class BlipNetwork:
    """The `BlipForQuestionAnswering` model called `name`, with its weights in `dtype`.

    With `int8_pictures`, the vision tower of a float32 model on a CPU multiplies 8-bit integers.
    """

    kind = "blip"
    defaults = TuningDefaults(epochs=6, learning_rate=1e-3, batch_size=32, rows_per_picture=4, muon_rate=2e-3)

    def __init__(self, name: str, dtype: torch.dtype, int8_pictures: bool = False) -> None:
        self.module = load_frozen(BlipForQuestionAnswering, name, _HINT, dtype)
        self.processor = load_processor(name, _HINT)
        self.processor_options: dict[str, Any] = {}
        self.identity = digest(self.kind, revision_of(name), dtype, self.module.device.type)
        self.int8_pictures = int8_pictures
        if int8_pictures:
            self.identity = digest(self.identity, Int8Products.identity)
        layers = self.module.config.text_config.num_hidden_layers
        frozen_layers = round(_FROZEN_SHARE * layers)
        self.lora_targets = _lora_targets(frozen_layers, layers)
        self.is_tuned = False
        self._dtype = dtype
        self._fast_products = partial(fast_products, self.module.device, dtype)
        self._picture_products = Int8Products(self.module.vision_model) if int8_pictures else nullcontext()
        self._encoded_pictures = PictureCache(self.identity)
        self._encode_questions = QuestionEncoder(self.module.text_encoder, frozen_layers)
        self._answer_tokens = cache(partial(_answer_tokens, self.processor.tokenizer, self.module.config.text_config))

    @torch.no_grad()
    def patches(self, pictures: Pictures, image: str) -> Tensor:
        """The vision tower's output for one picture, (1 + patches, size). It is computed once, and kept on disk."""

        def encode() -> dict[str, Tensor]:
            pixels = self.processor.image_processor(pictures[image], return_tensors="pt")["pixel_values"]
            with self._fast_products(), self._picture_products:
                return {"patches": encode_pixels(self.module.vision_model, pixels.to(self.module.device, self._dtype))}

        return self._encoded_pictures.get(pictures.digest_of(image), encode)["patches"].to(self.module.device)

    @torch.no_grad()
    def answer(self, pictures: Pictures, pairs: pa.Table) -> list[list[Candidate]]:
        """For each pair, a few answers with their probabilities. The first is that of stock greedy `generate`."""
        candidates: list[list[Candidate]] = [[] for _ in range(len(pairs))]
        for positions, pack in self._packs(pictures, pairs):
            with self._fast_products():
                questions = self._encode_questions(pack, training=False)
                found = likeliest_answers(self.module, questions, MOST_CANDIDATES)
            for position, answers in zip(positions, found, strict=True):
                texts = [(self._text_of(tokens), probability) for tokens, probability in answers]
                candidates[position] = merged_candidates(texts)
        return candidates

    @torch.no_grad()
    def see_pairs(self, pictures: Pictures, pairs: pa.Table, answers: Sequence[str]) -> tuple[Tensor, Tensor]:
        """Each pair's vectors, (pairs, 2, size), and each answer's first token's log-probability, (pairs, answers).

        The vectors are the question encoder's mean state and the picture's summary token.
        """
        sizes = self.module.config.text_config.hidden_size, self.module.config.vision_config.hidden_size
        vectors = torch.zeros(len(pairs), 2, max(sizes))
        first_tokens = [self._answer_tokens(answer)[0] for answer in answers]
        scores = torch.zeros(len(pairs), len(answers))
        for positions, pack in self._packs(pictures, pairs):
            with self._fast_products():
                questions = self._encode_questions(pack, training=False)
                scores[positions] = first_token_scores(self.module, questions)[:, first_tokens].cpu()
            by_question = questions.states.float().split(questions.rows.bincount().tolist())
            summaries = [picture.patches[0] for picture in pack for _ in picture.questions]
            vectors[positions, 0, : sizes[0]] = torch.stack([states.mean(0) for states in by_question]).cpu()
            vectors[positions, 1, : sizes[1]] = torch.stack(summaries).float().cpu()
        return vectors, scores

    @torch.no_grad()
    def prepare(self, pictures: Pictures, rows: pa.Table) -> None:
        """Run the frozen layers on training `rows` now, with each picture's rows together, which is much faster."""
        with bar("Encoding rows", total=len(rows)) as progress:
            for positions, pack in self._packs(pictures, rows):
                if self._encode_questions.is_full:
                    break
                with self._fast_products():
                    self._encode_questions.lower_states(pack)
                progress.update(len(positions))

    def loss(self, pictures: Pictures, rows: pa.Table) -> Tensor:
        """The mean over `rows` of their answers' weighted negative log-likelihood."""
        labels = [
            [(self._answer_tokens(text), weight) for text, weight in answers] for answers in weighted_answers(rows)
        ]
        losses = []
        for positions, pack in self._packs(pictures, rows):
            with self._fast_products():
                questions = self._encode_questions(pack, training=True)
                losses.append(summed_loss(self.module, questions, [labels[position] for position in positions]))
        return torch.stack(losses).sum() / len(rows)

    def _packs(self, pictures: Pictures, pairs: pa.Table) -> Iterator[tuple[list[int], list[PictureQuestions]]]:
        """The pairs in packs of whole questions, each picture's together, and their positions in `pairs`."""
        questions = [self._question_tokens(row) for row in asked_rows(pairs)]
        positions: list[int] = []
        pack: list[PictureQuestions] = []
        room = _PACK_TOKENS
        for image, own_positions in positions_by_picture(pairs).items():
            picture_digest = pictures.digest_of(image)
            patches = self.patches(pictures, image)
            for position in own_positions:
                if pack and len(questions[position]) > room:
                    yield positions, pack
                    positions = []
                    pack = []
                    room = _PACK_TOKENS
                if not pack or pack[-1].digest != picture_digest:
                    pack.append(PictureQuestions(picture_digest, patches, []))
                pack[-1].questions.append(questions[position])
                positions.append(position)
                room -= len(questions[position])
        if pack:
            yield positions, pack

    def _question_tokens(self, row: dict[str, Any]) -> Tokens:
        """A text that is too long loses its start, which is the context."""
        first, *others = self.processor.tokenizer(question_text(row), verbose=False)["input_ids"]
        longest = self.module.config.text_config.max_position_embeddings
        return (first, *others[1 - longest :])

    def _text_of(self, tokens: Tokens) -> str:
        return mend(self.processor.tokenizer.decode(tokens, skip_special_tokens=True))


def _answer_tokens(tokenizer: Any, config: Any, text: str) -> Tokens:
    tokens = tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"]
    return (*tokens[: config.max_position_embeddings - 1], config.sep_token_id)


def _lora_targets(frozen_layers: int, layers: int) -> list[str]:
    """The question encoder above its frozen layers, the decoder, and the head, which learns the user's words."""
    targets = ["text_decoder.cls.predictions.transform.dense", "text_decoder.cls.predictions.decoder"]
    for index in range(frozen_layers, layers):
        targets += [f"text_encoder.encoder.layer.{index}.{part}" for part in _TUNED_PARTS]
    for index in range(layers):
        parts = (*_TUNED_PARTS, "crossattention.self.key", "crossattention.self.value")
        targets += [f"text_decoder.bert.encoder.layer.{index}.{part}" for part in parts]
    return targets
