"""The rows that an export holds."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.arrays import flat
from kddaug_hf.corpus.manifest import augmented_configs
from kddaug_hf.corpus.schema import ORIGINAL, ROW_SCHEMA
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.errors import KddaugError

BATCH_ROWS = 8192


class ExportedRows:
    """The rows of several configs, split by split. A pair that two of them have is taken from the first."""

    def __init__(self, corpus: Corpus, configs: Sequence[str]) -> None:
        self.corpus = corpus
        self.configs = list(dict.fromkeys(configs))
        self.name = ",".join(self.configs)
        if not self.configs:
            raise KddaugError("Name the configs to export, such as original,balanced.")
        for config in self.configs:
            corpus.splits(config)  # It names the configs that there are, if this is none of them.
            if config not in (ORIGINAL, *augmented_configs(corpus.configs)):
                raise KddaugError(f"`{config}` does not hold questions; export `original` or an augmented config.")
            corpus.require_current(config)

    def splits(self, only: str | None = None) -> list[str]:
        """The splits that any of the configs has, or `only` that one."""
        present = list(dict.fromkeys(split for config in self.configs for split in self.corpus.splits(config)))
        if only is None:
            return present
        if only not in present:
            raise KddaugError(f"`{self.name}` has no {only} split (it has {', '.join(present)}).")
        return [only]

    def batches(self, split: str, columns: Sequence[str] = ROW_SCHEMA.names) -> Iterator[pa.Table]:
        earlier_ids = pa.array([], pa.string())
        for config in self.configs:
            if split not in self.corpus.splits(config):
                continue
            ids = flat(self.corpus.table(config, split, ["question_id"])[0])
            is_new = pc.invert(pc.is_in(ids, earlier_ids))
            earlier_ids = pa.concat_arrays([earlier_ids, ids])
            start = 0
            for rows in self.corpus.batches(config, split, list(columns), rows=BATCH_ROWS):
                new_rows = rows.filter(is_new.slice(start, len(rows)))
                start += len(rows)
                if len(new_rows):
                    yield new_rows

    def table(self, split: str, columns: Sequence[str] = ROW_SCHEMA.names) -> pa.Table:
        empty = ROW_SCHEMA.empty_table().select(columns)
        return pa.concat_tables([empty, *self.batches(split, columns)])

    def images(self, split: str) -> list[str]:
        return self.table(split, ["image_id"])[0].unique().to_pylist()

    def has_answers(self, split: str) -> bool:
        return not self.table(split, ["answer"])[0].null_count

    def count_new_rows(self, splits: Sequence[str]) -> int:
        """How many of the rows were made by a recipe, here or before they were imported."""
        methods = (self.table(split, ["method"])[0] for split in splits)
        return sum(int(np.sum(pc.not_equal(column, "human").fill_null(False).to_numpy())) for column in methods)
