"""Pretrained transformers models as teachers. They look at pixels, and answer in their own words."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import torch
from transformers import AutoConfig, AutoModelForVisualQuestionAnswering

from kddaug_hf.corpus.pictures import PictureStore
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.digests import digest
from kddaug_hf.errors import KddaugError
from kddaug_hf.hardware import compute_dtype
from kddaug_hf.models.answering import positions_by_picture
from kddaug_hf.models.networks import is_answering_network, load_network
from kddaug_hf.models.pretrained import describe, load_frozen, load_part, load_processor
from kddaug_hf.models.prompts import asked_rows, question_text, short_answer
from kddaug_hf.settings.names import is_hub_id
from kddaug_hf.settings.training import ModelSettings
from kddaug_hf.students.pretrained.teacher import NetworkTeacher
from kddaug_hf.teachers.base import Candidate, LoadedTeacher, Teacher, TeacherKind
from kddaug_hf.teachers.cache import with_cache
from kddaug_hf.training.randomness import seeded

_LONGEST_QUESTION = 40
_LONGEST_ANSWER = 12
_BATCH = 32
_MOST_LABELS = 20
_HINT = "Check its name. In `augment`, --train-teacher trains a teacher on your data instead."


class _StockTeacher:
    """Any other model that `AutoModelForVisualQuestionAnswering` loads, through its stock code."""

    needs = "images"

    def __init__(self, name: str, pictures: PictureStore, precision: str | None) -> None:
        self._pictures = pictures
        self._dtype = compute_dtype(precision)
        self.model = load_frozen(AutoModelForVisualQuestionAnswering, name, _HINT, self._dtype)
        self.processor = load_processor(name, _HINT)
        self.identity = digest(describe(name)["revision"], self._dtype, self.model.device.type)

    def _on_device(self, inputs: Any) -> Any:
        return inputs.to(self.model.device).to(self._dtype)


class LabelTeacher(_StockTeacher):
    """A model with a fixed list of labels, such as ViLT. It gives the sigmoids of its best ones."""

    @torch.no_grad()
    def answer(self, pairs: pa.Table) -> list[list[Candidate]]:
        rows = asked_rows(pairs)
        answers: dict[int, list[Candidate]] = {}
        for image, positions in positions_by_picture(pairs).items():
            pixels = self._on_device(self.processor.image_processor(self._pictures[image], return_tensors="pt"))
            for start in range(0, len(positions), _BATCH):
                batch = positions[start : start + _BATCH]
                found = self._best_labels(pixels, [question_text(rows[position]) for position in batch])
                answers.update(zip(batch, found, strict=True))
        return [answers[position] for position in range(len(rows))]

    def _best_labels(self, pixels: Any, questions: list[str]) -> list[list[Candidate]]:
        config = self.model.config
        longest = min(_LONGEST_QUESTION, config.max_position_embeddings)
        text = self.processor.tokenizer(
            questions, padding=True, truncation=True, max_length=longest, return_tensors="pt"
        )
        shown = {name: part.expand(len(questions), *part.shape[1:]) for name, part in pixels.items()}
        with seeded(0):  # ViLT shuffles its patches.
            logits = self.model(**text.to(self.model.device), **shown).logits
        scores, labels = logits.float().sigmoid().topk(min(_MOST_LABELS, config.num_labels))
        return [
            [Candidate(config.id2label[label], score) for label, score in zip(*best, strict=True)]
            for best in zip(labels.tolist(), scores.tolist(), strict=True)
        ]


class WritingTeacher(_StockTeacher):
    """A model that writes its answer and has no chat template, such as BLIP-2. It gives its greedy answer."""

    @torch.no_grad()
    def answer(self, pairs: pa.Table) -> list[list[Candidate]]:
        asked = zip(pairs["image_id"].to_pylist(), asked_rows(pairs), strict=True)
        return [self._greedy(image, row) for image, row in asked]

    def _greedy(self, image: str, row: dict[str, Any]) -> list[Candidate]:
        prompt = f"Question: {question_text(row)} Short answer:"
        output = self.model.generate(
            **self._on_device(self.processor(self._pictures[image], prompt, return_tensors="pt")),
            max_new_tokens=_LONGEST_ANSWER,
            do_sample=False,
            num_beams=1,
            output_logits=True,
            return_dict_in_generate=True,
        )
        tokens = output.sequences[0, -len(output.logits) :]
        probability = torch.cat(output.logits).float().softmax(1).gather(1, tokens[:, None]).prod().item()
        answer = short_answer(self.processor.tokenizer.decode(tokens, skip_special_tokens=True), row)
        return [Candidate(answer, probability)] if answer else []


def picture_teacher(
    name: str, pictures: PictureStore, precision: str | None = None, picture_size: int | None = None
) -> Teacher:
    """The teacher for a chat model, or for any model that `AutoModelForVisualQuestionAnswering` loads."""
    if is_answering_network(name):
        network = load_network(name, precision, picture_size)
        return NetworkTeacher(network, pictures, network.identity)
    if hasattr(load_part(AutoConfig, name, _HINT), "text_config"):
        return WritingTeacher(name, pictures, precision)
    return LabelTeacher(name, pictures, precision)


def _needs(name: str) -> str:
    if not is_hub_id(name) and not (Path(name) / "config.json").is_file():
        raise KddaugError(f"{name} is not a model folder, a model on the Hub, or a server as URL#NAME.")
    if load_part(AutoConfig, name, _HINT).model_type.startswith("kddaug"):
        raise KddaugError(f"Name one of the versions of {name}, as in {name}@v1.0.")
    return "images"


def _load(name: str, corpus: Corpus, settings: ModelSettings) -> LoadedTeacher:
    teacher = picture_teacher(name, PictureStore(corpus), settings.precision, settings.picture_size)
    return LoadedTeacher(with_cache(teacher, corpus), describe(name))


KIND = TeacherKind("pretrained", lambda name: True, _needs, _load, is_untuned=True, is_pretrained=True)
