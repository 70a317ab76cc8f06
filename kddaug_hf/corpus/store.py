"""Reading a corpus."""

import json
import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from datasets import Dataset
from huggingface_hub import cached_assets_path

from kddaug_hf.atomic import WORK, finish_update
from kddaug_hf.corpus.schema import FORMAT_VERSION, MANIFEST, ORIGINAL, PER_IMAGE, schema_of
from kddaug_hf.digests import digest
from kddaug_hf.errors import KddaugError, first_line


def is_corpus(folder: str | Path) -> bool:
    finish_update(Path(folder))
    return (Path(folder) / MANIFEST).is_file()


def read_record(path: Path) -> dict[str, Any]:
    """The JSON file that describes a corpus or a model, if this release knows its format."""
    try:
        record = json.loads(path.read_text(encoding="utf-8-sig"))
        version = record["format_version"]
    except (ValueError, KeyError, TypeError) as error:
        raise KddaugError(f"{path} is damaged ({first_line(error)}).") from error
    if version != FORMAT_VERSION:
        raise KddaugError(
            f"{path} has format version {version}; this release reads {FORMAT_VERSION}. Upgrade kddaug-hf."
        )
    return record


def write_record(path: Path, record: dict[str, Any]) -> None:
    text = json.dumps({"format_version": FORMAT_VERSION, **record}, indent=1, ensure_ascii=False)
    path.write_text(text + "\n", encoding="utf-8")


def shard_name(config: str, split: str, index: int) -> str:
    return f"{config}/{split}-{index:05d}.parquet"


def augmented_configs(manifest: dict[str, Any]) -> list[str]:
    """The configs that a recipe made, oldest first."""
    return [name for name, record in manifest["configs"].items() if "recipe" in record]


class Corpus:
    """A folder of parquet configs, described by its manifest."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        if not is_corpus(folder):
            problem = f"has no {MANIFEST}" if self.folder.exists() else "does not exist"
            raise KddaugError(f"{folder} {problem}, so it is not a corpus; `kddaug import` makes one.")
        self.manifest = read_record(self.folder / MANIFEST)
        self.configs: dict[str, dict[str, Any]] = self.manifest["configs"]

    @cached_property
    def work(self) -> Path:
        """Where caches and checkpoints go: inside the corpus, unless that is read-only."""
        if os.access(self.folder, os.W_OK):
            return self.folder / WORK
        return cached_assets_path("kddaug_hf", "work", digest(self.folder.resolve()))

    def require(self, config: str, split: str = "train") -> dict[str, Any]:
        """The manifest's entry for a split: its `rows`, number of `files` and `digest`."""
        if config not in self.configs:
            cure = "; import the source with its bottom-up features" if config in ("features", "objects") else ""
            raise KddaugError(f"{self.folder} has no `{config}` config (it has {', '.join(self.configs)}){cure}.")
        splits = self.configs[config]["splits"]
        if split not in splits:
            cure = " To train on another split, put `train` in its files' names." if split == "train" else ""
            raise KddaugError(f"`{config}` in {self.folder} has no {split} split (it has {', '.join(splits)}).{cure}")
        return splits[split]

    def digest(self, config: str = ORIGINAL, split: str = "train") -> str:
        return self.require(config, split)["digest"]

    def files(self, config: str = ORIGINAL, split: str = "train") -> list[Path]:
        return [self.folder / shard_name(config, split, i) for i in range(self.require(config, split)["files"])]

    def batches(
        self, config: str = ORIGINAL, split: str = "train", columns: list[str] | None = None, rows: int = 65_536
    ) -> Iterator[pa.Table]:
        """A split, a few `rows` at a time."""
        for path in self.files(config, split):
            try:
                with pq.ParquetFile(path) as file:
                    for group in range(file.num_row_groups):
                        for batch in file.iter_batches(rows, [group], columns):
                            yield pa.Table.from_batches([batch])
            except (OSError, pa.ArrowInvalid) as error:
                raise KddaugError(f"{path} is missing or damaged ({first_line(error)}).") from error

    def table(self, config: str = ORIGINAL, split: str = "train", columns: list[str] | None = None) -> pa.Table:
        """A split, in memory."""
        schema = schema_of(config)
        schema = pa.schema([schema.field(name) for name in columns]) if columns else schema
        return pa.concat_tables([schema.empty_table(), *(t.cast(schema) for t in self.batches(config, split, columns))])

    def dataset(self, config: str = ORIGINAL, split: str = "train") -> Dataset:
        """A split, in memory, ready for `map`."""
        return Dataset(self.table(config, split), fingerprint=self.digest(config, split))

    def source_configs(self) -> list[str]:
        return [name for name in self.configs if name == ORIGINAL or name in PER_IMAGE]

    def object_names(self) -> list[str]:
        """The lines of the detector's vocabulary."""
        self.require("objects")
        return self.configs["objects"]["vocabulary"]
