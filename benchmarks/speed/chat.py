"""A chat model's labelling and training against stock `generate` and TRL, from cold caches.

A CPU works in float32 on one core, and counts CPU-seconds. A GPU works in bfloat16 after a warm-up, and counts seconds
on the wall; there the usual ways also get whole batches. Loading the model is left out. A picture is one tile.
Where the CPU allows it, our side is also timed with `--precision int8`, against the same float32 baselines.
With `LLAMA_SERVER="llama-server -m MODEL.gguf --mmproj PROJECTOR.gguf"`, llama.cpp's server is timed too.
"""

import json
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import torch
from huggingface_hub import constants
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

from benchmarks.measuring import FUNCTION, PLAIN, Run, Timing, on_gpu, timed, timing
from benchmarks.plain.chat import PlainChat, trl_trainer
from benchmarks.plain.llama_server import llama_server
from benchmarks.workloads import Workload
from kddaug_hf import Corpus, import_corpus
from kddaug_hf.cli.process import keep_freed_memory
from kddaug_hf.corpus.pictures import PictureStore
from kddaug_hf.hardware import compute_dtype, has_fast_int8
from kddaug_hf.models.prompts import chat_prompt, short_answer
from kddaug_hf.settings.training import TrainSettings
from kddaug_hf.students.pretrained.student import PretrainedStudent
from kddaug_hf.teachers.base import Candidate
from kddaug_hf.training.schedules import with_options
from kddaug_hf.training.trainer import fit

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
_PICTURES_ON_CPU, _PICTURES_ON_GPU = 4, 28
_WARM_UP_PICTURES = 2
GPU_BATCH = 32  # Rows that the usual ways take at once.
_ASKED, _LEARNT = 20, 16  # Questions for each picture, in labelling and in training.
_PLAIN_ROWS = 8  # The usual ways keep nothing from one row to the next, so a few rows give their rate.


def chat(data: Workload) -> Iterator[Timing]:
    constants.HF_HUB_DISABLE_TELEMETRY = True  # TRL would report each of its trainers.
    yield from labelling_and_training(data, MODEL, _labelling, _training)


def labelling_and_training(
    data: Workload,
    model: str,
    labelling: Callable[[Corpus, TrainSettings], Iterator[Timing]],
    training: Callable[[Corpus, TrainSettings, Path], Iterator[Timing]],
) -> Iterator[Timing]:
    """Both jobs of one `model`, at the size and in the number format that suit the device."""
    settings = TrainSettings(model=model, precision="bf16" if on_gpu() else "fp32", epochs=2)

    def both(pictures: int) -> Iterator[Timing]:
        yield from labelling(new_corpus(data, _ASKED, pictures), settings)
        yield from training(new_corpus(data, _LEARNT, pictures), settings, data.new_folder())

    set_up_timing()
    if on_gpu():
        list(both(_WARM_UP_PICTURES))  # A GPU loads each kernel when it is first called.
    yield from both(_PICTURES_ON_GPU if on_gpu() else _PICTURES_ON_CPU)


def set_up_timing() -> None:
    if not on_gpu():
        torch.set_num_threads(1)
    keep_freed_memory()  # As the command does. The usual ways gain from it too.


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
    yield from int8_labelling("Labelling, SmolVLM, int8", corpus, settings, ours, len(asked), run)

    def answer_batch(batch: list[dict[str, Any]]) -> list[str]:
        replies = stock.replies([pictures[pair["image_id"]] for pair in batch], list(map(chat_prompt, batch)))
        return list(map(short_answer, replies, batch, strict=True))

    yield from batched_labelling("Labelling, SmolVLM", pairs, ours, answer_batch)

    if command := os.environ.get("LLAMA_SERVER"):
        row = partial(timing, "Labelling, SmolVLM, against llama.cpp's server", "pairs")
        asked = pairs.slice(0, 2 * _ASKED).to_pylist()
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
    in_int8 = timed_training(corpus, replace(settings, precision="int8"), work)[1] if has_fast_int8() else None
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
        if in_int8:
            yield timing(f"{feature}, int8", "rows", FUNCTION, in_int8.result["rows"], in_int8)
            yield timing(f"{feature}, int8", "rows", PLAIN, row_count, run)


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


def timed_labelling(corpus: Corpus, settings: TrainSettings) -> tuple[PretrainedStudent, Run]:
    """The untuned model, and its run over the corpus's pairs."""
    student = PretrainedStudent(str(settings.model), settings.precision, None)
    return student, device_timed(student.teacher(corpus, settings).answer, corpus.table())


def int8_labelling(
    feature: str, corpus: Corpus, settings: TrainSettings, in_float32: Run, plain_pairs: int, plain: Run
) -> Iterator[Timing]:
    """Our labelling in int8, beside the `plain` way's run over `plain_pairs`."""
    if not has_fast_int8():
        return
    _, ours = timed_labelling(corpus, replace(settings, precision="int8"))
    note = agreement(_first_answers(in_float32.result), ours.result)
    yield timing(feature, "pairs", FUNCTION, len(ours.result), ours, note)
    yield timing(feature, "pairs", PLAIN, plain_pairs, plain)


def batched_labelling(
    feature: str, pairs: pa.Table, ours: Run, answer: Callable[[list[dict[str, Any]]], list[str]]
) -> Iterator[Timing]:
    """On a GPU, our labelling beside a usual way that can `answer` a whole batch."""
    if not on_gpu():
        return
    run = timed(lambda: [text for batch in batches_of(pairs) for text in answer(batch)])
    row = partial(timing, f"{feature}, against batches of {GPU_BATCH}", "pairs")
    yield row(FUNCTION, len(pairs), ours)
    yield row(PLAIN, len(pairs), run, agreement(run.result, ours.result))


def agreement(texts: list[str], candidates: list[list[Candidate]]) -> str:
    same = sum(text == answer for text, answer in zip(texts, _first_answers(candidates), strict=True))
    return f"{same} of {len(texts)} answers equal"


def _first_answers(candidates: list[list[Candidate]]) -> list[str]:
    return [found[0].answer if found else "" for found in candidates]


def batches_of(rows: pa.Table) -> list[list[dict[str, Any]]]:
    return [rows.slice(start, GPU_BATCH).to_pylist() for start in range(0, len(rows), GPU_BATCH)]


def timed_training(corpus: Corpus, settings: TrainSettings, work: Path) -> tuple[PretrainedStudent, Run]:
    """A new student, and the run that trained it on the corpus's rows."""
    rows = corpus.table()
    student = PretrainedStudent.new(corpus, rows, settings)
    phase = with_options(student.first_phase(settings, len(rows)), settings)
    examples = student.examples(corpus, [rows], settings)
    checkpoint = work / f"{settings.precision}.safetensors"
    return student, device_timed(fit, student, examples, phase, compute_dtype(settings.precision), checkpoint)


def new_corpus(data: Workload, rows_per_picture: int, picture_count: int) -> Corpus:
    """DAQUAR's first training rows, dealt out to a few of its pictures. A speck of noise makes each one new."""
    daquar = data.shared / "data" / "daquar" / "train"
    rows = [json.loads(line) for line in (daquar / "metadata.jsonl").read_text().splitlines()]
    names = list(dict.fromkeys(row["file_name"] for row in rows))[:picture_count]
    distinct = list({row["question"]: row for row in rows}.values())
    source = data.new_folder() / "train"
    source.mkdir(parents=True)
    with (source / "metadata.jsonl").open("w") as table:
        for number, name in enumerate(names):
            with Image.open(daquar / name) as picture:
                picture.paste(Image.frombytes("L", (8, 8), os.urandom(64)))
                picture.save(source / name, quality=95)
            for row in distinct[number * rows_per_picture : (number + 1) * rows_per_picture]:
                print(json.dumps(row | {"file_name": name}), file=table)
    folder = data.new_folder()
    import_corpus(source.parent, folder)
    return Corpus(folder)


def device_timed(work: Callable[..., Any], *arguments: Any) -> Run:
    """In CPU-seconds, or on the wall where a GPU does the work."""
    if on_gpu():
        return timed(work, *arguments)
    started = time.process_time()
    return timed(work, *arguments)._replace(seconds=time.process_time() - started)
