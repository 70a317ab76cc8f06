"""`kddaug export`: configs in another tool's format."""

from pathlib import Path
from typing import Any

from kddaug_hf.atomic import atomic_file
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.corpus.writer import require_config_name, update_corpus
from kddaug_hf.errors import KddaugError
from kddaug_hf.exports.folders import write_folder
from kddaug_hf.exports.rows import ExportedRows
from kddaug_hf.exports.sheet import write_csv
from kddaug_hf.exports.trl import tables_with_pictures, write_file
from kddaug_hf.settings.base import command
from kddaug_hf.settings.sharing import CONVERSATION_FORMATS, ExportSettings, config_names

_FORMAT_OF_FILE = {".csv": "csv", ".parquet": "trl"}
_OTHER_FILES = (".json", ".jsonl", ".tsv", ".xlsx", ".zip")


@command(ExportSettings)
def export(
    corpus: str | Path, config: str, out: str | Path | None = None, *, settings: ExportSettings
) -> dict[str, Any]:
    """Write `config`, or several such as "original,balanced", to `out`, or add them to the corpus as conversations."""
    rows = ExportedRows(Corpus(corpus, settings.join), config_names([config]))
    splits = rows.splits(settings.split)
    kind = _choose_format(out, settings)
    if kind in CONVERSATION_FORMATS:
        splits = [split for split in splits if rows.has_answers(split)]
        if not splits:
            raise KddaugError("Conversations need answers, and these rows have none.")

    written = []
    if out and Path(out).suffix.lower() in _FORMAT_OF_FILE:
        written += _to_file(rows, splits, kind, settings.turns or "one", Path(out))
    elif out:
        written += write_folder(rows, splits, kind, settings.turns, Path(out))
    if settings.as_config:
        written += _to_config(rows, splits, settings.turns, settings.as_config)
    return {"written": [str(path) for path in written]}


def _choose_format(out: str | Path | None, settings: ExportSettings) -> str:
    """The format to write, once it is known to fit `out` and the other options."""
    if not out and not settings.as_config:
        raise KddaugError("Give --out FOLDER for the export, or --as-config NAME to add it to the corpus.")
    ending = Path(out or "").suffix.lower()
    kind = settings.format or _FORMAT_OF_FILE.get(ending, "trl")
    is_file = ending in (*_FORMAT_OF_FILE, *_OTHER_FILES)
    if out and _FORMAT_OF_FILE.get(ending) != kind and (kind == "csv" or is_file):
        raise KddaugError(
            f"--out {out} does not fit the {kind} format: csv takes a .csv file, trl a folder or a .parquet file, "
            "and the others a folder."
        )
    if settings.as_config and kind != "trl":
        raise KddaugError("--as-config needs --format trl.")
    if settings.turns and kind not in CONVERSATION_FORMATS:
        raise KddaugError(f"--turns is for {', '.join(CONVERSATION_FORMATS)}; the {kind} format has no conversations.")
    return kind


def _to_file(rows: ExportedRows, splits: list[str], kind: str, turns: str, path: Path) -> list[Path]:
    if len(splits) > 1:
        raise KddaugError(f"One file holds one split; choose among {', '.join(splits)} with --split.")
    if path.exists():
        raise KddaugError(f"{path} exists; remove it, or choose another --out.")
    if kind == "csv":
        return write_csv(rows, splits[0], path)
    with atomic_file(path) as temporary:
        write_file(rows, splits[0], turns, temporary)
    return [path]


def _to_config(rows: ExportedRows, splits: list[str], turns: str | None, name: str) -> list[Path]:
    corpus = rows.corpus
    if corpus.location.repo:
        raise KddaugError(f"{corpus.name} is a version on the Hub, which never changes; give --out instead.")
    require_config_name(corpus, name, "--as-config", kind="of")
    # A config is pushed with the corpus, so by default it does not repeat a picture for each question.
    turns = turns or corpus.configs.get(name, {}).get("turns", "all")
    with update_corpus(corpus.folder) as update:
        update.replace(name, of=rows.name, turns=turns)
        for split in splits:
            for table in tables_with_pictures(rows, split, turns):
                update.split(name, split).append(table)
    return [corpus.folder / name]
