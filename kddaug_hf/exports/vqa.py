"""The official VQA JSON files: questions, annotations and predictions."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.arrays import flat, list_lengths, offsets, rank_within
from kddaug_hf.atomic import atomic_file
from kddaug_hf.corpus.manifest import augmented_configs
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.exports.json_text import lists, records, values, write_list

VOTES = 10
_IDS, _KINDS = ("question_id", "image_id"), ("question_type", "answer_type", "method")
PREDICTIONS_SIGNATURE = r'^\[\n\{"question_id": [^,]+, "answer": ".*"\},?\n'  # One record a line, as we write them.


def official_ids(column: Any) -> pa.Array:
    """Each id's JSON: a number where that loses nothing, since the official tools expect numbers."""
    ids = flat(column)
    named = pc.invert(pc.match_substring_regex(ids, r"^(0|[1-9][0-9]{0,18})$"))
    return pc.replace_with_mask(ids, named, values(ids.filter(named)))


def votes(scores: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Ten votes for each soft label, in proportion to its `scores`, by largest remainder. Labels lie end to end."""
    owner = np.repeat(np.arange(len(lengths)), lengths)
    weights = scores + 1e-30 * (rank_within(owner) == 0)  # The best answer has all the votes of a label of zeros.
    shares = VOTES * weights / np.bincount(owner, weights)[owner]
    counts = shares.astype(np.int64)
    order = np.lexsort((counts - shares, owner))
    counts[order] += rank_within(owner) < VOTES - np.bincount(owner, counts)[owner]
    return counts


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

    def texts(fields: Callable[[pa.Table], dict[str, pa.Array]], *columns: str) -> Iterator[str]:
        for rows in corpus.batches(config, split, [*_IDS, *columns], rows=8192):
            yield from records(**{name: official_ids(rows[name]) for name in _IDS}, **fields(rows)).to_pylist()

    questions = texts(lambda rows: {"question": values(rows["question"])}, "question")
    write_list(folder / f"vqa_{split}_questions.json", header, "questions", questions)
    if not corpus.table(config, split, ["answer"])[0].null_count:
        annotations = texts(_annotations, *_KINDS, "answer", "human_answers", "labels", "scores")
        write_list(folder / f"vqa_{split}_annotations.json", header, "annotations", annotations)


def _annotations(rows: pa.Table) -> dict[str, pa.Array]:
    labels, lengths = values(flat(rows["labels"]).flatten()), list_lengths(rows["labels"])
    scores = flat(rows["scores"]).flatten().to_numpy().astype(np.float64)
    if rows["human_answers"].null_count:
        given, counts = labels.take(np.repeat(np.arange(len(labels)), votes(scores, lengths))), VOTES * (lengths > 0)
    else:
        given, counts = values(flat(rows["human_answers"]).flatten()), list_lengths(rows["human_answers"])
    numbers = 1 + np.arange(len(given)) - np.repeat(offsets(counts)[:-1], counts)
    return {name: values(rows[name]) for name in _KINDS} | {
        "labels": lists(labels, lengths),
        "scores": lists(values(pa.array(scores.round(4))), lengths),
        "multiple_choice_answer": values(rows["answer"]),
        "answers": lists(records(answer=given, answer_id=values(pa.array(numbers))), counts),
    }


def write_predictions(path: Path, rows: pa.Table, answers: list[str]) -> None:
    """The file that the VQA evaluation server takes."""
    texts = records(question_id=official_ids(rows["question_id"]), answer=values(answers)).to_pylist()
    with atomic_file(path) as temporary:
        temporary.write_text("[\n" + ",\n".join(texts) + "\n]\n")
