"""A source's rows, in the splits that the user asked for."""

from collections import Counter
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.corpus.splits import with_splits
from kddaug_hf.errors import KddaugError, some
from kddaug_hf.readers.finding import split_named
from kddaug_hf.readers.layout import Layout
from kddaug_hf.readers.scenes import SceneReader
from kddaug_hf.readers.source_pictures import SourcePictures
from kddaug_hf.readers.table_rows import read_tables
from kddaug_hf.readers.vqa import read_split
from kddaug_hf.scenes.families import read_families
from kddaug_hf.settings.importing import ImportSettings


@dataclass
class SourceRows:
    """The rows of each split, how many were `left_out` for each reason, and the `scenes`, if there are any."""

    splits: dict[str, pa.Table]
    left_out: Counter[str]
    scenes: pa.Table | None = None
    complete_scenes: bool = False


def read_rows(layout: Layout, pictures: SourcePictures, settings: ImportSettings) -> SourceRows:
    if layout.questions:
        splits = {name: read_split(path, layout.annotations.get(name)) for name, path in layout.questions.items()}
        left_out = Counter[str]()
    else:
        splits, left_out = read_tables(layout.tables, pictures, settings)
    chosen = settings.train_split and split_named(settings.train_split)
    if settings.train_split:
        present = dict.fromkeys([*splits, *layout.scenes.values()])
        if chosen not in present or ("train" in splits and chosen != "train"):
            raise KddaugError(
                f"--train-split needs a source with that split and no training one; it has {', '.join(present)}."
            )
        splits = {"train": splits.pop(chosen), **splits} if chosen in splits else splits
    if not layout.scenes:
        return SourceRows(splits, left_out)
    reader = SceneReader(read_families(settings.families))
    scenes = reader.read(layout.scenes)
    pictures.find(scenes["image_id"].to_pylist())
    pictures.require_own_names(scenes["image_id"].to_pylist(), some(layout.scenes))
    named = pc.if_else(pc.equal(scenes["split"], chosen or "train"), "train", scenes["split"])
    return SourceRows(splits, left_out, with_splits(scenes.set_column(1, "split", named), splits), reader.complete)
