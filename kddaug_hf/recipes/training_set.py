"""The training split, with what the transforms are fitted on."""

from functools import cached_property

import pyarrow as pa
import pyarrow.parquet as pq

from kddaug_hf.atomic import atomic_file
from kddaug_hf.corpus.schema import with_columns
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.digests import digest
from kddaug_hf.errors import KddaugError
from kddaug_hf.progress import log
from kddaug_hf.readers.regions import NO_OBJECTS
from kddaug_hf.recipes.funnel import Funnel
from kddaug_hf.text.lexicon import Lexicon
from kddaug_hf.transforms import Detections, Nouns, detections
from kddaug_hf.transforms.tagger import tagger_version


class TrainingSet:
    """Recipes see a corpus only through this, so no other split can reach an output row."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus, self.rows = corpus, corpus.table()
        if self.rows["answer"].null_count:
            raise KddaugError(f"The training split of {corpus.name} has no answers; import it with its annotations.")
        self.images: list[str] = self.rows["image_id"].unique().to_pylist()

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon(self.corpus.object_names())

    @cached_property
    def nouns_identity(self) -> str:
        tagger = tagger_version() if self.rows["nouns"].null_count else None
        return digest(self.corpus.digest(), Nouns(self.lexicon).identity, tagger)

    @cached_property
    def rows_with_nouns(self) -> pa.Table:
        cache = self.corpus.work / "nouns" / f"{self.nouns_identity}.parquet"
        if not cache.exists():
            log.info("Finding the nouns of %s questions.", f"{len(self.rows):,}")
            with atomic_file(cache) as temporary:
                pq.write_table(Funnel().map("nouns", Nouns(self.lexicon), self.rows).select(["nouns"]), temporary)
        return with_columns(self.rows, nouns=pq.read_table(cache)["nouns"])

    def detections(self, object_threshold: float, attribute_threshold: float) -> Detections:
        objects = self.corpus.table("objects", columns=detections.COLUMNS)
        lacking = len(set(self.images).difference(objects["image_id"].to_pylist()))
        if lacking == len(self.images):
            raise KddaugError(f"The training images of {self.corpus.name}: {NO_OBJECTS}")
        if lacking:
            log.warning(
                "%d training images have six-column features, which name no objects, and get no pairs.", lacking
            )
        return Detections(objects, self.images, self.lexicon, object_threshold, attribute_threshold)
