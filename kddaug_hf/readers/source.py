"""A source's rows, in the splits that the user asked for."""

from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.arrays import about
from kddaug_hf.digests import lowest_share
from kddaug_hf.errors import KddaugError
from kddaug_hf.readers.finding import split_named
from kddaug_hf.readers.layout import Layout
from kddaug_hf.readers.source_pictures import SourcePictures
from kddaug_hf.readers.tables import read_tables
from kddaug_hf.readers.vqa import read_split
from kddaug_hf.settings import ImportSettings


def read_rows(
    layout: Layout, pictures: SourcePictures, settings: ImportSettings
) -> tuple[dict[str, pa.Table], Counter[str]]:
    """The rows of each split, and how many were left out for each reason."""
    if layout.tables:
        splits, left_out = read_tables(layout.tables, pictures, settings)
    else:
        splits = {name: read_split(path, layout.annotations.get(name)) for name, path in layout.questions.items()}
        left_out = Counter()
    if settings.train_split:
        chosen = split_named(settings.train_split)
        if chosen not in splits or ("train" in splits and chosen != "train"):
            raise KddaugError(
                f"--train-split needs a source with that split and no training one; it has {', '.join(splits)}."
            )
        splits = {"train": splits.pop(chosen), **splits}
    return hold_out(splits, settings.validation, settings.seed) if settings.validation else splits, left_out


def hold_out(splits: dict[str, pa.Table], share: float, seed: int) -> dict[str, pa.Table]:
    if "validation" in splits or "train" not in splits:
        raise KddaugError("--validation needs a source with a training split and no validation split.")
    rows = splits["train"]
    images = rows["image_id"].unique().to_pylist()
    chosen = lowest_share(images, share, seed)
    if not 0 < len(chosen) < len(images):
        raise KddaugError(f"--validation {share} of {len(images)} images leaves one of the two splits empty.")
    held = about(rows, chosen)
    others = {name: table for name, table in splits.items() if name != "train"}
    return {"train": rows.filter(pc.invert(held)), "validation": rows.filter(held), **others}
