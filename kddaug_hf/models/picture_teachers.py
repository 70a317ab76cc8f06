"""Pretrained VQA models as teachers. They look at pixels, and answer in their own words."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor
from transformers import AutoConfig, AutoModelForVisualQuestionAnswering

from kddaug_hf.arrays import factorize, offsets
from kddaug_hf.corpus.pictures import PictureStore
from kddaug_hf.digests import digest
from kddaug_hf.hardware import compute_dtype
from kddaug_hf.models import blip
from kddaug_hf.models.blip.spelling import mend
from kddaug_hf.models.pretrained import describe, load_frozen, load_part, load_processor
from kddaug_hf.progress import bar
from kddaug_hf.text.answers import distinct_answers, normalize

NEVER = -30.0  # The logit of an answer that a teacher does not know, or did not give.
_LONGEST_QUESTION = 40
_MOST_PAIRS = 256
_HINT = "Name another with --teacher, or train one on your data with --train-teacher."


class PictureTeacher:
    """A transformers model for visual question answering, and the pictures that it looks at."""

    has_bias_branch = False

    def __init__(self, name: str, pictures: PictureStore, precision: str | None = None) -> None:
        self.pictures, self.dtype = pictures, compute_dtype(precision)
        self.model = load_frozen(AutoModelForVisualQuestionAnswering, name, _HINT, self.dtype)
        self.processor, self.record = load_processor(name, _HINT), describe(name)
        self.identity = digest(self.record["revision"], pictures.digest, self.dtype, self.model.device.type)
        self.answers: list[str] = []

    def remember(self, questions: Iterable[str]) -> None:
        """Nothing depends on the question alone."""

    def opinion(self, pairs: pa.Table) -> tuple[list[str], Tensor]:
        """Answers, and their logits: (1, pairs, answers)."""
        raise NotImplementedError

    def _by_picture(self, pairs: pa.Table) -> Iterator[tuple[str, np.ndarray, list[str]]]:
        """An image, the positions of some of its pairs, and their questions."""
        codes, images = factorize(pairs["image_id"])
        groups = np.split(np.argsort(codes, kind="stable"), offsets(np.bincount(codes))[1:-1])
        for image, group in bar("Asking the teacher", zip(images, groups, strict=False), total=len(images)):
            for start in range(0, len(group), _MOST_PAIRS):
                rows = group[start : start + _MOST_PAIRS]
                yield image, rows, pairs["question"].take(rows).to_pylist()

    def _pixels(self, image: str) -> Any:
        inputs = self.processor.image_processor(self.pictures[image], return_tensors="pt")
        return inputs.to(self.model.device).to(self.dtype)


class Classifier(PictureTeacher):
    """A model with a fixed list of answers, such as ViLT."""

    def __init__(self, name: str, pictures: PictureStore, precision: str | None = None) -> None:
        super().__init__(name, pictures, precision)
        labels = [self.model.config.id2label[i] for i in range(self.model.config.num_labels)]
        self.answers = distinct_answers(labels)
        position = {normalize(answer): i for i, answer in enumerate(self.answers)}
        # Labels with one normal form ("none", "0") share a column; those with none get a spare one.
        self._columns = torch.tensor([position.get(normalize(label), len(position)) for label in labels])

    @torch.no_grad()
    def opinion(self, pairs: pa.Table) -> tuple[list[str], Tensor]:
        logits = torch.empty(len(pairs), len(self._columns))
        longest = min(_LONGEST_QUESTION, self.model.config.max_position_embeddings)
        for image, rows, questions in self._by_picture(pairs):
            pixels = self._pixels(image)
            for start in range(0, len(rows), 32):
                text = self.processor.tokenizer(
                    questions[start : start + 32],
                    padding=True,
                    truncation=True,
                    max_length=longest,
                    return_tensors="pt",
                ).to(self.model.device)
                shown = {name: part.expand(len(text["input_ids"]), *part.shape[1:]) for name, part in pixels.items()}
                with torch.random.fork_rng([]):  # ViLT shuffles its patches.
                    torch.default_generator.manual_seed(0)
                    logits[rows[start : start + 32]] = self.model(**text, **shown).logits.float().cpu()
        merged = torch.full((len(pairs), len(self.answers) + 1), -torch.inf)
        merged.scatter_reduce_(1, self._columns.expand_as(logits), logits, "amax")
        return self.answers, merged[None, :, :-1].to(self.model.device)


class Generator(PictureTeacher):
    """A model that writes its answer, such as BLIP-2. It gives that answer its probability, and others none."""

    def opinion(self, pairs: pa.Table) -> tuple[list[str], Tensor]:
        texts, probabilities = self.generate(pairs)
        answers = distinct_answers(texts)
        position = {normalize(answer): i for i, answer in enumerate(answers)}
        logits = torch.full((len(pairs), len(answers) + 1), NEVER)
        columns = [position.get(normalize(text), len(answers)) for text in texts]
        logits[torch.arange(len(pairs)), columns] = torch.logit(probabilities, 1e-7)
        return answers, logits[None, :, :-1].to(self.model.device)

    @torch.no_grad()
    def generate(self, pairs: pa.Table) -> tuple[list[str], Tensor]:
        """Each pair's greedy answer, and its probability."""
        texts, probabilities = np.empty(len(pairs), object), torch.empty(len(pairs))
        for rows, tokens, found in self._answer(pairs):
            texts[rows] = [
                mend(text) for text in self.processor.tokenizer.batch_decode(tokens, skip_special_tokens=True)
            ]
            probabilities[rows] = found.float().cpu()
        return texts.tolist(), probabilities

    def _answer(self, pairs: pa.Table) -> Iterator[tuple[np.ndarray, Tensor, Tensor]]:
        """The positions of some pairs, their answers' tokens, and those answers' probabilities."""
        for image, rows, questions in self._by_picture(pairs):
            picture = self.pictures[image]
            for i, question in enumerate(questions):
                inputs = self.processor(picture, f"Question: {question} Short answer:", return_tensors="pt")
                output = self.model.generate(
                    **inputs.to(self.model.device).to(self.dtype),
                    max_new_tokens=blip.LONGEST_ANSWER,
                    do_sample=False,
                    num_beams=1,
                    output_logits=True,
                    return_dict_in_generate=True,
                )
                tokens, logits = output.sequences[:, -len(output.logits) :], torch.stack(output.logits, 1)
                yield rows[i : i + 1], tokens, logits.float().softmax(2).gather(2, tokens[..., None]).prod(1)[:, 0]


class Blip(Generator):
    """BLIP, on its fast path."""

    def __init__(self, name: str, pictures: PictureStore, precision: str | None = None) -> None:
        self.pictures = pictures
        self.network = blip.BlipNetwork(name, compute_dtype(precision))
        self.model = self.network.module
        self.processor = self.network.processor
        self.record = describe(name)
        self.identity = digest(self.network.identity, pictures.digest)
        self.answers = []

    def generate(self, pairs: pa.Table) -> tuple[list[str], Tensor]:
        best = [found[0] if found else ("", 0.0) for found in self.network.answer(self.pictures, pairs)]
        return [text for text, _ in best], torch.tensor([probability for _, probability in best])


def picture_teacher(name: str, pictures: PictureStore, precision: str | None = None) -> PictureTeacher:
    """The teacher for any model that `AutoModelForVisualQuestionAnswering` loads."""
    config = load_part(AutoConfig, name, _HINT)
    kind = Blip if config.model_type == "blip" else Generator if hasattr(config, "text_config") else Classifier
    return kind(name, pictures, precision)
