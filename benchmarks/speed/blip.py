"""BLIP's encoding, labelling and training against the stock model, timed as `pretrained.py` describes."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from benchmarks.measuring import FUNCTION, PLAIN, Timing, on_gpu, timed, timing
from benchmarks.plain.pretrained import encode_one, generate_batch, generate_one, loss_of_batch, loss_of_one
from benchmarks.speed.pretrained import (
    GPU_BATCH,
    agreement,
    batched_labelling,
    batches_of,
    device_timed,
    labelling_and_training,
    new_corpus,
    set_up_timing,
    timed_labelling,
    timed_training,
)
from benchmarks.workloads import Workload
from kddaug_hf import Corpus
from kddaug_hf.accuracy import best_answers
from kddaug_hf.corpus.pictures import PictureStore
from kddaug_hf.hardware import has_fast_int8
from kddaug_hf.models.blip import BlipNetwork
from kddaug_hf.models.blip.spelling import mend
from kddaug_hf.settings.names import TEACHER
from kddaug_hf.settings.training import TrainSettings

_ENCODED = 7  # Pictures.
_PLAIN_ROWS = 5  # The stock model keeps nothing from one row to the next, so a few rows give its rate.


def blip(data: Workload) -> Iterator[Timing]:
    if has_fast_int8():
        set_up_timing()
        yield from _encoding(new_corpus(data, 1, _ENCODED + 1))
    yield from labelling_and_training(data, TEACHER, _labelling, _training)


def _encoding(corpus: Corpus) -> Iterator[Timing]:
    """Each way's time for its median picture, from the file's bytes on. The ways take turns, so noise hits all."""
    pictures = PictureStore(corpus)
    exact = BlipNetwork(TEACHER, torch.float32)
    rounded = BlipNetwork(TEACHER, torch.float32, int8_pictures=True)
    ways: list[Callable[[str], Tensor]] = [
        lambda image: encode_one(exact.module, exact.processor, pictures[image]),
        partial(exact.patches, pictures),
        partial(rounded.patches, pictures),
    ]
    first, *turns = ([device_timed(way, image) for way in ways] for image in pictures.images)
    stock, in_float32, in_int8 = (
        sorted(runs, key=lambda run: run.seconds)[len(runs) // 2] for runs in zip(*turns, strict=True)
    )
    cosine = torch.cat([F.cosine_similarity(turn[0].result, turn[2].result) for turn in turns]).mean()
    note = f"mean cosine {cosine:.3f}; the first picture, which also rounds the weights, took {first[2].seconds:.2f} s"
    yield timing("Encoding, BLIP, int8", "pictures", FUNCTION, 1, in_int8, note)
    yield timing("Encoding, BLIP, int8", "pictures", PLAIN, 1, stock)
    yield timing("Encoding, BLIP, int8, against our float32", "pictures", FUNCTION, 1, in_int8)
    yield timing("Encoding, BLIP, int8, against our float32", "pictures", PLAIN, 1, in_float32)


def _labelling(corpus: Corpus, settings: TrainSettings) -> Iterator[Timing]:
    row = partial(timing, "Labelling, BLIP", "pairs")
    pairs, pictures = corpus.table(), PictureStore(corpus)
    student, ours = timed_labelling(corpus, settings)
    yield row(FUNCTION, len(pairs), ours)

    def answer(pair: dict[str, Any]) -> str:
        picture = pictures[pair["image_id"]]
        return mend(generate_one(student.network, student.answerer.processor, picture, pair["question"])[0])

    stride = len(pairs) // _PLAIN_ROWS
    asked = pairs.to_pylist()[::stride]
    run = device_timed(list, map(answer, asked))
    yield row(PLAIN, len(asked), run, agreement(run.result, ours.result[::stride]))
    if has_fast_int8():
        _, in_int8 = timed_labelling(corpus, replace(settings, precision="int8"))
        note = agreement(best_answers(ours.result), in_int8.result)
        yield timing("Labelling, BLIP, int8", "pairs", FUNCTION, len(pairs), in_int8, note)
        yield timing("Labelling, BLIP, int8", "pairs", PLAIN, len(asked), run)

    def answer_batch(batch: list[dict[str, Any]]) -> list[str]:
        seen, questions = [pictures[pair["image_id"]] for pair in batch], [pair["question"] for pair in batch]
        return list(map(mend, generate_batch(student.network, student.answerer.processor, seen, questions)))

    yield from batched_labelling("Labelling, BLIP", pairs, ours, answer_batch)


def _training(corpus: Corpus, settings: TrainSettings, work: Path) -> Iterator[Timing]:
    row = partial(timing, "Training, BLIP", "rows")
    rows, pictures = corpus.table(), PictureStore(corpus)
    student, ours = timed_training(corpus, settings, work)
    yield row(FUNCTION, ours.result["rows"], ours)

    weights = [weights for weights in student.network.parameters() if weights.requires_grad]

    def with_gradients(loss: Tensor) -> tuple[float, Tensor]:
        return loss.item(), torch.cat([gradient.flatten() for gradient in torch.autograd.grad(loss, weights)])

    def stock(one: dict[str, Any]) -> tuple[float, Tensor]:
        picture, processor = pictures[one["image_id"]], student.answerer.processor
        return with_gradients(loss_of_one(student.network, processor, picture, one["question"], one["answer"]))

    sample = rows.take(list(range(0, len(rows), len(rows) // _PLAIN_ROWS)))
    run = device_timed(list, map(stock, sample.to_pylist()))
    plain_loss, plain_gradients = (sum(part) / len(sample) for part in zip(*run.result, strict=True))
    loss, gradients = with_gradients(student.answerer.loss(pictures, sample))
    loss_error = abs(loss / plain_loss - 1)
    gradient_error = (torch.linalg.norm(gradients - plain_gradients) / torch.linalg.norm(plain_gradients)).item()
    note = f"relative error of the loss {loss_error:.0e}, of the gradients {gradient_error:.0e}"
    yield row(PLAIN, len(sample), run, note)

    def stock_batch(batch: list[dict[str, Any]]) -> tuple[float, Tensor]:
        seen = [pictures[one["image_id"]] for one in batch]
        questions, answers = ([one[column] for one in batch] for column in ("question", "answer"))
        return with_gradients(loss_of_batch(student.network, student.answerer.processor, seen, questions, answers))

    if on_gpu():
        row = partial(timing, f"Training, BLIP, against batches of {GPU_BATCH}", "rows")
        yield row(FUNCTION, ours.result["rows"], ours)
        yield row(PLAIN, len(rows), timed(list, map(stock_batch, batches_of(rows))))
