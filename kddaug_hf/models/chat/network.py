"""A chat model behind the protocol of `answering.py`."""

import math
from collections.abc import Mapping
from typing import Any

import pyarrow as pa
import torch
import transformers
from torch import Tensor, nn
from transformers import AutoConfig, AutoModelForImageTextToText

from kddaug_hf.digests import digest
from kddaug_hf.errors import KddaugError
from kddaug_hf.models.answering import Pictures, TuningDefaults, merged_candidates, weighted_answers
from kddaug_hf.models.chat.check import reason_against_packing
from kddaug_hf.models.chat.conversation import Conversation, Question, Reply, WeightedAnswer
from kddaug_hf.models.chat.gradients import sum_in_turn
from kddaug_hf.models.chat.packed import PackedPath
from kddaug_hf.models.chat.processing import HINT, chat_template_of, load_chat_processor, picture_options
from kddaug_hf.models.chat.stock import StockPath
from kddaug_hf.models.fast_products import fast_products
from kddaug_hf.models.picture_cache import PictureCache
from kddaug_hf.models.pretrained import load_frozen, load_part, revision_of
from kddaug_hf.models.prompts import asked_rows, chat_prompt, short_answer
from kddaug_hf.progress import log
from kddaug_hf.teachers.base import Candidate
from kddaug_hf.text.answers import normalize

_VERSION = 1  # Raise it when the prompts, the cached tensors or the reading of replies change.


class ChatNetwork:
    """Any model that `AutoModelForImageTextToText` loads and that has a chat template.

    `picture_size` is about the side, in pixels, at which a model that lets us choose sees a picture.
    """

    kind = "chat"
    defaults = TuningDefaults(epochs=4, learning_rate=4e-4, batch_size=16, rows_per_picture=8)

    def __init__(self, name: str, dtype: torch.dtype, picture_size: int | None = None) -> None:
        config = load_part(AutoConfig, name, HINT)
        self.processor = load_chat_processor(name, config)
        if not chat_template_of(self.processor):
            raise KddaugError(f"{name} has no chat template for pictures and text. {HINT}")
        self.processor_options = picture_options(name, self.processor.image_processor, picture_size)
        self.module = load_frozen(AutoModelForImageTextToText, name, HINT, dtype)
        self.lora_targets = _language_layers(self.module)
        self.is_tuned = False
        self.identity = digest(_VERSION, revision_of(name), dtype, self.module.device.type, self.processor_options)

        self._conversation = Conversation(self.processor, self.processor_options, self.module.generation_config)
        self.reply_opening = self._conversation.reply_opening
        cache = PictureCache(digest(self.identity, transformers.__version__))
        packed = PackedPath(self.module, self._conversation, cache)
        stock = StockPath(self.module, self._conversation)
        reason = reason_against_packing(self.module, self._conversation, packed, stock, cache)
        if reason:
            log.warning("%s takes one question at a time, which is much slower: %s.", name, reason)
        self.is_packed = reason is None
        self._path = packed if self.is_packed else stock

    @torch.no_grad()
    def answer(self, pictures: Pictures, pairs: pa.Table) -> list[list[Candidate]]:
        with fast_products(self.module.device, self.module.dtype):
            replies = self._path.replies(pictures, _questions(pairs))
        return [
            merged_candidates(self._read(reply, row) for reply in row_replies)
            for row, row_replies in zip(asked_rows(pairs), replies, strict=True)
        ]

    def prepare(self, pictures: Pictures, rows: pa.Table) -> None:
        """Each picture is encoded when it is first met."""

    def loss(self, pictures: Pictures, rows: pa.Table) -> Tensor:
        answers = [
            [WeightedAnswer(self._conversation.answer_tokens(text), weight) for text, weight in row]
            for row in weighted_answers(rows)
        ]
        trained = [weights for weights in self.module.parameters() if weights.requires_grad]
        with fast_products(self.module.device, self.module.dtype):
            return sum_in_turn(self._path.losses(pictures, _questions(rows), answers), trained) / len(rows)

    def _read(self, reply: Reply, row: Mapping[str, Any]) -> tuple[str, float]:
        """The answer in a reply, and its probability."""
        text = self._conversation.decode(reply.tokens)
        answer = text if self.is_tuned else short_answer(text, row)
        length = len(reply.tokens)
        if normalize(answer) != normalize(text):
            # How the model goes on after "Yes" says nothing about how sure it is of that.
            length = 1
            while short_answer(self._conversation.decode(reply.tokens[:length]), row) != answer:
                length += 1
        return answer, math.exp(sum(reply.log_probabilities[:length]))


def _questions(pairs: pa.Table) -> list[Question]:
    images = pairs["image_id"].to_pylist()
    return [Question(image, chat_prompt(row)) for image, row in zip(images, asked_rows(pairs), strict=True)]


def _language_layers(model: Any) -> list[str]:
    """The names of the language model's linear layers, without its output layer."""
    layers = set(model.get_decoder().modules()) - {model.get_output_embeddings()}
    return [name for name, layer in model.named_modules() if layer in layers and isinstance(layer, nn.Linear)]
