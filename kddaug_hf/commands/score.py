"""`kddaug score`: the accuracy of a predictions file."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.accuracy import RARE_COLUMNS, rare_mask, score_rows
from kddaug_hf.corpus.schema import ORIGINAL
from kddaug_hf.corpus.store import Corpus, is_corpus
from kddaug_hf.errors import KddaugError
from kddaug_hf.readers.layout import Layout, find_layout
from kddaug_hf.readers.source import read_rows
from kddaug_hf.readers.source_pictures import SourcePictures
from kddaug_hf.readers.vqa import read_predictions, read_split, require_same_ids
from kddaug_hf.settings.base import command
from kddaug_hf.settings.importing import ImportSettings
from kddaug_hf.settings.training import ScoreSettings


@command(ScoreSettings)
def score(predictions: str | Path, corpus: str | Path, *, settings: ScoreSettings) -> dict[str, Any]:
    """Score a list of `{question_id, answer}` against a corpus or a source folder."""
    given = read_predictions(Path(predictions))
    if is_corpus(corpus):
        source = Corpus(corpus, settings.join)
        split, rows = corpus_split(source, settings.split)
        training = source.table(columns=RARE_COLUMNS) if source.has_training_rows else None
    else:
        split, rows, training = _source_split(find_layout(corpus, ImportSettings()), settings.split)
    require_answers(split, rows)
    require_same_ids(rows["question_id"], f"the {split} split", given["question_id"], predictions)
    answers = given["answer"].take(pc.index_in(rows["question_id"], given["question_id"].combine_chunks()))
    rare = None if training is None else rare_mask(rows, training)
    return score_rows(answers.to_pylist(), split, rows, settings.official, rare)


def _source_split(layout: Layout, split: str | None) -> tuple[str, pa.Table, pa.Table | None]:
    """The name and rows of the split to score, and any training rows."""
    if layout.questions:  # Only the files that are needed are read.
        split = _choose_split(split, layout.questions, layout.annotations.__contains__)
        needed = {split, "train"} & layout.questions.keys()
        splits = {name: read_split(layout.questions[name], layout.annotations.get(name)) for name in needed}
    else:
        splits = read_rows(layout, SourcePictures(layout), ImportSettings()).splits
        split = _choose_split(split, splits, lambda name: not splits[name]["answer"].null_count)
    return split, splits[split], splits.get("train")


def corpus_split(corpus: Corpus, split: str | None) -> tuple[str, pa.Table]:
    """The name and rows of the original split to score."""
    split = _choose_split(
        split,
        corpus.splits(),
        lambda name: not corpus.table(ORIGINAL, name, ["answer"])["answer"].null_count,
    )
    return split, corpus.table(ORIGINAL, split)


def require_answers(split: str, rows: pa.Table) -> None:
    if rows["answer"].null_count:
        raise KddaugError(
            f"The {split} split has no answers, so it cannot be scored here; choose another with --split."
        )


def _choose_split(given: str | None, splits: Collection[str], has_answers: Callable[[str], bool]) -> str:
    if given is None:
        if list(splits) == ["train"]:
            raise KddaugError("There is only a training split; import the source with --validation 0.2 to score on.")
        present = [name for name in ("test", "validation") if name in splits]
        given = next(filter(has_answers, present), present[0] if present else "test")
    split = {"val": "validation", "test-dev": "test_dev"}.get(given.lower(), given.lower())
    if split not in splits:
        raise KddaugError(f"There is no {split} split; choose one of {', '.join(splits)} with --split.")
    return split
