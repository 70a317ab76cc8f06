"""Which of a folder's files hold questions. None that seems to is ever passed over."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from kddaug_hf.errors import KddaugError, some
from kddaug_hf.progress import log
from kddaug_hf.readers.cells import asks, most
from kddaug_hf.readers.finding import SPLITS, named, split_named, split_of
from kddaug_hf.readers.json_shapes import json_shape
from kddaug_hf.readers.own_exports import is_exported, warn_of_exports
from kddaug_hf.readers.picture_splits import is_a_list_of_pictures
from kddaug_hf.readers.recognising import recognise
from kddaug_hf.readers.table_files import JSON_FILES, OTHER_KINDS, file_kind, open_tables
from kddaug_hf.readers.tables import Table
from kddaug_hf.settings.importing import ImportSettings


@dataclass
class Found:
    """The `tables` to read, the `others` that were opened, and what else the files hold."""

    tables: list[Table] = field(default_factory=list)
    others: list[Table] = field(default_factory=list)
    picture_lists: list[Table] = field(default_factory=list)
    scenes: dict[Path, str] = field(default_factory=dict)
    boxes: list[Path] = field(default_factory=list)


def find_tables(
    folder: Path, paths: list[Path], settings: ImportSettings, pictures: Callable[[], Iterable[Path]]
) -> Found:
    found = Found()
    tables = []
    for path in paths:
        if len(paths) > 1 and _is_other_text(path):
            continue
        try:
            tables += _open(folder, path, settings, found)
        except KddaugError as error:
            if len(paths) == 1:
                raise
            raise KddaugError(f"{error} If it is no part of the dataset, move it out of the folder.") from error
    exports = list(filter(is_exported, tables))
    tables = recognise([table for table in tables if table not in exports], settings, pictures)
    if not any(table.has_questions for table in tables):
        tables += recognise(exports, settings, pictures)
    elif exports:
        warn_of_exports([table.name for table in exports])
    for table in tables:
        if table.has_questions or table.holds_pictures:
            _require_one_split(folder, table)
            found.tables.append(table)
        elif is_a_list_of_pictures(table) and not _seems_to_ask(table):
            found.picture_lists.append(table)
        else:
            found.others.append(table)
    found.tables = _without_repeats(found.tables)
    if split_named(settings.train_split or "") != "train":
        _require_named_splits(found.tables)
    found.tables.sort(key=lambda table: SPLITS.index(table.split or "train"))
    return found


def _is_other_text(path: Path) -> bool:
    """Most text files are notes, in any encoding, or a picture's boxes. A table has separators and questions."""
    if path.suffix.lower() != ".txt" or split_named(path.name):
        return False
    with path.open("rb") as file:
        lines = [line for line in file.read(4096).decode("latin-1").replace("\0", "").splitlines() if line.strip()]
    rows = [re.split(r"[\t|;,]", line) for line in lines[1:20] or lines]  # The first may be a header.
    return not most(len(cells) > 1 and any(asks(cell.strip('" ')) for cell in cells) for cells in rows)


def _open(folder: Path, path: Path, settings: ImportSettings, found: Found) -> list[Table]:
    if named([path], JSON_FILES):
        shape = json_shape(path)
        if shape.holds_boxes:
            found.boxes.append(path)
            return []
        if shape.holds_scenes:
            found.scenes[path] = split_of(path.relative_to(folder)) or "train"
            return []
    tables = open_tables(path, settings)
    for table in tables:
        with suppress(KddaugError):  # A name with two splits matters only if the file has questions.
            table.split = table.split or split_of(path.relative_to(folder))
    return tables


def _require_one_split(folder: Path, table: Table) -> None:
    if table.path and table.names_no_split:
        split_of(table.path.relative_to(folder))


def require_nothing_missed(found: Found, files: list[Path], splits: set[str | None]) -> None:
    """Stop at a file that may hold questions and was not read. `splits` are those of the files that were."""
    passed_over = []
    for table in found.others:
        columns = table.columns
        is_a_lost_split = columns.image and columns.has_answers and table.split not in {None, *splits}
        if is_a_lost_split or _seems_to_ask(table):
            raise KddaugError(
                f"{table.name} seems to hold questions, but has no column of questions ({some(columns.names)}). "
                "Give it the other tables' header, or move it out of the folder."
            )
        if len(columns.names) > 1 and (columns.image or columns.image_id or split_named(table.title)):
            passed_over.append(f"{table.name} ({some(columns.names)})")
    if passed_over:
        log.warning("Not imported, for want of a column of questions: %s.", some(passed_over, 3))
    for path in files:
        if file_kind(path) in OTHER_KINDS and split_named(path.name) not in {None, *splits}:
            raise KddaugError(
                f"{path} may hold the {split_named(path.name)} split, and cannot be read as it is. "
                "Save it as xlsx or CSV, unpack it, or move it out of the folder."
            )
    if sheets := named(files, r".*\.(xls|xlsb|ods|numbers)"):
        log.warning("Not imported: %s. If there are questions in it, save it as xlsx or CSV.", some(sheets))


def _seems_to_ask(table: Table) -> bool:
    return most(any(map(asks, record.values())) for record in table.sample())


def _without_repeats(tables: list[Table]) -> list[Table]:
    """Without a workbook that was also saved as another file, or an unnamed table that repeats the named ones."""
    has_training = any(table.split == "train" and table.has_questions for table in tables)
    kept = list(tables)
    for table in filter(lambda table: table.has_questions, tables):
        is_spare = has_training and table.names_no_split
        is_workbook = table.path and file_kind(table.path) in ("xlsx", "xlsm")
        if is_spare:
            others = [other for other in kept if other.has_questions and not other.names_no_split]
        elif is_workbook:
            alike = (other for other in kept if other.has_questions and other.split == table.split)
            others = [other for other in alike if other.path != table.path]
        else:
            continue
        if not others:
            continue
        if not _contents(table, not is_spare).difference(*(_contents(other, not is_spare) for other in others)):
            log.warning("Not imported: %s only repeats the questions of other files.", table.name)
            kept.remove(table)
        elif is_spare:
            raise KddaugError(
                f"{table.name} names no split, and other files hold the training rows. "
                "Put train, val or test in its name, or move it out of the folder."
            )
    return kept


def _contents(table: Table, with_answers: bool) -> set[int]:
    """A hash of each record's picture and question."""
    columns = table.columns
    names = [columns.image or columns.image_id, columns.question]
    if with_answers:
        names += [columns.best_answer, *columns.answers]
    return {hash(str([record.get(name or "") for name in names])) for _, record in table.records()}


def _require_named_splits(tables: list[Table]) -> None:
    """Of `questions.csv` and `unseen.csv`, one may be held out. Numbered parts of one table are all for training."""
    unnamed = [table for table in tables if table.names_no_split and not table.is_one_record]
    if len({re.sub(r"[\d\W_]+", "", table.title.lower()) for table in unnamed}) > 1:
        raise KddaugError(
            f"{some([table.name for table in unnamed])} name no split, and some may hold the test rows. "
            "Put train, val or test in each name, or pass --train-split train if all are for training."
        )
