"""An export that is a folder: its files, its card, and the marker by which it is known again."""

from pathlib import Path
from typing import Any

from kddaug_hf.atomic import require_ours, update_folder
from kddaug_hf.cards.document import CARD, render_card
from kddaug_hf.corpus.schema import EXPORT_MARK
from kddaug_hf.errors import KddaugError
from kddaug_hf.exports.clevr import write_clevr
from kddaug_hf.exports.picture_files import picture_files_in
from kddaug_hf.exports.rows import ExportedRows
from kddaug_hf.exports.sharegpt import write_llamafactory, write_llava
from kddaug_hf.exports.trl import write_picture_folders, write_shards
from kddaug_hf.exports.vqa import write_vqa
from kddaug_hf.settings.sharing import CONVERSATION_FORMATS

_ONE_TURN = " with one turn a conversation"


def write_folder(rows: ExportedRows, splits: list[str], kind: str, turns: str | None, folder: Path) -> list[Path]:
    """Write the export, or renew the one that is there, which then keeps its `turns`. Returns its main files."""
    marker = EXPORT_MARK + kind
    require_ours(folder, marker, f"folder of exported {kind} files")
    earlier = (folder / marker).read_text() if (folder / marker).exists() else None
    if turns is None and kind in CONVERSATION_FORMATS:
        turns = "one" if earlier is None or earlier.endswith(_ONE_TURN) else "all"
    content = f"{rows.name} ({', '.join(splits)}){_ONE_TURN if turns == 'one' else ''}"
    if earlier not in (None, content):
        raise KddaugError(f"{folder} holds an export of {earlier}; choose another --out for {content}.")

    with update_folder(folder) as stage:
        if turns:
            names = _write_conversations(rows, splits, kind, turns, stage, folder / CARD)
        else:
            write = write_vqa if kind == "vqa" else write_clevr
            for split in splits:
                write(rows, split, stage)
            names = sorted(path.name for path in stage.iterdir())
        (stage / marker).write_text(content)
        pictures = picture_files_in(stage)
    for path in picture_files_in(folder) - pictures:  # An update keeps what it does not replace.
        (folder / path).unlink()
    return [folder / name for name in names]


def _write_conversations(
    rows: ExportedRows, splits: list[str], kind: str, turns: str, stage: Path, earlier_card: Path
) -> list[str]:
    metadata: dict[str, Any] = {"tags": ["kddaug"]}
    if kind == "llava":
        names = write_llava(rows, splits, turns, stage)
    elif kind == "llamafactory":
        names = write_llamafactory(rows, splits, turns, stage)
    elif turns == "one":
        # With `configs` in its card, `load_dataset` would look for a moved folder's pictures in the old place.
        names = write_picture_folders(rows, splits, stage)
    else:
        names, configs = write_shards(rows, splits, stage)
        metadata |= configs
    card = render_card(
        "conversations.md.jinja",
        metadata,
        earlier_card,
        configs=rows.configs,
        kind=kind,
        turns=turns,
        splits=splits,
        new_rows=rows.count_new_rows(splits),
        source=rows.corpus.manifest["source"],
    )
    (stage / CARD).write_text(card, encoding="utf-8")
    return names
