"""Rows for a pretrained network to learn from."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from torch import Tensor

from kddaug_hf.arrays import factorize
from kddaug_hf.corpus.pictures import PictureStore
from kddaug_hf.errors import KddaugError
from kddaug_hf.models.answering import AnsweringNetwork
from kddaug_hf.training.examples import Examples

COLUMNS = ["image_id", "question", "context", "choices", "answer", "labels", "scores"]


class PictureExamples(Examples):
    """The rows stay text. The network encodes each picture when it first meets it, and keeps the result."""

    def __init__(self, network: AnsweringNetwork, pictures: PictureStore, tables: Iterable[pa.Table]) -> None:
        self._network = network
        self._pictures = pictures
        rows = pa.concat_tables(table.select(COLUMNS) for table in tables)
        self._rows = rows.filter(pc.not_equal(pc.utf8_trim_whitespace(rows["answer"]), "")).combine_chunks()
        if not len(self._rows):
            raise KddaugError("No row has an answer to learn.")
        self.images, names = factorize(self._rows["image_id"])
        pictures.require(names)
        self._is_prepared = False

    def batch(self, rows: np.ndarray) -> pa.Table:
        return self._rows.take(rows)

    def losses(self, batch: pa.Table, random: np.random.Generator) -> Iterator[Tensor]:
        if not self._is_prepared:  # Not sooner, since a phase that is finished already takes no step.
            self._network.prepare(self._pictures, self._rows)
            self._is_prepared = True
        yield self._network.loss(self._pictures, batch)
