"""What the benchmarks of BLIP and of a chat model share. They start from cold caches, and leave out loading the model.

A CPU works in float32 on one core, and counts CPU-seconds. A GPU works in bfloat16 after a warm-up, and counts seconds
on the wall; there the usual ways also get whole batches.
"""

import json
import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import torch
from PIL import Image

from benchmarks.measuring import FUNCTION, PLAIN, Run, Timing, on_gpu, timed, timing
from benchmarks.workloads import Workload
from kddaug_hf import Corpus, import_corpus
from kddaug_hf.accuracy import best_answers
from kddaug_hf.cli.process import keep_freed_memory
from kddaug_hf.hardware import compute_dtype
from kddaug_hf.settings.training import TrainSettings
from kddaug_hf.students.pretrained.student import PretrainedStudent
from kddaug_hf.teachers.base import Candidate
from kddaug_hf.training.schedules import with_options
from kddaug_hf.training.trainer import fit

_PICTURES_ON_CPU, _PICTURES_ON_GPU = 4, 28
_WARM_UP_PICTURES = 2
GPU_BATCH = 32  # Rows that the usual ways take at once.
ASKED, _LEARNT = 20, 16  # Questions for each picture, in labelling and in training.


def labelling_and_training(
    data: Workload,
    model: str,
    labelling: Callable[[Corpus, TrainSettings], Iterator[Timing]],
    training: Callable[[Corpus, TrainSettings, Path], Iterator[Timing]],
) -> Iterator[Timing]:
    """Both jobs of one `model`, at the size and in the number format that suit the device."""
    settings = TrainSettings(model=model, precision="bf16" if on_gpu() else "fp32", epochs=2)

    def both(pictures: int) -> Iterator[Timing]:
        yield from labelling(new_corpus(data, ASKED, pictures), settings)
        yield from training(new_corpus(data, _LEARNT, pictures), settings, data.new_folder())

    set_up_timing()
    if on_gpu():
        list(both(_WARM_UP_PICTURES))  # A GPU loads each kernel when it is first called.
    yield from both(_PICTURES_ON_GPU if on_gpu() else _PICTURES_ON_CPU)


def set_up_timing() -> None:
    if not on_gpu():
        torch.set_num_threads(1)
    keep_freed_memory()  # As the command does. The usual ways gain from it too.


def timed_labelling(corpus: Corpus, settings: TrainSettings) -> tuple[PretrainedStudent, Run]:
    """The untuned model, and its run over the corpus's pairs."""
    student = PretrainedStudent(str(settings.model), settings.precision, None)
    return student, device_timed(student.teacher(corpus, settings).answer, corpus.table())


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
    same = sum(text == answer for text, answer in zip(texts, best_answers(candidates), strict=True))
    return f"{same} of {len(texts)} answers equal"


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
