"""`kddaug resplit` and `kddaug subset`: a new corpus from the same rows."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.arrays import about
from kddaug_hf.commands.import_corpus import import_summary
from kddaug_hf.corpus.manifest import imported_configs
from kddaug_hf.corpus.schema import ORIGINAL, PER_IMAGE
from kddaug_hf.corpus.store import Corpus, is_corpus
from kddaug_hf.corpus.writer import update_corpus
from kddaug_hf.digests import digest, hashes, lowest_share
from kddaug_hf.errors import KddaugError
from kddaug_hf.readers.source import hold_out, with_splits
from kddaug_hf.readers.storing import training_identity
from kddaug_hf.settings import ResplitSettings, SubsetSettings
from kddaug_hf.text.answers import normalize


def subset(corpus: str | Path, out: str | Path, images: float, **options: Any) -> dict[str, Any]:
    """Keep the share `images` of the training images, with all their questions. `options` are `SubsetSettings`.

    The other splits stay whole. With one seed, a smaller subset lies inside a larger one.
    """
    settings = SubsetSettings(**options)
    source = Corpus(corpus, settings.join)
    if not 0 < images <= 1:
        raise KddaugError(f"--images is a share, above 0 and at most 1, such as 0.05; not {images}.")
    splits = {name: source.table(ORIGINAL, name) for name in ("train", *source.splits())}
    if settings.pictured:
        pictured = source.table("images", columns=["image_id"])[0].to_pylist()
        splits = {
            name: kept
            for name, rows in splits.items()
            if len(kept := rows.filter(about(rows, pictured))) or name == "train"
        }
    chosen = lowest_share(splits["train"]["image_id"].unique().to_pylist(), images, settings.seed)
    if not chosen:
        raise KddaugError(f"--images {images} of the training images of {corpus} is less than one.")
    splits["train"] = splits["train"].filter(about(splits["train"], chosen))
    pictured = " that have a picture" if settings.pictured else ""
    note = f"A subset: {100 * images:g}% of the training images{pictured}, by seed {settings.seed}"
    return _derive(source, Path(out), splits, note)


def resplit(corpus: str | Path, out: str | Path, **options: Any) -> dict[str, Any]:
    """Split the answered rows anew, so that test answers are rare in training. `options` are `ResplitSettings`."""
    settings = ResplitSettings(**options)
    source = Corpus(corpus, settings.join)
    tables = [source.table(ORIGINAL, name) for name in settings.split or source.splits()]
    rows = pa.concat_tables(tables).filter(pc.field("answer").is_valid())
    if len(rows["question_id"].unique()) < len(rows):
        raise KddaugError(f"The splits of {corpus} use the same question ids; choose one with --split.")
    tested = changing_priors(rows, settings.test_share, settings.seed)
    if not tested.any():
        raise KddaugError(f"{corpus} has no question type with answers that could differ between two splits.")
    splits = hold_out({"train": rows.filter(~tested), "test": rows.filter(tested)}, settings.validation, settings.seed)
    note = f"A changing-priors split, by seed {settings.seed}: not the official VQA-CP, and not comparable with it"
    return _derive(source, Path(out), splits, note)


def changing_priors(rows: pa.Table, share: float, seed: int) -> np.ndarray:
    """Whether each row is a test row. Rows of one question type and answer stay together, as in VQA-CP.

    Every type keeps some training rows, and every test answer is also the answer of a training row.
    """
    keys = list(zip(rows["question_type"].to_pylist(), map(normalize, rows["answer"].to_pylist()), strict=True))
    sizes, by_type = Counter(keys), defaultdict(list)
    for key in sorted(sizes):
        by_type[key[0]].append(key)
    types_left, tested = Counter(answer for _, answer in sizes), set()
    draws = dict(zip(sizes, hashes(map(str, sizes), seed) / 2.0**64, strict=True))
    for _, groups in sorted(by_type.items()):
        first, *others = sorted(groups, key=lambda key: -sizes[key])
        # The two commonest answers part ways, so that the prior does change.
        leaders = [first, others.pop(0)] if others else []
        chosen = [leaders[int(draws[first] >= share)]] if leaders else []
        for key in chosen + [key for key in others if draws[key] < share]:
            if types_left[key[1]] > 1:
                types_left[key[1]] -= 1
                tested.add(key)
    return np.array([key in tested for key in keys], bool)


def _derive(source: Corpus, out: Path, splits: dict[str, pa.Table], note: str) -> dict[str, Any]:
    """Write `splits`, and their images' rows."""
    identity, notes = training_identity(splits["train"]), [*source.manifest["source"].get("notes", ()), note]
    origin = digest(notes, [source.configs[name]["splits"] for name in imported_configs(source.configs)], identity)
    if is_corpus(out):
        if Corpus(out).manifest["source"].get("derived_from") == origin:
            return import_summary(Corpus(out))
        raise KddaugError(f"{out} holds another corpus, or one made before {source.name} changed; choose a new --out.")
    images = {image for rows in splits.values() for image in rows["image_id"].unique().to_pylist()}
    with update_corpus(out) as update:
        update.manifest["source"] = source.manifest["source"] | {"notes": notes, "derived_from": origin}
        update.replace(ORIGINAL, identity=identity)
        for name, rows in splits.items():
            update.split(ORIGINAL, name).append(rows)
        for config in (name for name in PER_IMAGE if name in source.configs):
            record = {
                key: value
                for key, value in source.configs[config].items()
                if key not in ("splits", "pictures", "scenes")
            }
            # Such objects, and attribute grids, were fitted on the old training split.
            fitted = "training_rows" in record or "scenes" in source.configs[config]
            if not fitted or (config != "grid" and "images" not in source.configs):
                update.replace(config, **{key: value for key, value in record.items() if key != "training_rows"})
                writer = update.split(config)
                for rows in source.batches(config, images=images):
                    writer.append(with_splits(rows, splits) if config == "scenes" else rows)
    return import_summary(Corpus(out))
