"""Writing configs into a corpus."""

import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from kddaug_hf.atomic import require_ours, update_folder
from kddaug_hf.cards.document import CARD
from kddaug_hf.corpus.card import dataset_card
from kddaug_hf.corpus.manifest import (
    MANIFEST,
    NAME,
    imported_configs,
    is_outdated,
    record_bytes,
    seen_by_models,
    shard_name,
)
from kddaug_hf.corpus.schema import ORIGINAL, PER_IMAGE, RESERVED, SOURCE_CONFIGS, schema_of
from kddaug_hf.corpus.store import Corpus, is_corpus
from kddaug_hf.digests import files_digest
from kddaug_hf.errors import KddaugError
from kddaug_hf.progress import log

_FILE_BYTES = 500_000_000
_GROUP_BYTES, _LOOSE_BYTES = 32_000_000, 500_000


class SplitWriter:
    """Appends rows to one split, in row groups and files of bounded size."""

    def __init__(self, folder: Path, config: str, split: str, schema: pa.Schema) -> None:
        self._name = lambda index: folder / shard_name(config, split, index)
        self._config, self._schema = config, schema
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

    def append_row(self, **values: Any) -> None:
        """For rows that come one by one. They become a table a few at a time, which is many times faster."""
        self._loose.append(values)
        if len(self._loose) >= self._loose_limit:
            self._gather()

    def _gather(self) -> None:
        rows, self._loose = pa.Table.from_pylist(self._loose, self._schema), []
        self._loose_limit = min(2 * len(rows), _LOOSE_BYTES * len(rows) // rows.nbytes)
        self.append(rows)

    def _flush(self) -> None:
        if self._file is None:
            self._paths.append(self._name(len(self._paths)))
            self._paths[-1].parent.mkdir(exist_ok=True)
            # Pixels and features hardly repeat, so dictionaries and statistics would only cost time.
            repeats = self._config not in ("features", "grid", "images")
            self._file = pq.ParquetWriter(
                self._paths[-1], self._schema, compression="zstd", use_dictionary=repeats, write_statistics=repeats
            )
        self._file.write_table(pa.concat_tables([self._schema.empty_table(), *self._waiting]).combine_chunks())
        self._file_bytes += self._waiting_bytes
        self._waiting, self._waiting_bytes = [], 0
        if self._file_bytes >= _FILE_BYTES:
            self._file.close()
            self._file, self._file_bytes = None, 0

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
        self.folder, self.stage = folder, stage
        self.manifest: dict[str, Any] = Corpus(folder).manifest if is_corpus(folder) else {"source": {}, "configs": {}}
        self._writers: dict[tuple[str, str], SplitWriter] = {}

    def replace(self, config: str, **record: Any) -> None:
        """Start `config` anew, with `record` as its description in the manifest."""
        _require_free(self.folder, self.manifest["configs"], config)
        self._remove_conversations_of(config)
        self.manifest["configs"].pop(config, None)
        self.manifest["configs"][config] = {"splits": {}, **record}

    def require_kept(self, splits: Collection[str], contents: Mapping[str, object]) -> None:
        """Refuse a new source that lacks one of the corpus's `splits`, or the `contents` of a per-image config."""
        configs = self.manifest["configs"]
        lost = [f"{split} split" for split in configs.get(ORIGINAL, {}).get("splits", ()) if split not in splits]
        if lost := lost + [name for name in PER_IMAGE if name in imported_configs(configs) and not contents.get(name)]:
            raise KddaugError(
                f"{self.folder} is a corpus whose {' and '.join(lost)} this source would remove. Repeat the options "
                "that it was imported with, or choose another --out."
            )

    def _remove_conversations_of(self, config: str) -> None:
        for name, record in list(self.manifest["configs"].items()):
            if "of" in record and config in (record["of"], "images"):
                log.warning("Removing `%s`, which was exported from the earlier `%s`; export it again.", name, config)
                self._remove(name)

    def _remove(self, config: str) -> None:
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
                self._remove(name)
        self.manifest["configs"] = dict(
            sorted(configs.items(), key=lambda c: (c[0] != ORIGINAL, c[0] not in PER_IMAGE))
        )
        for name in (name for name in configs if is_outdated(configs, name)):
            log.warning("`%s` was made from other training rows, and cannot be used until it is made again.", name)
        self.manifest["withheld"] = [name for name in self.manifest.get("withheld", ()) if name not in configs]
        (self.stage / MANIFEST).write_bytes(record_bytes(self.manifest))
        (self.stage / CARD).write_text(dataset_card(self.manifest, self.folder / CARD), encoding="utf-8")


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
    """Give the corpus in `folder`, new or not, the original rows and the per-image configs of `corpus`."""
    present = Corpus(folder).configs if is_corpus(folder) else {}
    changed = [
        name for name in sorted(SOURCE_CONFIGS) if name in corpus.configs and present.get(name) != corpus.configs[name]
    ]
    if changed or not corpus.configs.keys() >= set(imported_configs(present)):
        with update_corpus(folder) as update:
            update.require_kept(corpus.configs.get(ORIGINAL, {}).get("splits", ()), corpus.configs)
            update.manifest["source"] = corpus.manifest["source"]
            for name in changed:
                update.replace(name, **corpus.configs[name])
                (update.stage / name).mkdir()
                for path in (path for split in corpus.splits(name) for path in corpus.files(name, split)):
                    shutil.copyfile(path, update.stage / name / path.name)
    return Corpus(folder)
