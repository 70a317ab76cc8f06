"""BLIP's question encoder, on the packed questions of a few pictures."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from kddaug_hf.models.blip.layers import KeysAndValues, attention_mask, project_keys_and_values, question_layer

Tokens = tuple[int, ...]

_QUESTION_CACHE_BYTES = 512 << 20
_PICTURE_CACHE_BYTES = 1200 << 20


@dataclass(frozen=True)
class PictureQuestions:
    """A picture, named by its digest, and some questions about it. `patches` is the vision tower's output."""

    digest: str
    patches: Tensor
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
        self.is_full = False
        self._room = size
        self._kept: dict[Hashable, tuple[Tensor, ...]] = {}

    def get(self, key: Hashable) -> tuple[Tensor, ...] | None:
        return self._kept.get(key)

    def put(self, key: Hashable, *tensors: Tensor) -> None:
        size = sum(tensor.nbytes for tensor in tensors)
        if size > self._room:
            self.is_full = True
        elif key not in self._kept:
            self._kept[key] = tensors
            self._room -= size


class QuestionEncoder:
    """Runs `text_encoder`, whose `frozen_layers` lowest layers never change, so that their output can be kept."""

    def __init__(self, encoder: Any, frozen_layers: int) -> None:
        self._encoder = encoder
        self._lower = range(frozen_layers)
        self._upper = range(frozen_layers, len(encoder.encoder.layer))
        self._lower_states = MemoryCache(_QUESTION_CACHE_BYTES)
        self._keys_and_values = MemoryCache(_PICTURE_CACHE_BYTES)

    def __call__(self, pictures: Sequence[PictureQuestions], *, training: bool) -> EncodedQuestions:
        """The last layer's states for all the questions, in the order given."""
        states = self._run(self._upper, self.lower_states(pictures), pictures, keep=training)
        return EncodedQuestions(states, self._rows(pictures), sum(len(picture.questions) for picture in pictures))

    @property
    def is_full(self) -> bool:
        return self._lower_states.is_full

    def lower_states(self, pictures: Sequence[PictureQuestions]) -> Tensor:
        """The states after the frozen layers. Only questions that are not in the cache are run."""
        found: dict[tuple[str, Tokens], Tensor] = {}
        new = []
        for picture in pictures:
            missing = []
            for tokens in dict.fromkeys(picture.questions):
                if kept := self._lower_states.get((picture.digest, tokens)):
                    found[picture.digest, tokens] = kept[0]
                else:
                    missing.append(tokens)
            if missing:
                new.append(PictureQuestions(picture.digest, picture.patches, missing))
        if new:
            keys = [(picture.digest, tokens) for picture in new for tokens in picture.questions]
            computed = self._run(self._lower, self._embed(new), new, keep=False)
            for key, states in zip(keys, computed.split([len(tokens) for _, tokens in keys]), strict=True):
                found[key] = states
                self._lower_states.put(key, states)
        return torch.cat([found[picture.digest, tokens] for picture in pictures for tokens in picture.questions])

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
        """A picture's keys and values in one layer. They are never adapted, and cost as much as seven questions."""
        attention = self._encoder.encoder.layer[index].crossattention
        if not keep:
            return project_keys_and_values(attention, picture.patches)
        kept = self._keys_and_values.get((picture.digest, index))
        if kept is None:
            kept = project_keys_and_values(attention, picture.patches)
            self._keys_and_values.put((picture.digest, index), *kept)
        return kept[0], kept[1]
