"""Making a corpus of some of another's rows."""

from functools import partial
from pathlib import Path

import pyarrow as pa

from kddaug_hf.corpus.manifest import imported_configs, seen_by_models, splits_before_upgrade
from kddaug_hf.corpus.near_copies import copies_among
from kddaug_hf.corpus.picture_facts import PictureFacts, fingerprints_of, keep_facts, stored_contents, stored_facts
from kddaug_hf.corpus.picture_writer import EarlierPictures, write_pictures
from kddaug_hf.corpus.schema import ORIGINAL, PER_IMAGE, REVIEWS, UNLABELLED, picture_splits, training_identity
from kddaug_hf.corpus.splits import HELD_OUT_COPY, held_out_images, shared_pictures, with_splits
from kddaug_hf.corpus.store import Corpus, is_corpus
from kddaug_hf.corpus.writer import CorpusUpdate, update_corpus
from kddaug_hf.digests import digest
from kddaug_hf.errors import KddaugError

# What a record says of the old corpus's contents.
_PICTURES = ("pictures", "unlabelled_pictures")
_NOT_INHERITED = (*_PICTURES, "splits", "scenes", "training_rows")


def derive(source: Corpus, out: Path, splits: dict[str, pa.Table], note: str) -> Corpus:
    """A corpus in `out` of `splits`, of their images' rows in `source`, and of its unlabelled pictures."""
    identity = training_identity(splits["train"])
    notes = [*source.manifest["source"].get("notes", ()), note]
    contents = [splits_before_upgrade(source.configs[name]) for name in imported_configs(source.configs)]
    origin = digest(notes, contents, identity)
    if is_corpus(out):
        if Corpus(out).manifest["source"].get("derived_from") == origin:
            return Corpus(out)
        raise KddaugError(f"{out} holds another corpus, or one made before {source.name} changed; choose a new --out.")

    split_of = picture_splits(splits)
    unlabelled = source.unlabelled_images()
    facts = stored_facts(source, {*split_of, *unlabelled})
    # A training picture of the source may be held out here.
    leaks = copies_among(fingerprints_of(facts, unlabelled), fingerprints_of(facts, held_out_images(splits, split_of)))
    split_of |= {image: UNLABELLED for image in unlabelled if image not in leaks}
    pictures: dict[str, PictureFacts] = {image: found for image, found in facts.items() if image in split_of}
    with update_corpus(out) as update:
        update.manifest["source"] = source.manifest["source"] | {
            "notes": notes,
            "derived_from": origin,
            "shared_pictures": shared_pictures(splits, pictures),
            "unlabelled_left_out": {HELD_OUT_COPY: len(leaks)} if leaks else {},
        }
        update.replace(ORIGINAL, identity=identity)
        for name, rows in splits.items():
            update.split(ORIGINAL, name).append(rows)
        if "images" in source.configs:
            write_pictures(update, pictures, split_of, partial(stored_contents, source), EarlierPictures())
        for config in PER_IMAGE:
            if config != "images" and config in source.configs:
                _copy_rows(source, update, config, list(split_of), splits)
        if REVIEWS in source.configs:
            update.copy(source, REVIEWS, copied=True)
    derived = Corpus(out)
    if pictures:
        keep_facts(derived, pictures)
    return derived


def _copy_rows(
    source: Corpus, update: CorpusUpdate, config: str, images: list[str], splits: dict[str, pa.Table]
) -> None:
    record = source.configs[config]
    # Such objects, and attribute grids, were fitted on the old training split. They stay only if they cannot be remade.
    is_fitted = "training_rows" in record or "scenes" in record
    if is_fitted and (config == "grid" or "images" in source.configs):
        return
    inherited = {key: value for key, value in record.items() if key not in _NOT_INHERITED}
    seen = seen_by_models(update.manifest["configs"])
    update.replace(config, **inherited, **{key: seen[key] for key in _PICTURES if key in record and key in seen})
    writer = update.split(config)
    for rows in source.batches(config, images=images):
        writer.append(with_splits(rows, splits) if config == "scenes" else rows)
