"""Writing a source that was read into a corpus."""

from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.arrays import image_mask
from kddaug_hf.atomic import hold_still
from kddaug_hf.corpus.label_sources import with_label_source
from kddaug_hf.corpus.manifest import MANIFEST
from kddaug_hf.corpus.picture_facts import Content, Examiner, keep_facts
from kddaug_hf.corpus.picture_writer import write_pictures
from kddaug_hf.corpus.schema import NO_OBJECTS, ORIGINAL, UNLABELLED, picture_splits
from kddaug_hf.corpus.soft_labels import with_soft_labels
from kddaug_hf.corpus.splits import (
    held_out_images,
    hold_out,
    images_by_split,
    require_no_validation,
    shared_pictures,
    with_splits,
)
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.corpus.writer import require_kept, update_corpus
from kddaug_hf.errors import KddaugError, counted, some
from kddaug_hf.limits import require_space
from kddaug_hf.progress import bar, log
from kddaug_hf.readers.attribution import describe_source
from kddaug_hf.readers.earlier_import import EarlierImport
from kddaug_hf.readers.layout import Layout
from kddaug_hf.readers.source import SourceRows
from kddaug_hf.readers.source_pictures import SourcePictures
from kddaug_hf.readers.source_regions import SourceRegions
from kddaug_hf.readers.unlabelled import NEEDS_PICTURES, UnlabelledPictures
from kddaug_hf.readers.vqa_content import vqa_evidence
from kddaug_hf.settings.importing import ImportSettings


def store_source(
    layout: Layout,
    pictures: SourcePictures,
    unlabelled: list[Path],
    read: SourceRows,
    out: Path,
    settings: ImportSettings,
    need_objects: bool,
) -> None:
    """Make `out` a corpus of the source. Whatever can be checked without decoding anything is checked first."""
    if settings.validation:
        require_no_validation(read.splits)
    importing = _Import(layout, pictures, unlabelled, read, settings)
    if need_objects:
        importing.require_augmentable()
    importing.check_pictures()
    importing.require_fitting(out)
    with hold_still(out):
        before = EarlierImport(out)
        importing.examine_pictures(before)
        importing.write(out, before)
    warn_of_unreadable(importing.source["unreadable"])
    for reason, count in importing.source["left_out"].items():
        log.warning("Left out %s with %s.", counted(count, "row"), reason)


class _Import:
    """The stages of `store_source`, and what they share. `source` becomes the manifest's."""

    def __init__(
        self,
        layout: Layout,
        pictures: SourcePictures,
        unlabelled: list[Path],
        read: SourceRows,
        settings: ImportSettings,
    ) -> None:
        self.layout = layout
        self.pictures = pictures
        self.unlabelled_files = unlabelled
        self.read = read
        self.settings = settings
        self.splits = read.splits
        self.scenes = read.scenes
        self.images = dict.fromkeys(image for images in images_by_split(self.splits).values() for image in images)
        if self.scenes is not None:
            self.images |= dict.fromkeys(image for image in self.scenes["image_id"].to_pylist() if image in pictures)
        self.pictured = [image for image in self.images if image in pictures]
        self.lacking = [image for image in self.images if image not in pictures]
        self.regions = SourceRegions(layout, pictures, self.splits, self.images, settings)
        self.needs_pictures = not self.regions.with_features and self.scenes is None
        self.source = describe_source(layout, settings, bool(self.pictured))

    def require_augmentable(self) -> None:
        if self.scenes is not None:
            return
        name = self.layout.name
        if not self.regions.has_objects and not self.pictured:
            raise KddaugError(
                f"{name} asks about {counted(len(self.images), 'image')} ({some(self.images, 3)}). {NO_OBJECTS}"
            )
        if "train" not in self.splits:
            other = next(iter(self.splits))
            raise KddaugError(f"{name} has no training split; use another with --train-split {other}.")

    def check_pictures(self) -> None:
        if self.pictured:
            if self.lacking and not self.needs_pictures:
                log.warning("There is no picture for %s: %s.", counted(len(self.lacking), "image"), some(self.lacking))
        elif self.unlabelled_files:
            raise KddaugError(f"{self.unlabelled_files[0].parent} {NEEDS_PICTURES}; name their folder with --images.")
        elif self.settings.images or (self.layout.tables and self.needs_pictures):
            log.warning("No picture was found, of image %s; name their folder with --images.", some(self.images, 3))

    def require_fitting(self, out: Path) -> None:
        """Refuse an import that would remove a part of the corpus in `out`, or would not fit on its disk."""
        contents = {
            "features": self.regions.with_features,
            "objects": self.regions.has_objects,
            "images": self.pictured,
            "scenes": self.scenes is not None,
            UNLABELLED: self.unlabelled_files,
        }
        require_kept(out, [*self.splits, "validation"] if self.settings.validation else self.splits, contents)
        files = [self.pictures.files[image] for image in self.pictured if image in self.pictures.files]
        picture_bytes = sum(path.stat().st_size for path in (*files, *self.unlabelled_files))
        require_space(out, self.regions.stored_bytes + picture_bytes, "The import")

    def examine_pictures(self, before: EarlierImport) -> None:
        """Decode the new pictures, and settle what depends on pixels: the rows, the splits and the unlabelled ones."""
        examiner = Examiner(before.pictures.facts.values())
        examined = examiner.examine_changed(
            {image: self.pictures.stamp(image) for image in self.pictured},
            lambda images: bar("Pictures", self.pictures.contents(images), total=len(images)),
        )
        labelled = {image: facts for image, facts in examined.items() if not facts.fault}
        unreadable = {image: facts.fault for image, facts in examined.items() if facts.fault}
        if self.pictured and self.needs_pictures:
            unreadable |= dict.fromkeys(self.lacking, "there is no such file")
            self.splits = _without(self.splits, unreadable, self.read.left_out)
        if share := self.settings.validation:
            self.splits = hold_out(self.splits, share, self.settings.seed, labelled, before.sides(share))
            if self.scenes is not None:
                self.scenes = with_splits(self.scenes, self.splits)

        split_of = picture_splits(self.splits, self.scenes)
        held_out = held_out_images(self.splits, split_of)
        self.unlabelled = UnlabelledPictures(self.unlabelled_files, examiner, labelled, split_of, held_out)
        self.facts = labelled | self.unlabelled.facts
        self.split_of = split_of | dict.fromkeys(self.unlabelled.facts, UNLABELLED)
        if gone := before.unlabelled_missing_from(self.facts):
            number = counted(len(gone), "unlabelled picture")
            log.warning("Removing %s that this import does not bring: %s.", number, some(gone))

        coco_names = self.pictures.count_coco_names()
        self.source = before.with_licence_kept(self.source, self.splits, self.scenes, labelled) | {
            "reading": self.read.reading,
            "from_vqa": vqa_evidence(self.source["layout"], self.splits.values(), coco_names, len(self.images)),
            "left_out": dict(+self.read.left_out),
            "unreadable": unreadable | self.unlabelled.unreadable,
            "shared_pictures": shared_pictures(self.splits, labelled),
            "unlabelled_left_out": dict(self.unlabelled.left_out),
        }

    def write(self, out: Path, before: EarlierImport) -> None:
        splits = {name: with_label_source(with_soft_labels(rows)) for name, rows in self.splits.items()}
        with update_corpus(out) as update:
            update.manifest["source"] = self.source
            if self.pictured:
                write_pictures(update, self.facts, self.split_of, self._contents, before.pictures)
            if splits:
                update.replace(ORIGINAL, identity=before.identity_for(splits["train"]) if "train" in splits else None)
            for name, rows in splits.items():
                update.split(ORIGINAL, name).append(rows)
            if self.scenes is not None:
                update.replace("scenes", complete=self.read.complete_scenes)
                for start in range(0, len(self.scenes), 10_000):
                    update.split("scenes").append(self.scenes.slice(start, 10_000))
            self.regions.write(update)
        if self.pictured:
            keep_facts(Corpus(out), self.facts)

    def _contents(self, images: Collection[str]) -> Iterator[Content]:
        labelled = dict.fromkeys(image for image in images if image not in self.unlabelled.facts)
        yield from self.pictures.contents(labelled)
        yield from self.unlabelled.contents(images)


def _without(splits: dict[str, pa.Table], images: dict[str, str], left_out: Counter[str]) -> dict[str, pa.Table]:
    kept = {name: rows.filter(pc.invert(image_mask(rows, images))) for name, rows in splits.items()}
    left_out["no readable picture"] += sum(map(len, splits.values())) - sum(map(len, kept.values()))
    if not len(next(iter(kept.values()))):
        first = next(iter(splits.values()))["image_id"][0].as_py()
        raise KddaugError(f"No picture of the {next(iter(kept))} split can be read (image {first}: {images[first]}).")
    return {name: rows for name, rows in kept.items() if len(rows)}


def warn_of_unreadable(unreadable: dict[str, str]) -> None:
    if unreadable:
        named = some([f"{image} ({why})" for image, why in unreadable.items()], 10)
        rest = f" The corpus's {MANIFEST} lists them all." if len(unreadable) > 10 else ""
        log.warning("%s cannot be read: %s.%s", counted(len(unreadable), "picture"), named, rest)
