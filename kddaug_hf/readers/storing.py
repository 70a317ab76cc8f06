"""Writing a source that was read into a corpus."""

from collections import Counter
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.arrays import image_mask
from kddaug_hf.corpus.manifest import MANIFEST
from kddaug_hf.corpus.schema import NO_OBJECTS, ORIGINAL
from kddaug_hf.corpus.splits import training_identity
from kddaug_hf.corpus.writer import CorpusUpdate, update_corpus
from kddaug_hf.errors import KddaugError, counted, some
from kddaug_hf.limits import require_space
from kddaug_hf.pictures import open_picture
from kddaug_hf.progress import bar, log
from kddaug_hf.readers.bottom_up import TsvFeatures
from kddaug_hf.readers.coco_boxes import read_boxes
from kddaug_hf.readers.layout import Layout
from kddaug_hf.readers.provenance import describe_source
from kddaug_hf.readers.pth import PthFeatures
from kddaug_hf.readers.regions import Vocabulary, features_row, objects_row
from kddaug_hf.readers.soft_labels import add_soft_labels
from kddaug_hf.readers.source import SourceRows
from kddaug_hf.readers.source_pictures import SourcePictures
from kddaug_hf.settings.importing import ImportSettings


def store_source(
    layout: Layout,
    pictures: SourcePictures,
    read: SourceRows,
    out: Path,
    settings: ImportSettings,
    need_objects: bool,
) -> None:
    """Whatever can be checked without decoding pictures or features is checked before anything is written."""
    splits, left_out, scenes = read.splits, read.left_out, read.scenes
    wanted = dict.fromkeys(image for rows in splits.values() for image in rows["image_id"].unique().to_pylist())
    if scenes is not None:
        wanted |= dict.fromkeys(image for image in scenes["image_id"].to_pylist() if image in pictures)
    tsv = TsvFeatures(layout.tsv, wanted, labelled_elsewhere=layout.pth)
    pth = PthFeatures(layout.pth, wanted.keys() - tsv.image_ids, pictures.files)
    with_features, has_pictures = tsv.image_ids | pth.image_ids, any(image in pictures for image in wanted)
    if layout.tsv or layout.pth:
        _require_features(splits, with_features)
    if unused := tsv.unused + len(layout.pth.keys() - wanted.keys()):
        log.info("Leaving out the features of %s images that no question asks about.", f"{unused:,}")

    vocabularies, boxes, categories = None, list[dict[str, Any]](), list[str]()
    if (tsv.labelled or pth.labelled) and not settings.boxes:
        vocabularies = Vocabulary(layout.objects_vocab, "objects"), Vocabulary(layout.attributes_vocab, "attributes")
    elif layout.boxes:
        boxes, categories = read_boxes(layout.boxes, wanted, pictures.files)
        pictures.require_own_names((row["image_id"] for row in boxes), some(layout.boxes))
        if not boxes:
            raise KddaugError(f"{some(layout.boxes)} lists none of the questions' images ({some(wanted)}).")
    if not (vocabularies or boxes or has_pictures) and need_objects and scenes is None:
        raise KddaugError(f"{layout.name}, with image {some(wanted, 3)}: {NO_OBJECTS}")
    if not has_pictures and (settings.images or (layout.tables and scenes is None and not with_features)):
        log.warning("No picture was found, of image %s; name their folder with --images.", some(wanted, 3))
    if need_objects and scenes is None and "train" not in splits:
        raise KddaugError(f"{layout.name} has no training split; use another with --train-split {next(iter(splits))}.")

    stored = [*layout.pth.values(), *(pictures.files[image] for image in wanted if image in pictures.files)]
    require_space(out, tsv.stored_bytes + sum(path.stat().st_size for path in stored), "The import")
    lacking = [image for image in wanted if image not in pictures]
    if lacking and has_pictures and (with_features or scenes is not None):
        log.warning("There is no picture for %s: %s.", counted(len(lacking), "image"), some(lacking))

    with update_corpus(out) as update:
        source = update.manifest["source"] = describe_source(layout, settings, has_pictures)
        update.require_kept(
            splits,
            {
                "features": with_features,
                "objects": vocabularies or boxes,
                "images": has_pictures,
                "scenes": scenes is not None,
            },
        )
        if has_pictures:
            unreadable = _write_pictures(update, pictures, wanted)
            if not with_features and scenes is None:
                unreadable |= dict.fromkeys(lacking, "there is no such file")
                splits = _without(splits, unreadable, left_out)
            source["unreadable"] = unreadable
        source["left_out"] = dict(+left_out)
        splits = add_soft_labels(splits)
        if splits:
            update.replace(ORIGINAL, identity=training_identity(splits["train"]) if "train" in splits else None)
        for name, rows in splits.items():
            update.split(ORIGINAL, name).append(rows)
        if scenes is not None:
            update.replace("scenes", complete=read.complete_scenes)
            for start in range(0, len(scenes), 10_000):
                update.split("scenes").append(scenes.slice(start, 10_000))
        _write_regions(update, tsv, pth, vocabularies)
        if boxes:
            update.replace("objects", vocabulary=categories, threshold=0.5, annotated=True, aligned=False)
            for row in boxes:
                update.split("objects").append_row(**row)
    _warn(source["left_out"], source.get("unreadable", {}))


def _without(splits: dict[str, pa.Table], images: dict[str, str], left_out: Counter[str]) -> dict[str, pa.Table]:
    kept = {name: rows.filter(pc.invert(image_mask(rows, images))) for name, rows in splits.items()}
    left_out["no readable picture"] += sum(map(len, splits.values())) - sum(map(len, kept.values()))
    if not len(next(iter(kept.values()))):
        first = next(iter(splits.values()))["image_id"][0].as_py()
        raise KddaugError(f"No picture of the {next(iter(kept))} split can be read (image {first}: {images[first]}).")
    return {name: rows for name, rows in kept.items() if len(rows)}


def _warn(left_out: dict[str, int], unreadable: dict[str, str]) -> None:
    if unreadable:
        named = some([f"{image} ({why})" for image, why in unreadable.items()], 10)
        rest = f" The corpus's {MANIFEST} lists them all." * (len(unreadable) > 10)
        log.warning("%s cannot be read: %s.%s", counted(len(unreadable), "picture"), named, rest)
    for reason, count in left_out.items():
        log.warning("Left out %s with %s.", counted(count, "row"), reason)


def _require_features(splits: dict[str, pa.Table], available: set[str]) -> None:
    for name, rows in splits.items():
        lacking = rows.filter(pc.invert(image_mask(rows, available)))
        if len(lacking):
            raise KddaugError(
                f"There are no features for image {some(lacking['image_id'].unique().to_pylist())}, which "
                f"{len(lacking):,} of the {name} questions ask about (first: {lacking['question_id'][0]}). "
                "Add the missing feature files, or remove those questions."
            )


def _write_regions(
    update: CorpusUpdate, tsv: TsvFeatures, pth: PthFeatures, vocabularies: tuple[Vocabulary, Vocabulary] | None
) -> None:
    total, size = len(tsv.image_ids) + len(pth.image_ids), None
    if total:
        log.info("Reading the features of %s images.", f"{total:,}")
        update.replace("features")
    if vocabularies:
        update.replace("objects", vocabulary=vocabularies[0].lines)
    for regions in bar("Features", chain(tsv, pth), total=total):
        size = size or regions.features.shape[1]
        if regions.features.shape[1] != size:
            raise KddaugError(
                f"{regions.place}: a region has {regions.features.shape[1]} values, but {size} elsewhere."
            )
        update.split("features").append_row(**features_row(regions))
        if vocabularies and regions.objects:
            update.split("objects").append_row(**objects_row(regions, *vocabularies))


def _write_pictures(update: CorpusUpdate, pictures: SourcePictures, wanted: Collection[str]) -> dict[str, str]:
    """Store the pictures that decode. Returns what is wrong with each of the others."""

    def fault(content: bytes) -> str | None:
        try:
            open_picture(content, side=64)
        except KddaugError as error:
            return str(error)
        return None

    update.replace("images")
    stored, unreadable = update.split("images"), {}
    contents = iter(bar("Pictures", pictures.contents(wanted), total=len(wanted)))
    with ThreadPoolExecutor(4) as pool:
        while chunk := list(islice(contents, 16)):
            for (image, name, content), why in zip(chunk, pool.map(fault, [c[2] for c in chunk]), strict=True):
                if why:
                    unreadable[image] = why
                else:
                    stored.append_row(image_id=image, image={"bytes": content, "path": name})
    return unreadable
