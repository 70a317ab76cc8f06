"""`kddaug export`: a config in another tool's format."""

from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from kddaug_hf.atomic import atomic_file, require_ours, update_folder
from kddaug_hf.cards.document import CARD
from kddaug_hf.corpus.manifest import augmented_configs
from kddaug_hf.corpus.schema import CONVERSATIONS, ORIGINAL
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.corpus.writer import require_config_name, update_corpus
from kddaug_hf.errors import KddaugError
from kddaug_hf.exports.clevr import write_clevr
from kddaug_hf.exports.trl import conversations, write_dataset
from kddaug_hf.exports.vqa import write_vqa
from kddaug_hf.settings import ExportSettings


def export(corpus: str | Path, config: str, out: str | Path | None = None, **options: Any) -> dict[str, Any]:
    """Write `config` to `out`, or add it to the corpus as conversations. `options` are `ExportSettings`."""
    settings = ExportSettings(**options)
    source = Corpus(corpus, settings.join)
    splits = [settings.split] if settings.split else list(source.splits(config))
    if config not in (ORIGINAL, *augmented_configs(source.configs)):
        raise KddaugError(f"`{config}` does not hold questions; export `original` or an augmented config.")
    source.require_current(config)
    if not out and not settings.as_config:
        raise KddaugError("Give --out, or --as-config to add conversations to the corpus.")
    if settings.as_config and settings.format != "trl":
        raise KddaugError("--as-config needs --format trl.")
    if settings.format == "trl":
        splits = [split for split in splits if not source.table(config, split, ["answer"])[0].null_count]
        if not splits:
            raise KddaugError("Conversations need answers, and these rows have none.")

    written = []
    if out and settings.format == "trl" and Path(out).suffix == ".parquet":
        written += _to_file(source, config, splits, Path(out))
    elif out:
        written += _to_folder(source, config, splits, Path(out), settings.format)
    if settings.as_config:
        written += _to_config(source, config, splits, settings.as_config)
    return {"written": [str(path) for path in written]}


def _to_file(corpus: Corpus, config: str, splits: list[str], path: Path) -> list[Path]:
    if len(splits) > 1:
        raise KddaugError(f"One file holds one split; choose among {', '.join(splits)} with --split, or give a folder.")
    if path.exists():
        raise KddaugError(f"{path} exists; remove it, or choose another --out.")
    with atomic_file(path) as temporary, pq.ParquetWriter(temporary, CONVERSATIONS.arrow_schema) as file:
        for rows in conversations(corpus, config, splits[0]):
            file.write_table(rows)
    return [path]


def _to_folder(corpus: Corpus, config: str, splits: list[str], folder: Path, kind: str) -> list[Path]:
    marker = f".kddaug-{kind}"
    require_ours(folder, marker, f"folder of exported {kind} files")
    content = f"{config} ({', '.join(splits)})"
    if (folder / marker).exists() and (earlier := (folder / marker).read_text()) != content:
        raise KddaugError(f"{folder} holds an export of {earlier}; choose another --out for {content}.")
    with update_folder(folder) as stage:
        if kind == "trl":
            names = write_dataset(corpus, config, splits, stage, folder / CARD)
        else:
            for split in splits:
                (write_vqa if kind == "vqa" else write_clevr)(corpus, config, split, stage)
            names = sorted(path.name for path in stage.iterdir())
        (stage / marker).write_text(content)
    return [folder / name for name in names]


def _to_config(corpus: Corpus, config: str, splits: list[str], name: str) -> list[Path]:
    if corpus.location.repo:
        raise KddaugError(f"{corpus.name} is a version on the Hub, which never changes; give --out instead.")
    require_config_name(corpus, name, "--as-config", kind="of")
    with update_corpus(corpus.folder) as update:
        update.replace(name, of=config)
        for split in splits:
            for rows in conversations(corpus, config, split):
                update.split(name, split).append(rows)
    return [corpus.folder / name]
