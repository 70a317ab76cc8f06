"""A source's region features and boxes, from whichever files it has."""

from collections.abc import Collection
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.arrays import image_mask
from kddaug_hf.corpus.writer import CorpusUpdate
from kddaug_hf.errors import KddaugError, some
from kddaug_hf.progress import bar, log
from kddaug_hf.readers.bottom_up import TsvFeatures
from kddaug_hf.readers.coco_boxes import read_boxes
from kddaug_hf.readers.layout import Layout
from kddaug_hf.readers.pth import PthFeatures
from kddaug_hf.readers.regions import Vocabulary, features_row, objects_row
from kddaug_hf.readers.source_pictures import SourcePictures
from kddaug_hf.settings.importing import ImportSettings


class SourceRegions:
    """The regions of the `wanted` images. Making this checks the files; `write` decodes the features."""

    def __init__(
        self,
        layout: Layout,
        pictures: SourcePictures,
        splits: dict[str, pa.Table],
        wanted: Collection[str],
        settings: ImportSettings,
    ) -> None:
        self._tsv = TsvFeatures(layout.tsv, wanted, labelled_elsewhere=layout.pth)
        self._pth = PthFeatures(layout.pth, set(wanted) - self._tsv.image_ids, pictures.files)
        self.with_features = self._tsv.image_ids | self._pth.image_ids
        if layout.tsv or layout.pth:
            _require_features(splits, self.with_features)
        if unused := self._tsv.unused + len(layout.pth.keys() - set(wanted)):
            log.info("Leaving out the features of %s images that no question asks about.", f"{unused:,}")

        self._vocabularies: tuple[Vocabulary, Vocabulary] | None = None
        self._boxes: list[dict[str, Any]] = []
        if (self._tsv.labelled or self._pth.labelled) and not settings.boxes:
            objects = Vocabulary(layout.objects_vocab, "objects")
            self._vocabularies = objects, Vocabulary(layout.attributes_vocab, "attributes")
        elif layout.boxes:
            self._boxes, self._categories = read_boxes(layout.boxes, wanted, pictures.files)
            pictures.require_own_names((row["image_id"] for row in self._boxes), some(layout.boxes))
            if not self._boxes:
                raise KddaugError(f"{some(layout.boxes)} lists none of the questions' images ({some(wanted)}).")
        self.has_objects = bool(self._vocabularies or self._boxes)
        self.stored_bytes = self._tsv.stored_bytes + sum(path.stat().st_size for path in layout.pth.values())

    def write(self, update: CorpusUpdate) -> None:
        """Store the `features` and `objects` configs, as far as the source has them."""
        total = len(self.with_features)
        size = None
        if total:
            log.info("Reading the features of %s images.", f"{total:,}")
            update.replace("features")
        if self._vocabularies:
            update.replace("objects", vocabulary=self._vocabularies[0].lines)
        for regions in bar("Features", chain(self._tsv, self._pth), total=total):
            size = size or regions.features.shape[1]
            if regions.features.shape[1] != size:
                raise KddaugError(
                    f"{regions.place}: a region has {regions.features.shape[1]} values, but {size} elsewhere."
                )
            update.split("features").append_row(**features_row(regions))
            if self._vocabularies and regions.objects:
                update.split("objects").append_row(**objects_row(regions, *self._vocabularies))
        if self._boxes:
            update.replace("objects", vocabulary=self._categories, threshold=0.5, annotated=True, aligned=False)
            for row in self._boxes:
                update.split("objects").append_row(**row)


def _require_features(splits: dict[str, pa.Table], available: set[str]) -> None:
    for name, rows in splits.items():
        lacking = rows.filter(pc.invert(image_mask(rows, available)))
        if len(lacking):
            raise KddaugError(
                f"There are no features for image {some(lacking['image_id'].unique().to_pylist())}, which "
                f"{len(lacking):,} of the {name} questions ask about (first: {lacking['question_id'][0]}). "
                "Add the missing feature files, or remove those questions."
            )
