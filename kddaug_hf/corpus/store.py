"""Reading a corpus."""

import os
from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from datasets import Dataset
from huggingface_hub import cached_assets_path

from kddaug_hf.atomic import WORK, finish_update
from kddaug_hf.corpus.integrity import HEAVY_CONFIGS, edited_message, matches_digest
from kddaug_hf.corpus.manifest import (
    MANIFEST,
    augmented_configs,
    is_outdated,
    read_manifest,
    seen_by_models,
    shard_name,
)
from kddaug_hf.corpus.schema import ORIGINAL, SOURCE_CONFIGS, UNLABELLED, picture_splits, schema_of, training_identity
from kddaug_hf.corpus.upgrade import columns_to_upgrade, identity_in_version_1, upgrade_rows
from kddaug_hf.digests import digest
from kddaug_hf.errors import KddaugError, first_line, some
from kddaug_hf.hub.location import Location


def is_corpus(name: str | Path) -> bool:
    """Whether `name` is a corpus folder, or a version of one on the Hub."""
    return (Location(name, "dataset", [MANIFEST]).folder / MANIFEST).is_file()


class Corpus:
    """Parquet configs and their manifest, in a folder or at `org/name@tag`. Files download when first read.

    `join` is another corpus of the same source, which supplies the source's configs that this one lacks.
    """

    def __init__(self, name: str | Path, join: str | Path | None = None) -> None:
        self.location = Location(name, "dataset", [MANIFEST])
        self.name = str(name)
        self.folder = self.location.folder
        self.join = join
        if not (self.folder / MANIFEST).is_file():
            problem = f"has no {MANIFEST}" if self.folder.exists() else "does not exist"
            raise KddaugError(
                f"{name} {problem}, so it is not a corpus. `kddaug import` makes one; one on the Hub is org/name@tag."
            )
        self.manifest = read_manifest(self.folder / MANIFEST)
        self.configs: dict[str, dict[str, Any]] = dict(self.manifest["configs"])
        self._locations = dict.fromkeys(self.configs, self.location)
        if join is not None:
            own = Corpus(join)
            for config in own.configs.keys() & SOURCE_CONFIGS - self.configs.keys():
                self.configs[config] = own.configs[config]
                self._locations[config] = own.location
            if ORIGINAL in self.manifest["configs"] and ORIGINAL in own.configs:
                ours, theirs = self._questions(), own._questions()
                if len(ours & theirs) < 0.9 * min(len(ours), len(theirs)):
                    raise KddaugError(f"--join: {join} has other questions than {name}, so it is not the same source.")
            if ORIGINAL not in self.manifest["configs"] and own.has_training_rows:
                self._match_identity(own)

    def _match_identity(self, own: Corpus) -> None:
        """Configs made in format version 1 knew the joined training rows by another identity, before their repair."""
        identity = own.configs[ORIGINAL]["identity"]
        made_from = {record.get("made_from") for record in self.configs.values()} - {None}
        if made_from and identity not in made_from:
            rows = own.table()
            if same := made_from & {identity_in_version_1(rows), training_identity(rows)}:
                self.configs[ORIGINAL] = own.configs[ORIGINAL] | {"identity": same.pop()}

    def reload(self) -> None:
        """Take in the configs that were written since this was opened."""
        manifest = read_manifest(self.folder / MANIFEST)
        self.require_same_source(manifest["configs"])
        self.manifest = manifest
        self.configs = dict(manifest["configs"])
        self._locations = dict.fromkeys(self.configs, self.location)

    def require_same_source(self, configs: dict[str, Any]) -> None:
        """Refuse to go on if `configs`, those in the folder now, are from another import than this opened."""
        if seen_by_models(configs) != seen_by_models(self.configs):
            raise KddaugError(f"Another run replaced the source of {self.name} meanwhile; run this command again.")

    def _questions(self) -> set[tuple[str, str]]:
        tables = (self.table(ORIGINAL, split, ["image_id", "question"]) for split in self.splits())
        return {pair for rows in tables for pair in zip(*rows.to_pydict().values(), strict=True)}

    def require_augmented(self, config: str) -> None:
        if config not in (known := augmented_configs(self.configs)):
            hint = f"it has {', '.join(known)}" if known else "`kddaug augment` makes one"
            raise KddaugError(f"{self.name} has no augmented config `{config}`; {hint}.")
        self.require_current(config)

    def require_current(self, config: str) -> None:
        if lost := self.configs[config].get("lost_pictures"):
            raise KddaugError(
                f"`{config}` asks about unlabelled pictures that {self.name} no longer has, or now holds out "
                f"({some(lost)}). Run `kddaug augment` again."
            )
        if replaced := self.configs[config].get("replaced_pictures"):
            raise KddaugError(
                f"`{config}` has answers about pictures that others of the same name have replaced in {self.name} "
                f"({some(replaced)}). Run `kddaug augment` again."
            )
        if is_outdated(self.configs, config):
            raise KddaugError(
                f"`{config}` was made from other training rows than {self.name} has now, and those may include its "
                "test rows. Run `kddaug augment` again, or use the source as it was imported then."
            )

    @property
    def original_splits(self) -> list[str]:
        """The names of the source's splits of questions. A corpus of scenes alone has none."""
        return list(self.configs.get(ORIGINAL, {}).get("splits", ()))

    @property
    def has_training_rows(self) -> bool:
        return "train" in self.original_splits

    @property
    def is_writable(self) -> bool:
        return not self.location.repo and os.access(self.folder, os.W_OK)

    @cached_property
    def work(self) -> Path:
        """Where caches and checkpoints go: inside the corpus, unless that is read-only or on the Hub."""
        if self.is_writable:
            return self.folder / WORK
        return cached_assets_path("kddaug_hf", "work", digest(self.location.repo or self.folder.resolve()))

    def splits(self, config: str = ORIGINAL) -> dict[str, dict[str, Any]]:
        """The manifest's entry for each split: its `rows`, number of `files` and `digest`."""
        if config not in self.configs:
            hint = ""
            if config in self.manifest.get("withheld", ()):
                hint = "; it was shared without, so import your own copy of the source and give that as --join"
            elif config in SOURCE_CONFIGS:
                hint = "; import the source with them"
            raise KddaugError(f"{self.name} has no `{config}` config (it has {', '.join(self.configs)}){hint}.")
        return self.configs[config]["splits"]

    def require(self, config: str, split: str = "train") -> dict[str, Any]:
        splits = self.splits(config)
        if split not in splits:
            hint = f" To train on another, import with --train-split {next(iter(splits))}." if split == "train" else ""
            if split == "train" and "scenes" in self.configs:
                hint = " A student needs training questions about the training scenes; add those to the source."
            raise KddaugError(f"`{config}` in {self.name} has no {split} split (it has {', '.join(splits)}).{hint}")
        return splits[split]

    def digest(self, config: str = ORIGINAL, split: str = "train") -> str:
        """A name for the split's rows. It stays the same when the corpus is upgraded to a newer format."""
        entry = self.require(config, split)
        stored = str(entry.get("upgraded_from", entry["digest"]))
        return stored if stored.isalnum() else digest(stored)  # It names cache files, and a manifest may be anyone's.

    def files(self, config: str = ORIGINAL, split: str = "train") -> list[Path]:
        """The split's parquet files, which may be of an older format. Rows that were edited by hand are refused."""
        paths, entry = self._files_and_entry(config, split)
        if config not in HEAVY_CONFIGS and "of" not in self.configs[config] and not matches_digest(paths, entry):
            raise KddaugError(edited_message(self._locations[config].name, config, self.configs[config], paths))
        return paths

    def is_intact(self, config: str) -> bool:
        """Whether all the config's files are as they were written. This reads them whole."""
        return all(matches_digest(*self._files_and_entry(config, split)) for split in self.splits(config))

    def require_intact(self, config: str) -> None:
        """The check of `files`, also for pictures, features and grids, which are too large to check at every use."""
        for split in self.splits(config):
            paths, entry = self._files_and_entry(config, split)
            if not matches_digest(paths, entry):
                raise KddaugError(edited_message(self._locations[config].name, config, self.configs[config], paths))

    def _files_and_entry(self, config: str, split: str) -> tuple[list[Path], dict[str, Any]]:
        entry = self.require(config, split)
        location = self._locations[config]
        if not location.repo:
            finish_update(location.folder)
            now = read_manifest(location.folder / MANIFEST)["configs"].get(config, {}).get("splits", {}).get(split, {})
            if now != entry and now.get("upgraded_from") != entry["digest"]:
                raise KddaugError(
                    f"Another run replaced `{config}` in {location.name} meanwhile; run this command again."
                )
            entry = now
        return location.fetch([shard_name(config, split, index) for index in range(entry["files"])]), entry

    def batches(
        self,
        config: str = ORIGINAL,
        split: str = "train",
        columns: list[str] | None = None,
        rows: int = 65_536,
        images: Collection[str] | None = None,
    ) -> Iterator[pa.Table]:
        """A split, a few `rows` at a time. With `images`, only their rows; other row groups are not read."""
        wanted = None if images is None else pa.array(images, pa.string())
        for path in self.files(config, split):
            try:
                with pq.ParquetFile(path) as file:
                    needed = columns_to_upgrade(config, self.configs[config], file.schema_arrow, columns)
                    for table in _read(file, needed or columns, rows, wanted):
                        if needed:
                            table = self.upgraded(config, table)
                        yield table.select(columns) if columns else table
            except (OSError, pa.ArrowInvalid) as error:
                raise KddaugError(f"{path} is missing or damaged ({first_line(error)}).") from error

    def upgraded(self, config: str, rows: pa.Table) -> pa.Table:
        """`rows` from a file of format version 1, as they are stored today."""
        if config == "images":
            splits = [self._picture_splits.get(image) for image in rows["image_id"].to_pylist()]
            return rows.append_column("split", pa.array(splits, pa.string()))
        return upgrade_rows(config, self.configs[config], rows)

    @cached_property
    def _picture_splits(self) -> dict[str, str]:
        scenes = self.table("scenes", columns=["image_id", "split"]) if "scenes" in self.configs else None
        return picture_splits({name: self.table(ORIGINAL, name, ["image_id"]) for name in self.original_splits}, scenes)

    def image_ids(self, config: str = ORIGINAL, split: str = "train") -> list[str]:
        """The distinct images that a split has rows about, in its order."""
        return self.table(config, split, ["image_id"])[0].unique().to_pylist()

    def unlabelled_images(self) -> list[str]:
        """The ids of the pictures that have no questions, sorted. No copy of a held-out picture is among them."""
        if not self.configs.get("images", {}).get("unlabelled"):
            return []
        pictures = self.table("images", columns=["image_id", "split"])
        return sorted(pictures.filter(pc.field("split") == UNLABELLED)["image_id"].to_pylist())

    def table(self, config: str = ORIGINAL, split: str = "train", columns: list[str] | None = None) -> pa.Table:
        """A split, in memory."""
        self.require(config, split)
        schema = schema_of(config, self.configs[config])
        schema = pa.schema([schema.field(name) for name in columns]) if columns else schema
        tables = [schema.empty_table(), *self.batches(config, split, columns)]
        return pa.concat_tables(table.cast(schema) for table in tables)

    def dataset(self, config: str = ORIGINAL, split: str = "train") -> Dataset:
        """A split, in memory, ready for `map`."""
        return Dataset(self.table(config, split), fingerprint=self.digest(config, split))

    def object_names(self) -> list[str]:
        """The lines of the detector's vocabulary."""
        self.require("objects")
        return self.configs["objects"]["vocabulary"]


def _read(file: pq.ParquetFile, columns: list[str] | None, rows: int, images: pa.Array | None) -> Iterator[pa.Table]:
    for group in range(file.num_row_groups):
        if images is None:
            yield from (pa.table(batch) for batch in file.iter_batches(rows, [group], columns))
            continue
        chosen = pc.is_in(file.read_row_group(group, ["image_id"])[0], images)
        if pc.any(chosen).as_py():
            yield file.read_row_group(group, columns).filter(chosen)
