"""Tables of questions as corpus rows, each with its picture and its split."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.corpus.schema import with_columns
from kddaug_hf.errors import KddaugError, some
from kddaug_hf.progress import log
from kddaug_hf.readers.cells import Unreadable, as_id
from kddaug_hf.readers.choices import KeyStyle, find_key_style
from kddaug_hf.readers.layout import Layout
from kddaug_hf.readers.picture_splits import PictureSplits
from kddaug_hf.readers.record_rows import LeftOut, RowMaker
from kddaug_hf.readers.records import collect
from kddaug_hf.readers.source_pictures import SourcePictures
from kddaug_hf.readers.tables import Record, Table
from kddaug_hf.settings.base import flag
from kddaug_hf.settings.importing import ImportSettings

ANOTHER_LANGUAGE = "a question in another language"
_PICTURES_FOR_A_STOCK_CONTEXT = 20


@dataclass
class Part:
    """The rows that one table gives one split."""

    table: Table
    split: str
    rows: pa.Table


def read_tables(
    layout: Layout, pictures: SourcePictures, settings: ImportSettings, left_out: Counter[str]
) -> list[Part]:
    """The rows have no soft labels yet, and some no id. Those that give no row are counted in `left_out`."""
    asking = [table for table in layout.tables if table.has_questions]
    _require_columns(asking, settings)
    for table in layout.tables:
        if table.holds_pictures and not table.has_questions:
            _register_pictures(table, pictures)

    key_styles = _key_styles(asking)
    lists = layout.picture_lists if any(table.names_no_split for table in asking) else []
    picture_splits = PictureSplits(lists, layout.picture_folder)
    read = []
    for table in asking:
        reader = _TableReader(table, RowMaker(table, key_styles.get(table, KeyStyle())), pictures, picture_splits)
        rows = collect(reader.rows(left_out))
        read.append((table, _without_stock_context(table, rows) if table.holds_prompts else rows, reader.splits))

    # If all the pictures lie in one folder, its name says nothing of any row.
    by_pictures = {split or "train" for table, _, splits in read if table.names_no_split for split in set(splits)}
    parts = []
    for table, rows, splits in read:
        if table.names_no_split:
            splits = [split or "train" for split in splits] if len(by_pictures) > 1 else ["train"] * len(splits)
        for split in dict.fromkeys(splits):
            parts.append(Part(table, str(split), rows.filter([name == split for name in splits])))
    if asking and not parts:
        reasons = some([f"{count:,} with {reason}" for reason, count in left_out.items()])
        raise KddaugError(
            f"{some([table.name for table in asking])} has no row with a question and one picture"
            + (f" ({reasons})." if reasons else ".")
        )
    return parts


def _require_columns(tables: list[Table], settings: ImportSettings) -> None:
    for table in tables:
        if not table.columns.image and (settings.image_column or not table.columns.image_id):
            raise _lacks(table, "pictures", "image_column")
        if table.split == "validation" and not table.columns.has_answers:
            log.warning("%s has no column of answers (it has %s).", table.name, some(table.columns.names, 12))
    training = [table for table in tables if table.split in ("train", None)]
    for table in training if training or not settings.answer_column else tables[:1]:
        if not table.columns.has_answers:
            raise _lacks(table, "answers", "answer_column")


def _lacks(table: Table, what: str, option: str) -> KddaugError:
    return KddaugError(
        f"{table.name} has no column of {what} (it has {some(table.columns.names, 12)}). Name it with {flag(option)}."
    )


def _register_pictures(table: Table, pictures: SourcePictures) -> None:
    id_column = str(table.columns.image_id or table.columns.id)
    for place, record in table.records():
        given = as_id(place, id_column, record[id_column])
        pictures.identify(place, table, table.split or "train", record[str(table.columns.image)], given)


def _key_styles(tables: list[Table]) -> dict[Table, KeyStyle]:
    """Tables with the same columns share a style, since a small split may not show its own."""
    groups = defaultdict(list)
    for table in tables:
        if table.columns.choices:
            groups[tuple(table.columns.choices), table.columns.best_answer].append(table)
    styles: dict[Table, KeyStyle] = {}
    for group in groups.values():
        styles |= dict.fromkeys(group, find_key_style(group))
    return styles


def _without_stock_context(table: Table, rows: pa.Table) -> pa.Table:
    """A line such as "You are a radiologist." that comes with most questions is an instruction, not context."""
    if table.columns.context or rows["context"].null_count > len(rows) / 2 or not len(rows):
        return rows
    commonest = max(rows["context"].drop_null().value_counts().to_pylist(), key=lambda found: found["counts"])
    has_it = pc.fill_null(pc.equal(rows["context"], commonest["values"]), False)
    pictures = len(rows["image_id"].filter(has_it).unique())
    if commonest["counts"] <= len(rows) / 2 or pictures < _PICTURES_FOR_A_STOCK_CONTEXT:
        return rows
    log.info("Taken for an instruction, since most questions of %s have it: %s", table.name, commonest["values"][:200])
    return with_columns(rows, context=pc.if_else(has_it, None, rows["context"]))


class _TableReader:
    """`splits` gets the split of each row, or None where neither the table nor the picture gives one."""

    def __init__(self, table: Table, maker: RowMaker, pictures: SourcePictures, picture_splits: PictureSplits) -> None:
        self.splits: list[str | None] = []
        self._table = table
        self._maker = maker
        self._pictures = pictures
        self._picture_splits = picture_splits
        self._image_of_row: dict[str, str] = {}

    def rows(self, left_out: Counter[str]) -> Iterator[Record]:
        for place, cells in self._table.records():
            if record := self._maker.cleaned(cells):
                try:
                    yield self._row(place, record)
                except LeftOut as reason:
                    left_out[str(reason)] += 1

    def _row(self, place: str, record: Record) -> Record:
        table = self._table
        columns = self._table.columns
        cell = record.get(columns.image or "")
        if columns.question not in record:
            raise LeftOut("no question")
        if isinstance(cell, list):
            raise LeftOut("several pictures")
        if cell is None and columns.image_id not in record:
            raise LeftOut("no picture")
        if not str(record.get(columns.language or "", "en")).lower().startswith("en"):
            raise LeftOut(ANOTHER_LANGUAGE)
        row = self._maker.row(place, record)

        if isinstance(cell, int | Decimal | float | Unreadable):
            cell = as_id(place, str(columns.image), cell)
        given = as_id(place, columns.image_id, record[columns.image_id]) if columns.image_id in record else None
        split = table.split
        if columns.split:
            split = columns.split.split_of(place, record.get(columns.split.name), table.split)
        elif not split:
            split = self._picture_splits.by_name(place, given if cell is None else cell)
        row["image_id"] = self._image_id(place, record, split or "train", cell, given)
        self.splits.append(split or self._picture_splits.by_file(self._pictures.files.get(row["image_id"])))
        return row

    def _image_id(self, place: str, record: Record, split: str, cell: Any, given: str | None) -> str:
        """A table that holds its pictures may give, for a repeated one, the `index` of the row that has it."""
        if isinstance(cell, str) and cell in self._image_of_row:
            return self._image_of_row[cell]
        image = self._pictures.identify(place, self._table, split, cell, given)
        if isinstance(cell, bytes) and self._table.columns.row_number in record:
            self._image_of_row[str(record[self._table.columns.row_number])] = image
        return image
