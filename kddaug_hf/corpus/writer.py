"""Writing configs into a corpus."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from kddaug_hf.atomic import require_ours, update_folder
from kddaug_hf.cards.dataset import write_dataset_card
from kddaug_hf.corpus.schema import MANIFEST, PER_IMAGE, schema_of
from kddaug_hf.corpus.store import Corpus, is_corpus, shard_name, write_record
from kddaug_hf.digests import files_digest
from kddaug_hf.errors import KddaugError

_FILE_BYTES = 500_000_000
_GROUP_BYTES = 32_000_000


class SplitWriter:
    """Appends rows to one split, in row groups and files of bounded size."""

    def __init__(self, folder: Path, config: str, split: str) -> None:
        self._name = lambda index: folder / shard_name(config, split, index)
        self._config, self._schema = config, schema_of(config)
        self._file: pq.ParquetWriter | None = None
        self._waiting: list[pa.Table] = []
        self._waiting_bytes = self._file_bytes = self._rows = 0
        self._paths: list[Path] = []

    def append(self, rows: pa.Table) -> None:
        self._waiting.append(rows.cast(self._schema))
        self._waiting_bytes += rows.nbytes
        self._rows += len(rows)
        if self._waiting_bytes >= _GROUP_BYTES:
            self._flush()

    def append_row(self, **values: Any) -> None:
        self.append(pa.Table.from_pylist([values], self._schema))

    def _flush(self) -> None:
        if self._file is None:
            self._paths.append(self._name(len(self._paths)))
            self._paths[-1].parent.mkdir(exist_ok=True)
            # Pixels and features hardly repeat, so dictionaries and statistics would only cost time.
            repeats = self._config not in ("features", "images")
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
        require_free(self.folder, self.manifest["configs"], config)
        self.manifest["configs"].pop(config, None)
        self.manifest["configs"][config] = {"splits": {}, **record}

    def remove(self, config: str) -> None:
        if self.manifest["configs"].pop(config, None) is not None:
            (self.stage / config).mkdir()

    def split(self, config: str, split: str = "train") -> SplitWriter:
        if (config, split) not in self._writers:
            self._writers[config, split] = SplitWriter(self.stage, config, split)
        return self._writers[config, split]

    def _finish(self) -> None:
        configs = self.manifest["configs"]
        for (config, split), writer in self._writers.items():
            configs[config]["splits"][split] = writer.close()
        self.manifest["configs"] = dict(sorted(configs.items(), key=lambda c: ("recipe" in c[1], c[0] in PER_IMAGE)))
        write_record(self.stage / MANIFEST, self.manifest)
        write_dataset_card(self.stage / "README.md", self.manifest, previous=self.folder / "README.md")


def require_free(folder: Path, configs: dict[str, Any], config: str) -> None:
    """Refuse a config whose folder would replace something that the corpus does not own."""
    if config not in configs and (folder / config).exists():
        raise KddaugError(f"{folder / config} exists and is not a config of this corpus; move it away first.")


@contextmanager
def update_corpus(folder: Path) -> Iterator[CorpusUpdate]:
    """Create or change a corpus. Its configs, manifest and card change together, or not at all."""
    require_ours(folder, MANIFEST, "corpus")
    with update_folder(folder) as stage:
        update = CorpusUpdate(folder, stage)
        yield update
        update._finish()


def copy_corpus(corpus: Corpus, folder: Path) -> Corpus:
    """A corpus in `folder` that has every config of `corpus`. Its own augmented configs stay as they are."""
    present = Corpus(folder).configs if is_corpus(folder) else {}
    names = [n for n, c in corpus.configs.items() if present.get(n) != c and not ("recipe" in c and n in present)]
    if names:
        with update_corpus(folder) as update:
            update.manifest["source"] = corpus.manifest["source"]
            for name in PER_IMAGE.keys() - corpus.configs.keys():
                update.remove(name)
            for name in names:
                update.replace(name, **corpus.configs[name])
                (update.stage / name).mkdir()
                for path in (path for split in corpus.configs[name]["splits"] for path in corpus.files(name, split)):
                    shutil.copyfile(path, update.stage / name / path.name)
    return Corpus(folder)
