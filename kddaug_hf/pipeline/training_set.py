"""The training split, with what the transforms are fitted on."""

import time
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from kddaug_hf.accuracy import ready_to_score
from kddaug_hf.arrays import image_mask
from kddaug_hf.atomic import lock_for_creation
from kddaug_hf.corpus.label_sources import truth_mask
from kddaug_hf.corpus.schema import NO_OBJECTS, with_columns
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.digests import digest, lowest_share
from kddaug_hf.errors import KddaugError
from kddaug_hf.models.tagger import tagger_version
from kddaug_hf.pipeline.funnel import Funnel
from kddaug_hf.pipeline.shards import write_shard
from kddaug_hf.progress import log
from kddaug_hf.text.language import are_english
from kddaug_hf.text.lexicon import Lexicon
from kddaug_hf.transforms import Detections, Nouns, detections, detector_nouns
from kddaug_hf.work_files import in_use

_LEAST_AUDIT_SHARE, _MOST_AUDIT_SHARE, _WANTED_AUDIT_ROWS = 0.05, 0.2, 300


class TrainingSet:
    """Recipes see a corpus only through this, so no other split can reach an output row.

    A sample of a corpus is given the `audit_images` of the whole.
    """

    def __init__(self, corpus: Corpus, audit_images: list[str] | None = None) -> None:
        self.corpus = corpus
        self.rows = corpus.table()
        self._given_audit_images = audit_images
        self.tagging_seconds = 0.0
        if self.rows["answer"].null_count:
            raise KddaugError(f"The training split of {corpus.name} has no answers; import it with its annotations.")
        if not are_english(asked := self.rows["question"].unique().slice(0, 5000).to_pylist()):
            raise KddaugError(f"The questions of {corpus.name} do not seem to be English, as they must: {asked[0]!r}.")
        self.images: list[str] = self.rows["image_id"].unique().to_pylist()
        self.rows = ready_to_score(self.rows)
        # A source that is an export has a model's labels too, and those must not audit a teacher.
        self._is_truth = truth_mask(self.rows)
        self._truth_images: list[str] = self.rows["image_id"].filter(self._is_truth).unique().to_pylist()

    @cached_property
    def audit_images(self) -> list[str]:
        """The images that are kept from any teacher trained here. They do not depend on the run's seed."""
        if self._given_audit_images is not None:
            return self._given_audit_images
        share = min(max(_WANTED_AUDIT_ROWS / self._is_truth.sum(), _LEAST_AUDIT_SHARE), _MOST_AUDIT_SHARE)
        return lowest_share(self._truth_images, share, seed=2**40)

    @cached_property
    def in_audit(self) -> np.ndarray:
        """Whether each row audits: it is about one of the `audit_images`, and its answer is no model's."""
        return self._truth_about(self.audit_images)

    def _truth_about(self, images: list[str]) -> np.ndarray:
        return image_mask(self.rows, images).to_numpy() & self._is_truth

    def halves(self, most_rows: int | None = None) -> list[np.ndarray]:
        """Masks of the rows about two halves of the images, or of as many images as have about `most_rows` rows."""
        share = most_rows / self._is_truth.sum() if most_rows else 1
        share = min(1, max(share, 2 / len(self._truth_images)))
        both = self._truth_about(lowest_share(self._truth_images, share, seed=2**41))
        first = self._truth_about(lowest_share(self._truth_images, share / 2, seed=2**41))
        return [half for half in (first, both & ~first) if not half.all()]

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon(self.corpus.object_names())

    @cached_property
    def nouns_identity(self) -> str:
        return self._identity(Nouns(self.lexicon))

    @cached_property
    def rows_with_nouns(self) -> pa.Table:
        return self._with_nouns(Nouns(self.lexicon))

    def detector_nouns(self) -> list[str]:
        """What a detector that knows any word should look for."""
        return detector_nouns(self._with_nouns(Nouns()))

    def _identity(self, nouns: Nouns) -> str:
        return digest(self.corpus.digest(), nouns.identity, tagger_version() if self.rows["nouns"].null_count else None)

    def _with_nouns(self, nouns: Nouns) -> pa.Table:
        cache = self.corpus.work / "nouns" / f"{self._identity(nouns)}.parquet"
        with lock_for_creation(in_use(cache)) as needed:
            if needed:
                log.info("Finding the nouns of %s questions.", f"{len(self.rows):,}")
                started = time.monotonic()
                write_shard(Funnel().map("nouns", nouns, self.rows).select(["nouns"]), cache)
                self.tagging_seconds += time.monotonic() - started
        return with_columns(self.rows, nouns=pq.read_table(cache)["nouns"])

    def detections(self, object_threshold: float, attribute_threshold: float) -> Detections:
        objects = self.corpus.table("objects", columns=detections.COLUMNS)
        lacking = len(set(self.images).difference(objects["image_id"].to_pylist()))
        if lacking == len(self.images):
            raise KddaugError(f"The training images of {self.corpus.name}: {NO_OBJECTS}")
        if lacking:
            log.warning("%d training images have no list of objects, and get no pairs.", lacking)
        return Detections(objects, self.images, self.lexicon, object_threshold, attribute_threshold)
