"""BLIP's question encoder, on the packed questions of a few pictures."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from kddaug_hf.models.blip.layers import KeysAndValues, attention_mask, project_keys_and_values, question_layer

Tokens = tuple[int, ...]

_QUESTION_CACHE_BYTES = 512 << 20
_PICTURE_CACHE_BYTES = 2560 << 20


@dataclass(frozen=True)
class PictureQuestions:
    """A picture, named by its digest, and some questions about it. `patches` gives the vision tower's output."""

    digest: str
    patches: Callable[[], Tensor]
    questions: list[Tokens]


@dataclass(frozen=True)
class EncodedQuestions:
    """states: (tokens, size). rows: (tokens,), the question that each token belongs to."""

    states: Tensor
    rows: Tensor
    count: int


class MemoryCache:
    """Tensors kept until they fill `size` bytes. Nothing is evicted: each epoch would evict what the next one needs."""

    def __init__(self, size: int) -> None:
        self._room = size
        self._kept: dict[Hashable, tuple[Tensor, ...]] = {}

    def get(self, key: Hashable) -> tuple[Tensor, ...] | None:
        return self._kept.get(key)

    def put(self, key: Hashable, *tensors: Tensor) -> None:
        size = sum(tensor.nbytes for tensor in tensors)
        if size <= self._room and key not in self._kept:
            self._kept[key] = tensors
            self._room -= size


def _is_trained(module: nn.Module) -> bool:
    return any(parameter.requires_grad for parameter in module.parameters())


class QuestionEncoder:
    """Runs `text_encoder`. While a model is trained, what its frozen parts compute is kept for later epochs."""

    def __init__(self, encoder: Any) -> None:
        self._encoder = encoder
        self._lower_states = MemoryCache(_QUESTION_CACHE_BYTES)
        self._keys_and_values = MemoryCache(_PICTURE_CACHE_BYTES)

    def __call__(self, pictures: Sequence[PictureQuestions], *, training: bool) -> EncodedQuestions:
        """The last layer's states for all the questions, in the order given."""
        layers = self._encoder.encoder.layer
        frozen = self._count_frozen_layers() if training else 0
        states = self._frozen_states(pictures, frozen) if frozen else self._embed(pictures)
        states = self._run(range(frozen, len(layers)), states, pictures, keep=training)
        return EncodedQuestions(states, self._rows(pictures), sum(len(picture.questions) for picture in pictures))

    def _count_frozen_layers(self) -> int:
        """How many of the lowest layers have nothing to train, in them or below them."""
        if _is_trained(self._encoder.embeddings):
            return 0
        layers = self._encoder.encoder.layer
        return next((index for index, layer in enumerate(layers) if _is_trained(layer)), len(layers))

    def _frozen_states(self, pictures: Sequence[PictureQuestions], frozen: int) -> Tensor:
        """The states after the `frozen` lowest layers. Only questions that are not in the cache are run."""
        parts = []
        for picture in pictures:
            found = {tokens: self._lower_states.get((picture.digest, tokens, frozen)) for tokens in picture.questions}
            states = {tokens: kept[0] for tokens, kept in found.items() if kept is not None}
            new = [tokens for tokens in found if tokens not in states]
            if new:
                asked = [PictureQuestions(picture.digest, picture.patches, new)]
                computed = self._run(range(frozen), self._embed(asked), asked, keep=False)
                for tokens, part in zip(new, computed.split([len(tokens) for tokens in new]), strict=True):
                    states[tokens] = part
                    self._lower_states.put((picture.digest, tokens, frozen), part)
            parts += [states[tokens] for tokens in picture.questions]
        return torch.cat(parts)

    def _embed(self, pictures: Sequence[PictureQuestions]) -> Tensor:
        questions = [tokens for picture in pictures for tokens in picture.questions]
        device = self._encoder.device
        ids = torch.tensor([[token for tokens in questions for token in tokens]], device=device)
        positions = torch.tensor([[place for tokens in questions for place in range(len(tokens))]], device=device)
        return self._encoder.embeddings(input_ids=ids, position_ids=positions)[0]

    def _rows(self, pictures: Sequence[PictureQuestions]) -> Tensor:
        lengths = [len(tokens) for picture in pictures for tokens in picture.questions]
        return torch.repeat_interleave(torch.tensor(lengths, device=self._encoder.device))

    def _run(self, indices: range, states: Tensor, pictures: Sequence[PictureQuestions], *, keep: bool) -> Tensor:
        rows = self._rows(pictures)
        mask = attention_mask(rows[:, None] == rows, states.dtype)
        sizes = [sum(map(len, picture.questions)) for picture in pictures]
        for index in indices:
            seen = [self._project_picture(index, picture, keep=keep) for picture in pictures]
            states = question_layer(self._encoder.encoder.layer[index], states, mask, seen, sizes)
        return states

    def _project_picture(self, index: int, picture: PictureQuestions, *, keep: bool) -> KeysAndValues:
        """A picture's keys and values in one layer. They cost as much as seven questions do there."""
        attention = self._encoder.encoder.layer[index].crossattention
        if not keep or _is_trained(attention.self.key) or _is_trained(attention.self.value):
            return project_keys_and_values(attention, picture.patches())
        kept = self._keys_and_values.get((picture.digest, index))
        if kept is None:
            kept = project_keys_and_values(attention, picture.patches())
            self._keys_and_values.put((picture.digest, index), *kept)
        return kept[0], kept[1]
