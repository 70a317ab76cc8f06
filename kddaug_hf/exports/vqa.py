"""The official VQA JSON files: questions, annotations and predictions."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from kddaug_hf.atomic import atomic_file
from kddaug_hf.corpus.manifest import augmented_configs
from kddaug_hf.corpus.store import Corpus

VOTES = 10
PREDICTIONS_SIGNATURE = r'^\[\n\{"question_id": [^,]+, "answer": ".*"\},?\n'  # One record a line, as we write them.


def official_id(text: str) -> int | str:
    """A number where that loses nothing, since the official tools expect numbers."""
    return int(text) if re.fullmatch(r"0|[1-9][0-9]{0,18}", text) else text


def votes(labels: list[str], scores: list[float]) -> list[str]:
    """Ten answers in proportion to a soft label, by largest remainder. The best answer has the most."""
    total = sum(scores)
    shares = [VOTES * score / total for score in scores] if total else [VOTES]
    counts = [int(share) for share in shares]
    for i in sorted(range(len(shares)), key=lambda i: counts[i] - shares[i])[: VOTES - sum(counts)]:
        counts[i] += 1
    return [label for label, count in zip(labels, counts, strict=False) for _ in range(count)]


def write_vqa(corpus: Corpus, config: str, split: str, folder: Path) -> None:
    source, labelled = corpus.manifest["source"], config in augmented_configs(corpus.configs)
    description = (
        "Model-labelled rows; each one's ten answers stand for its soft label." if labelled else "Source rows."
    )
    header = {
        "info": {"description": description, "contributor": source.get("credit")},
        "license": {"name": source.get("license") or source.get("stated_license")},
        "task_type": "Open-Ended",
        "data_type": config,
        "data_subtype": split,
    }

    def rows(*columns: str) -> Iterator[dict[str, Any]]:
        for batch in corpus.batches(config, split, ["question_id", "image_id", *columns], rows=8192):
            for row in batch.to_pylist():
                yield row | {name: official_id(row[name]) for name in ("question_id", "image_id")}

    write_list(folder / f"vqa_{split}_questions.json", header, "questions", rows("question"))
    if not corpus.table(config, split, ["answer"])[0].null_count:
        answered = rows("question_type", "answer_type", "answer", "human_answers", "labels", "scores", "method")
        write_list(folder / f"vqa_{split}_annotations.json", header, "annotations", map(_annotation, answered))


def _annotation(row: dict[str, Any]) -> dict[str, Any]:
    given = row.pop("human_answers") or votes(row["labels"], row["scores"])
    row["multiple_choice_answer"], row["scores"] = row.pop("answer"), [round(score, 4) for score in row["scores"]]
    return row | {"answers": [{"answer": answer, "answer_id": i} for i, answer in enumerate(given, 1)]}


def write_list(path: Path, header: dict[str, Any], key: str, records: Iterable[dict[str, Any]]) -> None:
    with path.open("w", encoding="ascii") as file:
        file.write(json.dumps({**header, key: []}).removesuffix("]}"))
        for i, record in enumerate(records):
            file.write((",\n" if i else "\n") + json.dumps(record))
        file.write("\n]}\n")


def write_predictions(path: Path, rows: pa.Table, answers: list[str]) -> None:
    """The file that the VQA evaluation server takes."""
    pairs = zip(rows["question_id"].to_pylist(), answers, strict=True)
    records = (json.dumps({"question_id": official_id(i), "answer": answer}) for i, answer in pairs)
    with atomic_file(path) as temporary:
        temporary.write_text("[\n" + ",\n".join(records) + "\n]\n")
