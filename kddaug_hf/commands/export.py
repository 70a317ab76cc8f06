"""`kddaug export`: a config in another tool's format."""

from pathlib import Path
from typing import Any

from kddaug_hf.atomic import atomic_file, require_ours, update_folder
from kddaug_hf.cards.document import CARD
from kddaug_hf.corpus.manifest import augmented_configs
from kddaug_hf.corpus.schema import EXPORT_MARK, ORIGINAL
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.corpus.writer import require_config_name, update_corpus
from kddaug_hf.errors import KddaugError
from kddaug_hf.exports.clevr import write_clevr
from kddaug_hf.exports.sheet import write_sheet
from kddaug_hf.exports.trl import conversations, write_dataset, write_file
from kddaug_hf.exports.vqa import write_vqa
from kddaug_hf.settings.base import command
from kddaug_hf.settings.sharing import ExportSettings

_FILES, _OTHER_FILES = {".csv": "csv", ".parquet": "trl"}, (".json", ".jsonl", ".tsv", ".xlsx", ".zip")


@command(ExportSettings)
def export(
    corpus: str | Path, config: str, out: str | Path | None = None, *, settings: ExportSettings
) -> dict[str, Any]:
    """Write `config` to `out`, or add it to the corpus as conversations."""
    source = Corpus(corpus, settings.join)
    splits = [settings.split] if settings.split else list(source.splits(config))
    if config not in (ORIGINAL, *augmented_configs(source.configs)):
        raise KddaugError(f"`{config}` does not hold questions; export `original` or an augmented config.")
    source.require_current(config)
    if not out and not settings.as_config:
        raise KddaugError("Give --out, or --as-config to add conversations to the corpus.")
    ending = Path(out or "").suffix.lower()
    kind = settings.format or _FILES.get(ending, "trl")
    if out and _FILES.get(ending) != kind and (kind == "csv" or ending in (*_FILES, *_OTHER_FILES)):
        raise KddaugError(
            f"--out {out} does not fit the {kind} format: csv takes a .csv file, trl a folder or a .parquet file, "
            "and vqa and clevr a folder."
        )
    if settings.as_config and kind != "trl":
        raise KddaugError("--as-config needs --format trl.")
    if kind == "trl":
        splits = [split for split in splits if not source.table(config, split, ["answer"])[0].null_count]
        if not splits:
            raise KddaugError("Conversations need answers, and these rows have none.")

    written = []
    if out and ending in _FILES:
        written += _to_file(source, config, splits, Path(out), kind)
    elif out:
        written += _to_folder(source, config, splits, Path(out), kind)
    if settings.as_config:
        written += _to_config(source, config, splits, settings.as_config)
    return {"written": [str(path) for path in written]}


def _to_file(corpus: Corpus, config: str, splits: list[str], path: Path, kind: str) -> list[Path]:
    if len(splits) > 1:
        raise KddaugError(f"One file holds one split; choose among {', '.join(splits)} with --split.")
    if path.exists():
        raise KddaugError(f"{path} exists; remove it, or choose another --out.")
    with atomic_file(path) as temporary:
        (write_sheet if kind == "csv" else write_file)(corpus, config, splits[0], temporary)
    return [path]


def _to_folder(corpus: Corpus, config: str, splits: list[str], folder: Path, kind: str) -> list[Path]:
    marker = EXPORT_MARK + kind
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
