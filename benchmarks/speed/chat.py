"""A chat model's labelling and training against stock `generate` and TRL, timed as `pretrained.py` describes.

A picture is one tile.
With `LLAMA_SERVER="llama-server -m MODEL.gguf --mmproj PROJECTOR.gguf"`, llama.cpp's server is timed too.
"""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import torch
from huggingface_hub import constants
from transformers import AutoModelForImageTextToText, AutoProcessor

from benchmarks.measuring import FUNCTION, PLAIN, Run, Timing, on_gpu, timing
from benchmarks.plain.chat import PlainChat, trl_trainer
from benchmarks.plain.llama_server import llama_server
from benchmarks.speed.pretrained import (
    ASKED,
    agreement,
    batched_labelling,
    device_timed,
    labelling_and_training,
    timed_labelling,
    timed_training,
)
from benchmarks.workloads import Workload
from kddaug_hf import Corpus
from kddaug_hf.corpus.pictures import PictureStore
from kddaug_hf.models.prompts import chat_prompt, short_answer
from kddaug_hf.settings.training import TrainSettings
from kddaug_hf.students.pretrained.student import PretrainedStudent

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
_PLAIN_ROWS = 8  # The usual ways keep nothing from one row to the next, so a few rows give their rate.


def chat(data: Workload) -> Iterator[Timing]:
    constants.HF_HUB_DISABLE_TELEMETRY = True  # TRL would report each of its trainers.
    yield from labelling_and_training(data, MODEL, _labelling, _training)


def _labelling(corpus: Corpus, settings: TrainSettings) -> Iterator[Timing]:
    row = partial(timing, "Labelling, SmolVLM", "pairs")
    pairs = corpus.table()
    student, ours = timed_labelling(corpus, settings)
    yield row(FUNCTION, len(pairs), ours)

    stock, pictures = _stock(student), PictureStore(corpus)
    stride = len(pairs) // _PLAIN_ROWS

    def answer(pair: dict[str, Any]) -> str:
        return short_answer(stock.reply(pictures[pair["image_id"]], chat_prompt(pair))[0], pair)

    asked = pairs.to_pylist()[::stride]
    run = device_timed(list, map(answer, asked))
    yield row(PLAIN, len(asked), run, agreement(run.result, ours.result[::stride]))

    def answer_batch(batch: list[dict[str, Any]]) -> list[str]:
        replies = stock.replies([pictures[pair["image_id"]] for pair in batch], list(map(chat_prompt, batch)))
        return list(map(short_answer, replies, batch, strict=True))

    yield from batched_labelling("Labelling, SmolVLM", pairs, ours, answer_batch)

    if command := os.environ.get("LLAMA_SERVER"):
        row = partial(timing, "Labelling, SmolVLM, against llama.cpp's server", "pairs")
        asked = pairs.slice(0, 2 * ASKED).to_pylist()
        with llama_server(command) as server:
            started = server.cpu_seconds()
            replies = [server.reply(pictures.content(pair["image_id"]), chat_prompt(pair)) for pair in asked]
            run = Run(replies, server.cpu_seconds() - started, 0)
        texts = [short_answer(text, pair) for (text, _), pair in zip(replies, asked, strict=True)]
        note = f"{agreement(texts, ours.result[: len(asked)])}; its first prompt has {replies[0][1]} tokens"
        yield row(FUNCTION, len(pairs), ours)
        yield row(PLAIN, len(asked), run, note)


def _training(corpus: Corpus, settings: TrainSettings, work: Path) -> Iterator[Timing]:
    rows, pictures = corpus.table(), PictureStore(corpus)
    student, ours = timed_training(corpus, settings, work)
    stock = student.network
    equality = _compare_gradients(student, pictures, rows.slice(0, 3))

    turns: dict[str, list[tuple[str, str]]] = {}
    for row in rows.to_pylist():
        turns.setdefault(row["image_id"], []).append((chat_prompt(row), row["answer"]))
    whole = [(pictures[image], own_turns) for image, own_turns in turns.items()]
    single = [(picture, [turn]) for picture, own_turns in whole for turn in own_turns]
    if on_gpu():
        rows_a_step = student.answerer.defaults.batch_size
    else:
        single, whole = single[:_PLAIN_ROWS], whole[:2]
        rows_a_step = _PLAIN_ROWS // 2
    for feature, conversations, batch_size, note in (
        ("Training, SmolVLM", single, rows_a_step, equality),
        ("Training, SmolVLM, against one conversation a picture", whole, 1, ""),
    ):
        trainer = trl_trainer(
            AutoModelForImageTextToText.from_pretrained(MODEL, dtype=stock.dtype).to(stock.device),
            AutoProcessor.from_pretrained(MODEL, **student.answerer.processor_options),
            student.answerer,
            conversations,
            batch_size,
            work,
        )
        row_count = sum(len(own_turns) for _, own_turns in conversations)
        yield timing(feature, "rows", FUNCTION, ours.result["rows"], ours)
        run = device_timed(trainer.train)
        yield timing(feature, "rows", PLAIN, row_count, run, note)


def _compare_gradients(student: PretrainedStudent, pictures: PictureStore, rows: pa.Table) -> str:
    """How far the packed loss and gradients are from those of one row at a time."""
    weights = [weights for weights in student.network.parameters() if weights.requires_grad]
    stock = _stock(student)
    packed = student.answerer.loss(pictures, rows)
    plain = torch.stack(
        [stock.answer_loss(pictures[row["image_id"]], chat_prompt(row), row["answer"]) for row in rows.to_pylist()]
    ).mean()
    ours, theirs = (torch.nn.utils.parameters_to_vector(torch.autograd.grad(loss, weights)) for loss in (packed, plain))
    loss_error = abs(packed.item() / plain.item() - 1)
    gradient_error = ((ours - theirs).norm() / theirs.norm()).item()
    return f"relative error of the loss {loss_error:.0e}, of the gradients {gradient_error:.0e}"


def _stock(student: PretrainedStudent) -> PlainChat:
    return PlainChat(student.network, student.answerer.processor, student.answerer.processor_options)
