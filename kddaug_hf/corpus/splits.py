"""Dividing rows into splits, and making a corpus of another's rows."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.arrays import image_mask
from kddaug_hf.corpus.manifest import imported_configs
from kddaug_hf.corpus.schema import ORIGINAL, PER_IMAGE
from kddaug_hf.corpus.store import Corpus, is_corpus
from kddaug_hf.corpus.writer import update_corpus
from kddaug_hf.digests import digest, lowest_share
from kddaug_hf.errors import KddaugError


def with_splits(scenes: pa.Table, splits: dict[str, pa.Table]) -> pa.Table:
    """`scenes`, each in the split of its questions if it has any; in the training split if it has some there."""
    named = scenes["split"]
    for name in sorted(splits, key=lambda name: name == "train"):
        named = pc.if_else(pc.is_in(scenes["image_id"], splits[name]["image_id"].unique()), name, named)
    return scenes.set_column(1, "split", named)


def hold_out(splits: dict[str, pa.Table], share: float, seed: int) -> dict[str, pa.Table]:
    if "validation" in splits or "train" not in splits:
        raise KddaugError("--validation needs a source with a training split and no validation split.")
    rows = splits["train"]
    images = rows["image_id"].unique().to_pylist()
    chosen = lowest_share(images, share, seed)
    if not 0 < len(chosen) < len(images):
        raise KddaugError(f"--validation {share} of {len(images)} images leaves one of the two splits empty.")
    held = image_mask(rows, chosen)
    others = {name: table for name, table in splits.items() if name != "train"}
    return {"train": rows.filter(pc.invert(held)), "validation": rows.filter(held), **others}


def training_identity(rows: pa.Table) -> str:
    """Equal for two imports of the same training rows, whatever their order and their files' bytes."""
    return digest(rows.select(["question_id", "image_id", "question", "answer"]).sort_by("question_id").to_pydict())


def derive(source: Corpus, out: Path, splits: dict[str, pa.Table], note: str) -> Corpus:
    """A corpus in `out` of `splits`, and of their images' rows in `source`."""
    identity, notes = training_identity(splits["train"]), [*source.manifest["source"].get("notes", ()), note]
    origin = digest(notes, [source.configs[name]["splits"] for name in imported_configs(source.configs)], identity)
    if is_corpus(out):
        if Corpus(out).manifest["source"].get("derived_from") == origin:
            return Corpus(out)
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
    return Corpus(out)
