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
from kddaug_hf.readers.earlier_import import EarlierImport
from kddaug_hf.readers.layout import Layout
from kddaug_hf.readers.provenance import describe_source
from kddaug_hf.readers.soft_labels import with_soft_labels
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
    """Whatever can be checked without decoding pictures or features is checked first. Nothing is written until then."""
    splits, scenes = read.splits, read.scenes
    wanted = dict.fromkeys(image for images in images_by_split(splits).values() for image in images)
    if scenes is not None:
        wanted |= dict.fromkeys(image for image in scenes["image_id"].to_pylist() if image in pictures)
    if settings.validation:
        require_no_validation(splits)
    regions = SourceRegions(layout, pictures, splits, wanted, settings)
    pictured = [image for image in wanted if image in pictures]
    lacking = [image for image in wanted if image not in pictures]
    needs_pictures = not regions.with_features and scenes is None

    if need_objects and scenes is None and not (regions.has_objects or pictured):
        raise KddaugError(f"{layout.name}, with image {some(wanted, 3)}: {NO_OBJECTS}")
    if not pictured and (settings.images or (layout.tables and needs_pictures)):
        log.warning("No picture was found, of image %s; name their folder with --images.", some(wanted, 3))
    if need_objects and scenes is None and "train" not in splits:
        raise KddaugError(f"{layout.name} has no training split; use another with --train-split {next(iter(splits))}.")
    if unlabelled and not pictured:
        raise KddaugError(f"{unlabelled[0].parent} {NEEDS_PICTURES}; name their folder with --images.")
    if lacking and pictured and not needs_pictures:
        log.warning("There is no picture for %s: %s.", counted(len(lacking), "image"), some(lacking))

    source = describe_source(layout, settings, bool(pictured))
    contents = {
        "features": regions.with_features,
        "objects": regions.has_objects,
        "images": pictured,
        "scenes": scenes is not None,
        UNLABELLED: unlabelled,
    }
    require_kept(out, [*splits, "validation"] if settings.validation else splits, contents)
    files = [*unlabelled, *(pictures.files[image] for image in pictured if image in pictures.files)]
    require_space(out, regions.stored_bytes + sum(path.stat().st_size for path in files), "The import")

    with hold_still(out):
        before = EarlierImport(out)
        examiner = Examiner(before.pictures.facts.values())
        facts = examiner.examine_changed(
            {image: pictures.stamp(image) for image in pictured},
            lambda images: bar("Pictures", pictures.contents(images), total=len(images)),
        )
        unreadable = {image: found.fault for image, found in facts.items() if found.fault}
        facts = {image: found for image, found in facts.items() if not found.fault}
        if pictured and needs_pictures:
            unreadable |= dict.fromkeys(lacking, "there is no such file")
            splits = _without(splits, unreadable, read.left_out)
        if settings.validation:
            splits = hold_out(splits, settings.validation, settings.seed, facts, before.sides(settings.validation))
            scenes = None if scenes is None else with_splits(scenes, splits)
        splits = {name: with_label_source(with_soft_labels(rows)) for name, rows in splits.items()}

        split_of = picture_splits(splits, scenes)
        extra = UnlabelledPictures(unlabelled, examiner, facts, split_of, held_out_images(splits, split_of))
        source = before.with_licence_kept(source, splits, scenes, facts) | {
            "reading": read.reading,
            "from_vqa": vqa_evidence(source["layout"], splits.values(), pictures.count_coco_names(), len(wanted)),
            "left_out": dict(+read.left_out),
            "unreadable": unreadable | extra.unreadable,
            "shared_pictures": shared_pictures(splits, facts),
            "unlabelled_left_out": dict(extra.left_out),
        }
        facts |= extra.facts
        split_of |= dict.fromkeys(extra.facts, UNLABELLED)
        if gone := before.unlabelled_missing_from(facts):
            log.warning(
                "Removing %s that this import does not bring: %s.", counted(len(gone), "unlabelled picture"), some(gone)
            )

        def picture_contents(images: Collection[str]) -> Iterator[Content]:
            yield from pictures.contents(dict.fromkeys(image for image in images if image not in extra.facts))
            yield from extra.contents(images)

        with update_corpus(out) as update:
            update.manifest["source"] = source
            if pictured:
                write_pictures(update, facts, split_of, picture_contents, before.pictures)
            if splits:
                update.replace(ORIGINAL, identity=before.identity_for(splits["train"]) if "train" in splits else None)
            for name, rows in splits.items():
                update.split(ORIGINAL, name).append(rows)
            if scenes is not None:
                update.replace("scenes", complete=read.complete_scenes)
                for start in range(0, len(scenes), 10_000):
                    update.split("scenes").append(scenes.slice(start, 10_000))
            regions.write(update)
        if pictured:
            keep_facts(Corpus(out), facts)
    warn_of_unreadable(source["unreadable"])
    for reason, count in source["left_out"].items():
        log.warning("Left out %s with %s.", counted(count, "row"), reason)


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
