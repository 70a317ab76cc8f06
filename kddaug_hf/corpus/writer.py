"""Writing configs into a corpus."""

import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from kddaug_hf.atomic import require_ours, update_folder
from kddaug_hf.cards.document import CARD
from kddaug_hf.corpus.card import dataset_card
from kddaug_hf.corpus.integrity import HEAVY_CONFIGS
from kddaug_hf.corpus.manifest import (
    FORMAT_VERSION,
    MANIFEST,
    NAME,
    augmented_configs,
    exported_from,
    imported_configs,
    is_outdated,
    record_bytes,
    seen_by_models,
    shard_name,
    splits_before_upgrade,
)
from kddaug_hf.corpus.picture_facts import replaced_images, stored_facts
from kddaug_hf.corpus.schema import ORIGINAL, PER_IMAGE, RESERVED, REVIEWS, SOURCE_CONFIGS, UNLABELLED, schema_of
from kddaug_hf.corpus.store import Corpus, is_corpus
from kddaug_hf.corpus.upgrade import columns_to_upgrade
from kddaug_hf.digests import files_digest
from kddaug_hf.errors import KddaugError
from kddaug_hf.limits import require_space
from kddaug_hf.progress import log

_FILE_BYTES = 500_000_000
_GROUP_BYTES = 32_000_000
_LOOSE_BYTES = 500_000


def _parquet_writer(path: Path, config: str, schema: pa.Schema) -> pq.ParquetWriter:
    repeats = config not in HEAVY_CONFIGS  # For pixels and features, dictionaries and statistics only cost time.
    return pq.ParquetWriter(path, schema, compression="zstd", use_dictionary=repeats, write_statistics=repeats)


class SplitWriter:
    """Appends rows to one split, in row groups and files of bounded size."""

    def __init__(self, folder: Path, config: str, split: str, schema: pa.Schema) -> None:
        self._name = lambda index: folder / shard_name(config, split, index)
        self._config = config
        self._schema = schema
        self._file: pq.ParquetWriter | None = None
        self._waiting: list[pa.Table] = []
        self._loose: list[dict[str, Any]] = []
        self._waiting_bytes = self._file_bytes = self._rows = self._loose_limit = 0
        self._paths: list[Path] = []

    def append(self, rows: pa.Table) -> None:
        self._waiting.append(rows.cast(self._schema))
        self._waiting_bytes += rows.nbytes
        self._rows += len(rows)
        if self._waiting_bytes >= _GROUP_BYTES:
            self._flush()

    def reuse(self, path: Path) -> None:
        """Take over a finished file as it is. This comes before any `append`."""
        target = self._next_path()
        try:
            target.hardlink_to(path)
        except OSError:  # Some file systems have no links.
            shutil.copyfile(path, target)
        self._rows += pq.read_metadata(target).num_rows

    def append_row(self, **values: Any) -> None:
        """For rows that come one by one. They become a table a few at a time, which is many times faster."""
        self._loose.append(values)
        if len(self._loose) >= self._loose_limit:
            self._gather()

    def _gather(self) -> None:
        rows = pa.Table.from_pylist(self._loose, self._schema)
        self._loose = []
        # The next table gets twice as many rows, as long as that keeps it small.
        self._loose_limit = min(2 * len(rows), _LOOSE_BYTES * len(rows) // rows.nbytes)
        self.append(rows)

    def _next_path(self) -> Path:
        self._paths.append(self._name(len(self._paths)))
        self._paths[-1].parent.mkdir(exist_ok=True)
        return self._paths[-1]

    def _flush(self) -> None:
        if self._file is None:
            self._file = _parquet_writer(self._next_path(), self._config, self._schema)
        self._file.write_table(pa.concat_tables([self._schema.empty_table(), *self._waiting]).combine_chunks())
        self._file_bytes += self._waiting_bytes
        self._waiting = []
        self._waiting_bytes = 0
        if self._file_bytes >= _FILE_BYTES:
            self._file.close()
            self._file = None
            self._file_bytes = 0

    def close(self) -> dict[str, Any]:
        """Finish the files, and return the split's entry for the manifest."""
        if self._loose:
            self._gather()
        if self._waiting or not self._paths:
            self._flush()
        if self._file is not None:
            self._file.close()
        return {"rows": self._rows, "files": len(self._paths), "digest": files_digest(self._paths)}


class CorpusUpdate:
    """The changes of one `update_corpus` block. Files put in `stage` join the corpus with them."""

    def __init__(self, folder: Path, stage: Path) -> None:
        self.folder = folder
        self.stage = stage
        self.manifest: dict[str, Any] = Corpus(folder).manifest if is_corpus(folder) else {"source": {}, "configs": {}}
        self.replaced_images: set[str] = set()  # Set by whoever writes other pictures under earlier ids.
        self._writers: dict[tuple[str, str], SplitWriter] = {}

    def replace(self, config: str, **record: Any) -> None:
        """Start `config` anew, with `record` as its description in the manifest."""
        _require_free(self.folder, self.manifest["configs"], config)
        earlier_pictures = seen_by_models(self.manifest["configs"]).get("pictures")
        if config != "images" or record.get("identity") != earlier_pictures:  # Else only unlabelled pictures differ.
            self._remove_conversations_of(config)
        self.manifest["configs"].pop(config, None)
        self.manifest["configs"][config] = {"splits": {}, **record}

    def copy(self, corpus: Corpus, config: str, **more: Any) -> None:
        """Replace `config` by that of another `corpus`, in today's format. `more` is added to its record."""
        self.replace(config, **(corpus.configs[config] | more))
        self._copy_files(corpus, config)

    def _copy_files(self, corpus: Corpus, config: str) -> None:
        """Files of an older format are upgraded. They keep their row groups, to which running readers may point."""
        corpus.require_intact(config)
        (self.stage / config).mkdir(exist_ok=True)
        record = self.manifest["configs"][config]
        schema = schema_of(config, corpus.configs[config])
        is_old = _is_old(corpus, config)
        record["splits"] = dict(corpus.splits(config))
        for split, entry in corpus.splits(config).items():
            paths = corpus.files(config, split)
            require_space(self.stage, sum(path.stat().st_size for path in paths), f"Copying `{config}`")
            copies = [self.stage / config / path.name for path in paths]
            for path, copy in zip(paths, copies, strict=True):
                if not is_old:
                    shutil.copyfile(path, copy)
                    continue
                with pq.ParquetFile(path) as old, _parquet_writer(copy, config, schema) as new:
                    for group in range(old.num_row_groups):
                        new.write_table(corpus.upgraded(config, old.read_row_group(group)).cast(schema))
            if is_old:
                record["splits"][split] = entry | {"digest": files_digest(copies), "upgraded_from": entry["digest"]}

    def _upgrade_the_rest(self, before: Corpus) -> None:
        """Rewrite the configs of an older format that this update leaves alone, so that all have one schema."""
        for config in self.manifest["configs"]:
            # An edited config stays as it is: new digests would hide the edit.
            if not (self.stage / config).exists() and _is_old(before, config) and before.is_intact(config):
                log.info("Upgrading `%s` to format version %d.", config, FORMAT_VERSION)
                self._copy_files(before, config)

    def _note_lost_pictures(self, before: Corpus) -> None:
        """Outdate the configs that ask about a replaced picture, or about an unlabelled one now gone or held out."""
        configs = self.manifest["configs"]
        unlabelled = set[str]()
        with suppress(KddaugError):  # A new import must be able to replace damaged pictures.
            unlabelled = set(before.unlabelled_images())
        usable = set()
        for path in (self.stage / "images").glob("*.parquet"):
            pictures = pq.read_table(path, columns=["image_id", "split"])
            usable.update(pictures.filter(pc.field("split").isin(["train", UNLABELLED]))["image_id"].to_pylist())
        for name in augmented_configs(configs):
            record = configs[name]
            lost = unlabelled.union(record.pop("lost_pictures", ())) - usable
            replaced = set() if record.get("scenes") else self.replaced_images  # Templates do not look at pictures.
            if not (lost or replaced) or (self.stage / name).exists() or not before.is_intact(name):
                continue
            asked = set(before.image_ids(name))
            if lost & asked:
                record["lost_pictures"] = sorted(lost & asked)
            if replaced & asked:
                record["replaced_pictures"] = sorted(replaced & asked)

    def _remove_conversations_of(self, config: str) -> None:
        for name, record in list(self.manifest["configs"].items()):
            if "of" in record and config in (*exported_from(record), "images"):
                log.warning("Removing `%s`, which was exported from the earlier `%s`; export it again.", name, config)
                self.remove(name)

    def remove(self, config: str) -> None:
        del self.manifest["configs"][config]
        (self.stage / config).mkdir(exist_ok=True)  # An empty folder removes its namesake.

    def split(self, config: str, split: str = "train") -> SplitWriter:
        if (config, split) not in self._writers:
            schema = schema_of(config, self.manifest["configs"][config])
            self._writers[config, split] = SplitWriter(self.stage, config, split, schema)
        return self._writers[config, split]

    def _finish(self) -> None:
        configs = self.manifest["configs"]
        for (config, split), writer in self._writers.items():
            configs[config]["splits"][split] = writer.close()
        for name, record in list(configs.items()):
            # What a model found in other pictures, or for other questions' nouns, is made again when it is needed.
            if "model" in record and any(record.get(key, now) != now for key, now in seen_by_models(configs).items()):
                self.remove(name)
        if is_corpus(self.folder):
            before = Corpus(self.folder)
            if (self.stage / "images").exists():
                self._note_lost_pictures(before)
            self._upgrade_the_rest(before)
        self.manifest["format_version"] = FORMAT_VERSION
        in_order = sorted(configs, key=lambda name: (name != ORIGINAL, name not in PER_IMAGE))
        self.manifest["configs"] = {name: configs[name] for name in in_order}
        for name in (name for name in configs if is_outdated(configs, name)):
            log.warning(
                "`%s` was made from other training rows or pictures, and cannot be used until it is made again.", name
            )
        self.manifest["withheld"] = [name for name in self.manifest.get("withheld", ()) if name not in configs]
        (self.stage / MANIFEST).write_bytes(record_bytes(self.manifest))
        (self.stage / CARD).write_text(dataset_card(self.manifest, self.folder / CARD), encoding="utf-8")


def _is_old(corpus: Corpus, config: str) -> bool:
    try:
        first = corpus.files(config, next(iter(corpus.splits(config))))[0]
        return bool(columns_to_upgrade(config, corpus.configs[config], pq.read_schema(first), None))
    except KddaugError, OSError, pa.ArrowInvalid:  # Whoever reads it will be told.
        return False


def require_kept(folder: Path, splits: Collection[str], contents: Mapping[str, object]) -> None:
    """Refuse a new source that lacks one of the corpus's `splits`, or the `contents` of a per-image config."""
    configs = Corpus(folder).configs if is_corpus(folder) else {}
    lost = [f"{split} split" for split in configs.get(ORIGINAL, {}).get("splits", ()) if split not in splits]
    lost += [name for name in PER_IMAGE if name in imported_configs(configs) and not contents.get(name)]
    if configs.get("images", {}).get("unlabelled") and not contents.get(UNLABELLED):
        lost.append("unlabelled pictures")
    if lost:
        raise KddaugError(
            f"{folder} is a corpus whose {' and '.join(lost)} this source would remove. Repeat the options "
            "that it was imported with, or choose another --out."
        )


def _require_free(folder: Path, configs: dict[str, Any], config: str) -> None:
    """Refuse a config whose folder would replace something that the corpus does not own."""
    if config not in configs and (folder / config).exists():
        raise KddaugError(f"{folder / config} exists and is not a config of this corpus; move it away first.")


def require_config_name(corpus: Corpus, name: str, option: str, kind: str) -> None:
    """Refuse `name` for a new config, unless it is free or names one of the same `kind`: `recipe` or `of`."""
    if not NAME.fullmatch(name) or name.lower() in RESERVED:
        raise KddaugError(f"{option} takes letters, digits, _ and -, and none of {', '.join(sorted(RESERVED))}.")
    if name in corpus.configs and kind not in corpus.configs[name]:
        raise KddaugError(f"`{name}` is another kind of config in {corpus.name}; choose another {option}.")
    _require_free(corpus.folder, corpus.configs, name)


@contextmanager
def update_corpus(folder: Path) -> Iterator[CorpusUpdate]:
    """Create or change a corpus. Its configs, manifest and card change together, or not at all."""
    require_ours(folder, MANIFEST, "corpus")
    with update_folder(folder) as stage:
        update = CorpusUpdate(folder, stage)
        yield update
        update._finish()


def copy_source(corpus: Corpus, folder: Path) -> Corpus:
    """Give the corpus in `folder`, new or not, the original rows, the per-image configs and the reviews of `corpus`."""
    present = Corpus(folder).configs if is_corpus(folder) else {}
    names = [name for name in sorted(SOURCE_CONFIGS) if name in corpus.configs]
    changed = {name for name in names if not _same_config(present.get(name), corpus.configs[name])}
    has_unlabelled = bool(corpus.configs.get("images", {}).get("unlabelled"))
    has_same_pictures = seen_by_models(present).get("pictures") == seen_by_models(corpus.configs).get("pictures")
    if "images" in names and ORIGINAL in changed:
        changed.add("images")  # It holds each picture's split.
    elif not has_unlabelled and has_same_pictures:
        changed.discard("images")  # The copy may have been given unlabelled pictures since.
    require_kept(
        folder, corpus.original_splits, corpus.configs | {UNLABELLED: has_unlabelled or "images" not in changed}
    )

    has_own_reviews = REVIEWS in present and not present[REVIEWS].get("copied")
    takes_reviews = REVIEWS in corpus.configs and not has_own_reviews
    if takes_reviews and REVIEWS in present:
        takes_reviews = present[REVIEWS]["splits"] != corpus.splits(REVIEWS)
    if changed or takes_reviews:
        with update_corpus(folder) as update:
            update.manifest["source"] = corpus.manifest["source"]
            for name in sorted(changed):
                update.copy(corpus, name)
            if "images" in changed and augmented_configs(present):
                update.replaced_images = replaced_images(stored_facts(Corpus(folder)), stored_facts(corpus))
            if takes_reviews:
                update.copy(corpus, REVIEWS, copied=True)
    return Corpus(folder)


def _same_config(one: dict[str, Any] | None, other: dict[str, Any]) -> bool:
    if one is None:
        return False
    return one | {"splits": splits_before_upgrade(one)} == other | {"splits": splits_before_upgrade(other)}
