"""A fitted teacher's confidence against its accuracy, on people's withheld answers about the unlabelled pictures.

python -m benchmarks.withheld CORPUS WITHHELD.jsonl
"""

import json
from functools import partial
from pathlib import Path

import pyarrow as pa

from benchmarks.running import paths_parser
from kddaug_hf import Corpus
from kddaug_hf.accuracy import accuracies
from kddaug_hf.corpus.schema import row_table
from kddaug_hf.corpus.soft_labels import with_soft_labels
from kddaug_hf.pipeline.audit import audit, confidence_bands, without_answers
from kddaug_hf.pipeline.trained_teachers import FOLDER
from kddaug_hf.pipeline.training_set import TrainingSet
from kddaug_hf.settings.training import ModelSettings
from kddaug_hf.teachers.kinds import load_teacher
from kddaug_hf.text.answers import answer_type
from kddaug_hf.text.questions import question_type
from kddaug_hf.transforms import Label


def withheld_rows(path: Path, corpus: Corpus) -> pa.Table:
    """Those about the pictures that the corpus kept."""
    kept = set(corpus.unlabelled_images())
    records = [record for record in map(json.loads, path.open()) if Path(record["file_name"]).stem in kept]
    columns = {
        "question_id": [f"withheld-{number}" for number in range(len(records))],
        "image_id": [Path(record["file_name"]).stem for record in records],
        "question": [record["question"] for record in records],
        "question_type": [question_type(record["question"]) for record in records],
        "answer": [record["answer"] for record in records],
        "answer_type": [answer_type(record["answer"], record["question"]) for record in records],
        "human_answers": [[record["answer"]] for record in records],
    }
    return with_soft_labels(row_table(columns))


def print_bands(corpus: Corpus, rows: pa.Table) -> None:
    data = TrainingSet(corpus)
    loaded = load_teacher(str(corpus.folder / FOLDER), corpus, ModelSettings())
    assert loaded.held_out, "The teacher must be a fitted one."
    calibrate = audit(data.rows, [data.in_audit], None, partial(Label, [loaded.held_out])).calibrate()
    labelled = calibrate(Label([loaded.teacher], data.rows)(without_answers(rows)))
    scores = accuracies(labelled["answer"].to_pylist(), rows)
    confidence = labelled["confidence"].to_numpy()
    print(f"{len(rows):,} rows, {100 * scores.mean():.1f}% right")
    for band, chosen in confidence_bands(confidence).items():
        print(f"{band}: {100 * confidence[chosen].mean():.1f} / {100 * scores[chosen].mean():.1f} ({chosen.sum()})")


def main() -> None:
    args = paths_parser(__doc__, "corpus", "withheld").parse_args()
    corpus = Corpus(args.corpus)
    print_bands(corpus, withheld_rows(args.withheld, corpus))


if __name__ == "__main__":
    main()
