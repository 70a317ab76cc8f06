"""BLIP's labelling and training against the stock model, one row at a time: float32, one core, cold caches.

The seconds are CPU-seconds, and leave out loading the model.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from benchmarks.measuring import FUNCTION, PLAIN, Timing, timing
from benchmarks.plain.pretrained import generate_one, loss_of_one
from benchmarks.speed.chat import cpu_timed, new_corpus
from benchmarks.workloads import Workload
from kddaug_hf import Corpus
from kddaug_hf.cli.process import keep_freed_memory
from kddaug_hf.corpus.pictures import PictureStore
from kddaug_hf.models.blip.spelling import mend
from kddaug_hf.settings.names import TEACHER
from kddaug_hf.settings.training import TrainSettings
from kddaug_hf.students.pretrained.student import PretrainedStudent
from kddaug_hf.training.schedules import with_options
from kddaug_hf.training.trainer import fit

_SETTINGS = TrainSettings(model=TEACHER, precision="fp32", epochs=2)
_ASKED, _LEARNT = 20, 16  # Questions for each picture, in labelling and in training.
_PLAIN_ROWS = 5  # The stock model keeps nothing from one row to the next, so a few rows give its rate.


def blip(data: Workload) -> Iterator[Timing]:
    torch.set_num_threads(1)
    keep_freed_memory()  # As the command does. The stock model gains from it too.
    yield from _labelling(new_corpus(data, _ASKED))
    yield from _training(new_corpus(data, _LEARNT), data.new_folder())


def _labelling(corpus: Corpus) -> Iterator[Timing]:
    row = partial(timing, "Labelling, BLIP", "pairs")
    student = PretrainedStudent(TEACHER, "fp32", None)
    pairs, pictures = corpus.table(), PictureStore(corpus)
    ours = cpu_timed(student.teacher(corpus, _SETTINGS).answer, pairs)
    yield row(FUNCTION, len(pairs), ours)

    def answer(pair: dict[str, Any]) -> str:
        picture = pictures[pair["image_id"]]
        return mend(generate_one(student.network, student.answerer.processor, picture, pair["question"])[0])

    stride = len(pairs) // _PLAIN_ROWS
    asked = pairs.to_pylist()[::stride]
    run = cpu_timed(list, map(answer, asked))
    same = sum(text == found[0].answer for text, found in zip(run.result, ours.result[::stride], strict=True))
    yield row(PLAIN, len(asked), run, f"{same} of {len(asked)} answers equal")


def _training(corpus: Corpus, work: Path) -> Iterator[Timing]:
    row = partial(timing, "Training, BLIP", "rows")
    rows, pictures = corpus.table(), PictureStore(corpus)
    student = PretrainedStudent.new(corpus, rows, _SETTINGS)
    phase = with_options(student.first_phase(_SETTINGS, len(rows)), _SETTINGS)
    examples = student.examples(corpus, [rows], _SETTINGS)
    ours = cpu_timed(fit, student, examples, phase, torch.float32, work / "checkpoint.safetensors")
    yield row(FUNCTION, ours.result["rows"], ours)

    weights = [weights for weights in student.network.parameters() if weights.requires_grad]

    def with_gradients(loss: Tensor) -> tuple[float, Tensor]:
        return loss.item(), torch.cat([gradient.flatten() for gradient in torch.autograd.grad(loss, weights)])

    def stock(one: dict[str, Any]) -> tuple[float, Tensor]:
        picture, processor = pictures[one["image_id"]], student.answerer.processor
        return with_gradients(loss_of_one(student.network, processor, picture, one["question"], one["answer"]))

    sample = rows.take(list(range(0, len(rows), len(rows) // _PLAIN_ROWS)))
    run = cpu_timed(list, map(stock, sample.to_pylist()))
    plain_loss, plain_gradients = (sum(part) / len(sample) for part in zip(*run.result, strict=True))
    loss, gradients = with_gradients(student.answerer.loss(pictures, sample))
    loss_error = abs(loss / plain_loss - 1)
    gradient_error = (torch.linalg.norm(gradients - plain_gradients) / torch.linalg.norm(plain_gradients)).item()
    note = f"relative error of the loss {loss_error:.0e}, of the gradients {gradient_error:.0e}"
    yield row(PLAIN, len(sample), run, note)
