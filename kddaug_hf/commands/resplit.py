"""`kddaug resplit`: a new corpus from the same rows, with changing priors."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.commands.import_corpus import import_summary
from kddaug_hf.corpus.derive import derive
from kddaug_hf.corpus.picture_facts import stored_facts
from kddaug_hf.corpus.schema import ORIGINAL
from kddaug_hf.corpus.splits import hold_out
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.digests import hashes
from kddaug_hf.errors import KddaugError
from kddaug_hf.settings.base import command
from kddaug_hf.settings.importing import ResplitSettings
from kddaug_hf.text.answers import normalize


@command(ResplitSettings)
def resplit(corpus: str | Path, out: str | Path, *, settings: ResplitSettings) -> dict[str, Any]:
    """Split the answered rows anew, so that test answers are rare in training."""
    source = Corpus(corpus, settings.join)
    tables = [source.table(ORIGINAL, name) for name in settings.split or source.splits()]
    rows = pa.concat_tables(tables).filter(pc.field("answer").is_valid())
    if len(rows["question_id"].unique()) < len(rows):
        raise KddaugError(f"The splits of {corpus} use the same question ids; choose one with --split.")
    tested = changing_priors(rows, settings.test_share, settings.seed)
    if not tested.any():
        raise KddaugError(f"{corpus} has no question type with answers that could differ between two splits.")
    splits = {"train": rows.filter(~tested), "test": rows.filter(tested)}
    splits = hold_out(splits, settings.validation, settings.seed, stored_facts(source))
    note = f"A changing-priors split, by seed {settings.seed}: not the official VQA-CP, and not comparable with it"
    return import_summary(derive(source, Path(out), splits, note))


def changing_priors(rows: pa.Table, share: float, seed: int) -> np.ndarray:
    """Whether each row is a test row. Rows of one question type and answer stay together, as in VQA-CP.

    Every type keeps some training rows, and every test answer is also the answer of a training row.
    """
    keys = list(zip(rows["question_type"].to_pylist(), map(normalize, rows["answer"].to_pylist()), strict=True))
    sizes, by_type = Counter(keys), defaultdict(list)
    for key in sorted(sizes):
        by_type[key[0]].append(key)
    types_left, tested = Counter(answer for _, answer in sizes), set()
    draws = dict(zip(sizes, hashes(map(str, sizes), seed) / 2.0**64, strict=True))
    for _, groups in sorted(by_type.items()):
        first, *others = sorted(groups, key=lambda key: -sizes[key])
        # The two commonest answers part ways, so that the prior does change.
        leaders = [first, others.pop(0)] if others else []
        chosen = [leaders[int(draws[first] >= share)]] if leaders else []
        for key in chosen + [key for key in others if draws[key] < share]:
            if types_left[key[1]] > 1:
                types_left[key[1]] -= 1
                tested.add(key)
    return np.array([key in tested for key in keys], bool)
