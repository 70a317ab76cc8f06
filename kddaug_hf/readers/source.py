"""A source's rows, in the splits that the user asked for."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.corpus.splits import with_splits
from kddaug_hf.errors import KddaugError, some
from kddaug_hf.readers.finding import SPLITS, split_named
from kddaug_hf.readers.joining import join_parts
from kddaug_hf.readers.layout import Layout
from kddaug_hf.readers.scenes import SceneReader
from kddaug_hf.readers.source_pictures import SourcePictures
from kddaug_hf.readers.table_rows import ANOTHER_LANGUAGE, Part, read_tables
from kddaug_hf.readers.vqa import read_split
from kddaug_hf.scenes.families import read_families
from kddaug_hf.settings.importing import ImportSettings
from kddaug_hf.text.language import in_another_language

_VQA_COLUMNS = {"question": ["question"], "answer": ["multiple_choice_answer", "answers"], "picture": ["image_id"]}


@dataclass
class SourceRows:
    """The rows of each split, how many were `left_out` for each reason, and the `scenes`, if there are any.

    `reading` says which readers took which columns, and which files gave each split. It holds no local path.
    """

    splits: dict[str, pa.Table]
    left_out: Counter[str]
    scenes: pa.Table | None = None
    complete_scenes: bool = False
    reading: dict[str, Any] = field(default_factory=dict)


def read_rows(layout: Layout, pictures: SourcePictures, settings: ImportSettings) -> SourceRows:
    left_out = Counter[str]()
    splits = {name: read_split(path, layout.annotations.get(name)) for name, path in layout.questions.items()}
    parts = read_tables(layout, pictures, settings, left_out)
    if both := [part for part in parts if part.split in splits]:
        split = both[0].split
        raise KddaugError(f"Both {layout.questions[split]} and {both[0].table.name} hold {split} questions; keep one.")
    splits |= join_parts(parts, left_out)
    splits = _in_english({name: splits[name] for name in SPLITS if name in splits}, left_out)

    chosen = settings.train_split and split_named(settings.train_split)
    if settings.train_split:
        present = dict.fromkeys([*splits, *layout.scenes.values()])
        if chosen not in present or ("train" in splits and chosen != "train"):
            raise KddaugError(
                f"--train-split needs a source with that split and no training one; it has {', '.join(present)}."
            )
        splits = {"train": splits.pop(chosen), **splits} if chosen in splits else splits
    read = SourceRows(splits, left_out, reading=_reading(layout, parts))
    if layout.scenes:
        reader = SceneReader(read_families(settings.families))
        scenes = reader.read(layout.scenes)
        pictures.find(scenes["image_id"].to_pylist())
        pictures.require_own_names(scenes["image_id"].to_pylist(), some(layout.scenes))
        named = pc.if_else(pc.equal(scenes["split"], chosen or "train"), "train", scenes["split"])
        read.scenes = with_splits(scenes.set_column(1, "split", named), splits)
        read.complete_scenes = reader.complete
    return read


def _in_english(splits: dict[str, pa.Table], left_out: Counter[str]) -> dict[str, pa.Table]:
    """Without the rows in another language, unless there are no English ones."""
    asked = [chunk for rows in splits.values() for chunk in rows["question"].chunks]
    questions = pa.chunked_array(asked, pa.string()).unique()
    foreign = questions.filter(pa.array(in_another_language(questions.to_pylist()), pa.bool_()))
    if len(foreign) in (0, len(questions)):
        return splits
    kept = {name: rows.filter(pc.invert(pc.is_in(rows["question"], foreign))) for name, rows in splits.items()}
    left_out[ANOTHER_LANGUAGE] += sum(map(len, splits.values())) - sum(map(len, kept.values()))
    return {name: rows for name, rows in kept.items() if len(rows)}


def _reading(layout: Layout, parts: list[Part]) -> dict[str, Any]:
    readers: list[dict[str, Any]] = [{"reader": "vqa", "columns": _VQA_COLUMNS}] if layout.questions else []
    files = {split: [path.name] for split, path in layout.questions.items()}
    splits_of = Counter(part.table for part in parts)
    for part in parts:
        table = part.table
        reader = {"reader": table.reader, "columns": table.columns.used()}
        if reader not in readers:
            readers.append(reader)
        title = table.title
        if table.columns.split:
            title += f", by `{table.columns.split.name}`"
        elif table.names_no_split and splits_of[table] > 1:
            title += ", by picture"
        files.setdefault(part.split, []).append(title)
    return {
        "readers": readers,
        "splits": {split: some(dict.fromkeys(files[split])) for split in SPLITS if split in files},
    }
