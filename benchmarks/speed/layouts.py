"""Importing the same rows from each layout, at two sizes. The time for a row should not grow with their number."""

import base64
import csv
import io
import json
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import openpyxl
from PIL import Image

import kddaug_hf
from benchmarks.measuring import FUNCTION, Timing, timed, timing
from benchmarks.workloads import Workload

SIZES = {"1,000 rows": 1_000, "100,000 rows": 100_000}
_QUESTIONS_PER_PICTURE = 10
_COLORS = ["red", "green", "blue", "gray"]
_REQUEST = "Answer the question using a single word or phrase."


class Row(NamedTuple):
    image: int
    question: str
    answer: str

    @property
    def path(self) -> str:
        return f"images/{self.image}.jpg"


def importing_layouts(data: Workload) -> Iterator[Timing]:
    count = SIZES[data.name]
    rows = [
        Row(number // _QUESTIONS_PER_PICTURE, f"What color is the box in bay {number}?", _COLORS[number % 4])
        for number in range(count)
    ]
    pictures = data.new_folder()
    pictures.mkdir()
    for image in range(count // _QUESTIONS_PER_PICTURE):
        (pictures / f"{image}.jpg").write_bytes(_picture(image))
    for name, write in _WRITERS.items():
        source = data.new_folder()
        source.mkdir()
        (source / "images").symlink_to(pictures)
        write(source, rows)
        started = time.process_time()
        run = timed(kddaug_hf.import_corpus, source, data.new_folder())
        if run.result["configs"]["original"] != {"train": count} or run.result["examples"][1]["answer"] != "green":
            raise RuntimeError(f"The {name} source was misread: {run.result}")
        note = f"{time.process_time() - started:.2f} CPU s"
        yield timing(f"Import, {name}", "rows", FUNCTION, count, run, note)


@lru_cache(maxsize=1)
def _picture(image: int) -> bytes:
    """Small, so that the rows are what is timed."""
    pixels = np.random.default_rng(image).integers(0, 256, (32, 32, 3), np.uint8)
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, "JPEG")
    return content.getvalue()


def _by_picture(rows: list[Row]) -> Iterator[list[Row]]:
    return (list(group) for _, group in groupby(rows, lambda row: row.image))


def _write_cells(path: Path, lines: Iterable[Sequence[object]], separator: str = ",") -> None:
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(lines)


def _write_json(path: Path, value: Any) -> None:
    with path.open("w") as file:
        json.dump(value, file)


def _table(folder: Path, rows: list[Row]) -> None:
    _write_cells(folder / "train.csv", [("image", "question", "answer"), *((row.path, *row[1:]) for row in rows)])


def _workbook(folder: Path, rows: list[Row]) -> None:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.append(("image", "question", "answer"))
    for row in rows:
        sheet.append((row.path, *row[1:]))
    book.save(folder / "train.xlsx")


def _base64(folder: Path, rows: list[Row]) -> None:
    def lines() -> Iterator[Sequence[str]]:
        yield "image", "question", "answer"
        for row in rows:
            yield base64.b64encode(_picture(row.image)).decode(), row.question, row.answer

    _write_cells(folder / "train.tsv", lines(), "\t")


def _conversations(folder: Path, rows: list[Row]) -> None:
    records = []
    for group in _by_picture(rows):
        turns: list[dict[str, str]] = []
        for row in group:
            turns.append({"from": "human", "value": f"{'' if turns else '<image>'}\n{row.question}\n{_REQUEST}"})
            turns.append({"from": "gpt", "value": row.answer})
        records.append({"image": group[0].path, "conversations": turns})
    _write_json(folder / "train.json", records)


def _listed_choices(folder: Path, rows: list[Row]) -> None:
    records = [
        {"image": row.path, "question": row.question, "choices": _COLORS, "answer": _COLORS.index(row.answer)}
        for row in rows
    ]
    _write_json(folder / "train.json", records)


def _choices_in_question(folder: Path, rows: list[Row]) -> None:
    options = "".join(f"\n{letter}. {color}" for letter, color in zip("ABCD", _COLORS, strict=True))
    lines = ((row.path, row.question + options, "ABCD"[_COLORS.index(row.answer)]) for row in rows)
    _write_cells(folder / "train.csv", [("image", "question", "answer"), *lines])


def _nested(folder: Path, rows: list[Row]) -> None:
    records = [
        {"id": group[0].image, "qas": [{"question": row.question, "answer": row.answer} for row in group]}
        for group in _by_picture(rows)
    ]
    _write_json(folder / "train.json", records)


def _keyed(folder: Path, rows: list[Row]) -> None:
    records = {
        str(number): {"Image_ID": f"{row.image}.jpg", "Question": row.question, "Ground_Truth": row.answer}
        for number, row in enumerate(rows)
    }
    _write_json(folder / "train.json", records)


def _headerless(folder: Path, rows: list[Row]) -> None:
    _write_cells(folder / "train.txt", rows, "|")


def _linked(folder: Path, rows: list[Row]) -> None:
    questions = [{"id": number, "img_id": row.image, "question": row.question} for number, row in enumerate(rows)]
    _write_json(folder / "train_questions.json", questions)
    answers = [{"question_id": number, "answer": row.answer} for number, row in enumerate(rows)]
    _write_json(folder / "train_answers.json", answers)


def _wide(folder: Path, rows: list[Row]) -> None:
    lines = [["image", *(f"{name}{number}" for number in range(_QUESTIONS_PER_PICTURE) for name in ("q", "answer"))]]
    lines += [[group[0].path, *(cell for row in group for cell in row[1:])] for group in _by_picture(rows)]
    _write_cells(folder / "train.csv", lines)


def _label_studio(folder: Path, rows: list[Row]) -> None:
    tasks = []
    for row in rows:
        result = {"from_name": "answer", "to_name": "question", "value": {"text": [row.answer]}}
        tasks.append({"data": {"image": row.path, "question": row.question}, "annotations": [{"result": [result]}]})
    _write_json(folder / "train.json", tasks)


_WRITERS: dict[str, Callable[[Path, list[Row]], None]] = {
    "CSV": _table,
    "xlsx": _workbook,
    "base64 pictures": _base64,
    "conversations": _conversations,
    "choices in a list": _listed_choices,
    "choices in the question": _choices_in_question,
    "nested": _nested,
    "keyed": _keyed,
    "headerless": _headerless,
    "linked": _linked,
    "wide": _wide,
    "Label Studio": _label_studio,
}
