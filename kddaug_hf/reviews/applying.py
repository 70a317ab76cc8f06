"""Writing augmented configs with the reviews applied."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.arrays import count_values
from kddaug_hf.corpus.manifest import augmented_configs
from kddaug_hf.corpus.schema import SET_ASIDE
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.corpus.writer import CorpusUpdate
from kddaug_hf.reviews.decisions import Decision, write_decisions
from kddaug_hf.reviews.made_rows import made_rows, set_aside_rows
from kddaug_hf.reviews.reviewed_config import STEP, ReviewedConfig
from kddaug_hf.reviews.verdicts import Verdicts


def write_reviewed(update: CorpusUpdate, name: str, tables: Callable[[], Iterable[pa.Table]]) -> None:
    """Fill the config `name`, which `update` has just replaced, with a recipe's rows as the reviewers want them.

    The decisions are read here, under the corpus's lock, so a review that was applied during a long run counts.
    """
    corpus = Corpus(update.folder)
    reviewed = ReviewedConfig(name, Verdicts(corpus))
    _write_rows(update, name, reviewed.rows(tables()))
    _describe(update.manifest["configs"][name], reviewed)
    others = [set_aside_rows(corpus, other) for other in augmented_configs(corpus.configs) if other != name]
    _write_set_aside(update, others + reviewed.set_aside)


def store_decisions(update: CorpusUpdate, corpus: Corpus, decisions: Sequence[Decision]) -> Verdicts:
    """Make `decisions` the corpus's reviews, and bring every augmented config into line with them."""
    verdicts = Verdicts(corpus, decisions)
    set_aside = []
    for name in augmented_configs(corpus.configs):
        reviewed = ReviewedConfig(name, verdicts)
        deque(reviewed.rows(made_rows(corpus, name)), maxlen=0)
        if (reviewed.record() or {}).get("effect") != corpus.configs[name].get("review", {}).get("effect"):
            _replace_in_place(update, name)
            _write_rows(update, name, ReviewedConfig(name, verdicts).rows(made_rows(corpus, name)))
        _describe(update.manifest["configs"][name], reviewed)
        set_aside += reviewed.set_aside
    write_decisions(update, decisions)
    _write_set_aside(update, set_aside)
    return verdicts


def _replace_in_place(update: CorpusUpdate, name: str) -> None:
    """The newest config is the corpus's default, and a review makes none newer."""
    configs = update.manifest["configs"]
    order = list(configs)
    update.replace(name, **{key: value for key, value in configs[name].items() if key != "splits"})
    update.manifest["configs"] = {config: configs[config] for config in order if config in configs}


def _write_rows(update: CorpusUpdate, name: str, tables: Iterable[pa.Table]) -> None:
    """Append the rows, and record how many each method has, with its first as an example."""
    counts = Counter[str]()
    examples: dict[str, dict[str, str]] = {}
    for rows in tables:
        counts.update(count_values(rows["method"]))
        for method in counts.keys() - examples.keys():
            of_method = rows.select(["question", "answer"]).filter(pc.equal(rows["method"], method))
            examples[method] = of_method.slice(0, 1).to_pylist()[0]
        update.split(name).append(rows)
    update.manifest["configs"][name]["counts"] = dict(counts.most_common())
    update.manifest["configs"][name]["examples"] = dict(sorted(examples.items()))


def _describe(record: dict[str, Any], reviewed: ReviewedConfig) -> None:
    if record.pop("review", None):
        record["steps"] = [step for step in record["steps"] if step["name"] != STEP]
    if review := reviewed.record():
        record["review"] = review
        record["steps"] = [*record["steps"], reviewed.step()]


def _write_set_aside(update: CorpusUpdate, tables: list[pa.Table]) -> None:
    if any(len(rows) for rows in tables):
        update.replace(SET_ASIDE)
        update.split(SET_ASIDE).append(pa.concat_tables(tables))
    elif SET_ASIDE in update.manifest["configs"]:
        update.remove(SET_ASIDE)
