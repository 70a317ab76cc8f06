"""Dividing rows into splits."""

from collections.abc import Collection, Mapping
from itertools import compress

import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.arrays import image_mask
from kddaug_hf.corpus.label_sources import truth_mask, with_label_source
from kddaug_hf.corpus.near_copies import copies_among, copy_groups
from kddaug_hf.corpus.picture_facts import PictureFacts, fingerprints_of
from kddaug_hf.digests import hashes
from kddaug_hf.errors import KddaugError

HELD_OUT_COPY = "a copy of a held-out picture"  # Why an unlabelled picture is left out.


def with_splits(scenes: pa.Table, splits: dict[str, pa.Table]) -> pa.Table:
    """`scenes`, each in the split of its questions if it has any; in the training split if it has some there."""
    named = scenes["split"]
    for name in sorted(splits, key=lambda name: name == "train"):
        named = pc.if_else(pc.is_in(scenes["image_id"], splits[name]["image_id"].unique()), name, named)
    return scenes.set_column(1, "split", named)


def require_no_validation(splits: Collection[str]) -> None:
    if "validation" in splits or "train" not in splits:
        raise KddaugError("--validation needs a source with a training split and no validation split.")


def hold_out(
    splits: dict[str, pa.Table],
    share: float,
    seed: int,
    pictures: Mapping[str, PictureFacts] | None = None,
    earlier: Mapping[str, str] | None = None,
) -> dict[str, pa.Table]:
    """Move about `share` of the training images to a validation split. Near copies among `pictures` stay together.

    Each image draws its own lot, so adding one moves no other. One that had an `earlier` split keeps it.
    """
    require_no_validation(splits)
    rows = splits["train"]
    images = rows["image_id"].unique().to_pylist()
    fingerprints = fingerprints_of(pictures or {}, images)
    groups = copy_groups(fingerprints) + [[image] for image in images if image not in fingerprints]
    if len(groups) < 2:
        alike = ", all copies of one picture," if len(images) > 1 else ""
        raise KddaugError(f"--validation {share} of {len(images)} images{alike} leaves one of the two splits empty.")

    # A copy is mostly named after its original, so the shortest name draws for the group.
    lots = hashes((min(group, key=lambda image: (len(image), image)) for group in groups), seed) / 2.0**64
    scorable = set(rows["image_id"].filter(truth_mask(with_label_source(rows))).to_pylist())
    lots[[scorable.isdisjoint(group) for group in groups]] = 1  # Only a model answered about these, so they stay.
    is_held = lots < share
    earlier = earlier or {}
    for number, group in enumerate(groups):
        sides = {earlier.get(image) for image in group} & {"train", "validation"}
        if sides:
            is_held[number] = "train" not in sides  # What a model may have been trained on is never held out.
    if not is_held.any():
        is_held[lots.argmin()] = True
    if is_held.all():
        is_held[lots.argmax()] = False

    held = image_mask(rows, (image for group in compress(groups, is_held) for image in group))
    others = {name: table for name, table in splits.items() if name != "train"}
    return {"train": rows.filter(pc.invert(held)), "validation": rows.filter(held), **others}


def images_by_split(splits: Mapping[str, pa.Table]) -> dict[str, list[str]]:
    return {name: rows["image_id"].unique().to_pylist() for name, rows in splits.items()}


def held_out_images(splits: Mapping[str, pa.Table], split_of: Mapping[str, str | None]) -> set[str]:
    """The images that are scored: those with a question outside the training split, or with such a scene."""
    asked = {image for name, images in images_by_split(splits).items() if name != "train" for image in images}
    return asked | {image for image, split in split_of.items() if split in ("validation", "test")}


def shared_pictures(splits: Mapping[str, pa.Table], pictures: Mapping[str, PictureFacts]) -> dict[str, int]:
    """For each held-out split that has any, how many of its images are training images or near copies of one."""
    images = images_by_split(splits)
    training = set(images.pop("train", ()))
    counts = {}
    for name, held in images.items():
        same = training.intersection(held)
        others = fingerprints_of(pictures, (image for image in held if image not in same))
        counts[name] = len(same) + len(copies_among(others, fingerprints_of(pictures, sorted(training))))
    return {name: count for name, count in counts.items() if count}
