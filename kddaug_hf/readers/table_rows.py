"""Tables of questions, in whatever shape, as corpus rows."""

import ast
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from itertools import count
from typing import Any

import pyarrow as pa

from kddaug_hf.corpus.schema import with_columns
from kddaug_hf.errors import KddaugError, some
from kddaug_hf.progress import log
from kddaug_hf.readers.finding import SPLITS, split_named
from kddaug_hf.readers.json_files import id_field, text_field
from kddaug_hf.readers.records import answer_fields, collect, question_fields, require_distinct_ids
from kddaug_hf.readers.source_pictures import SourcePictures
from kddaug_hf.readers.table_files import Table
from kddaug_hf.scenes.programs import read_program
from kddaug_hf.settings.base import flag
from kddaug_hf.settings.importing import ImportSettings
from kddaug_hf.text.questions import QUESTION_TYPES, question_key, question_type

NO_ANSWER, SEVERAL_PICTURES = "no answer", "several pictures"
_OUR_METHODS = ("query", "exist", "number", "yes/no")  # Our own exports say when a template answered.


def read_tables(
    tables: list[Table], pictures: SourcePictures, settings: ImportSettings
) -> tuple[dict[str, pa.Table], Counter[str]]:
    """The rows of each split, without soft labels yet, and how many were left out for each reason."""
    asking = [table for table in tables if table.has_questions]
    _require_columns(asking, settings)
    for table in tables:
        if table.holds_pictures and table not in asking:
            for place, record in table.records():
                given = id_field(place, record, str(table.columns.image_id or table.columns.id))
                pictures.identify(place, table, table.split or "train", record[str(table.columns.image)], given)

    left_out, parts = Counter[str](), defaultdict(list)
    for table in asking:
        order: list[str] = []
        rows = collect(_rows(table, pictures, order, left_out))
        for split in dict.fromkeys(order):
            parts[split].append((table, rows.filter([name == split for name in order])))
    splits = {split: _join(split, parts[split], left_out) for split in SPLITS if split in parts}
    if any(not table.split and not table.columns.split for table in asking):
        _require_apart(splits, some([table.name for table in asking if not table.split]))
    if asking and not splits:
        raise KddaugError(f"{some([table.name for table in asking])} has no row with a question and one picture.")
    return splits, left_out


def _require_columns(tables: list[Table], settings: ImportSettings) -> None:
    for table in tables:
        if not table.columns.image and (settings.image_column or not table.columns.image_id):
            raise KddaugError(
                f"{table.name} has no column of pictures (it has {some(table.columns.names, 12)}). "
                f"Name it with {flag('image_column')}."
            )
        if table.columns.may_be_choices:
            raise KddaugError(
                f"{table.name} may list choices, not people's answers, in {some(table.columns.answers)}. "
                f"Name the column of right answers, as text, with {flag('answer_column')}."
            )
        if table.split == "validation" and not table.columns.has_answers:
            log.warning("%s has no column of answers (it has %s).", table.name, some(table.columns.names, 12))
    training = [table for table in tables if table.split in ("train", None)]
    for table in training if training or not settings.answer_column else tables[:1]:
        if not table.columns.has_answers:
            raise KddaugError(
                f"{table.name} has no column of answers (it has {some(table.columns.names, 12)}). "
                f"Name it with {flag('answer_column')}."
            )


def _pairs(rows: pa.Table) -> set[tuple[str, str]]:
    return set(zip(rows["image_id"].to_pylist(), rows["question"].to_pylist(), strict=True))


def _require_apart(splits: dict[str, pa.Table], unnamed: str) -> None:
    """A table that names no split is taken for the training one, unless it looks like all of them together."""
    for name in splits.keys() - {"train"} if "train" in splits else ():
        if 2 * len((theirs := _pairs(splits[name])) & _pairs(splits["train"])) > len(theirs):
            raise KddaugError(f"{unnamed} names no split, and holds most of the {name} rows too; remove it, or them.")


def _join(split: str, parts: list[tuple[Table, pa.Table]], left_out: Counter[str]) -> pa.Table:
    names = [table.name for table, _ in parts]
    if len({table.path and table.path.name.lower().removesuffix(".gz").rpartition(".")[2] for table, _ in parts}) > 1:
        raise KddaugError(
            f"{some(names)} all hold {split} questions, perhaps the same; give one of them as the source."
        )
    rows = pa.concat_tables(part for _, part in parts)
    distinct = [_pairs(part) for _, part in parts] if parts[1:] else []
    if distinct and sum(map(len, distinct)) - len(set().union(*distinct)) > min(map(len, distinct)) / 2:
        raise KddaugError(f"{some(names)} repeat each other's {split} questions; keep one of them in the folder.")
    ids = rows["question_id"].to_pylist()
    taken = set(ids) - {None}
    if len(taken) + ids.count(None) < len(ids) and not all(table.columns.question_id for table, _ in parts):
        ids, taken = [None] * len(ids), set()  # An `id` that repeats is not the question's.
    free = (name for number in count() if (name := f"{split}-{number}") not in taken)
    rows = with_columns(rows, question_id=[given or next(free) for given in ids])
    require_distinct_ids(rows, some(names))
    if rows["answer"].null_count < len(rows):
        left_out[NO_ANSWER] += rows["answer"].null_count
        rows = rows.filter(rows["answer"].is_valid())
    return rows


def _rows(
    table: Table, pictures: SourcePictures, splits: list[str], left_out: Counter[str]
) -> Iterator[dict[str, Any]]:
    """The table's rows. The split of each is appended to `splits`."""
    columns = table.columns
    for place, record in table.records():
        record = {name: value for name, value in record.items() if value not in (None, "", [])}
        if not record:
            continue
        cell, split = record.get(columns.image or ""), table.split or "train"
        if isinstance(cell, list) and len(cell) > 1:
            left_out[SEVERAL_PICTURES] += len(record.get(columns.turns or "", [None]))
            continue
        if columns.split in record or (columns.split and not table.split):
            split = split_named(str(said := record.get(columns.split, ""))) or ""
            if not split:
                raise KddaugError(f"{place}: the split `{said}` is none of {', '.join(SPLITS)}.")
        asks = columns.turns in record or question_key(str(record.get(columns.question or "", "")))
        if not asks or (cell is None and columns.image_id not in record):
            left_out["no picture" if asks else "no question"] += 1
            continue
        if isinstance(cell, int | Decimal | float):
            cell = id_field(place, record, str(columns.image))
        given = id_field(place, record, columns.image_id) if columns.image_id in record else None
        image = pictures.identify(place, table, split, cell[0] if isinstance(cell, list) else cell, given)
        for row in _turns(place, record[columns.turns]) if columns.turns in record else [_row(place, record, table)]:
            splits.append(split)
            yield row | {"image_id": image, "question_type": row.get("question_type") or question_type(row["question"])}


def _row(place: str, record: dict[str, Any], table: Table) -> dict[str, Any]:
    columns = table.columns

    def cell(column: str | None) -> Any:
        return record.get(column or "")

    id_column, nouns, best = columns.question_id or columns.id, cell(columns.nouns), cell(columns.best_answer)
    if not isinstance(best, str) or re.match(r"\[\s*['\"{]", best):  # One answer may be "[0, 1]".
        best = _listed(best)
    elif "|" in best and all(parts := [part.strip() for part in best.split("|")]):
        best = parts
    row = question_fields(place, record, str(columns.question or columns.turns), _listed(nouns, bare=True))
    row["question_id"] = id_field(place, record, id_column) if id_column in record else None
    given = [_listed(cell(column)) for column in columns.answers if column in record]
    if (
        len(given) == 1
        and isinstance(given[0], str)
        and columns.answers[1:] == []
        and re.search(r"^\[.*\]$|[|;]", given[0])
    ):
        given = [re.split(r"\s*[|;]\s*" if given[0][0] != "[" else r"\s*,\s*|(?<=\d) +(?=\d)", given[0].strip("[ ]"))]
    people = [one for cells in given for one in (cells if isinstance(cells, list) else [cells])]
    if isinstance(best, list):
        people, best = people or best, None
    people = [one for one in people if (one.get("answer") if isinstance(one, dict) else one) not in (None, "")]
    if people or best is not None:
        row |= answer_fields(place, people, best, cell(columns.answer_type))
        row["method"] = cell(columns.method) if cell(columns.method) in _OUR_METHODS else "human"
    if columns.program in record:
        row["program"] = read_program(place, cell(columns.program))
        return row | {"question_type": row["program"][-1]["function"]}
    # Other datasets use this column for topics, which are no prefix of the question.
    kind = str(cell(columns.question_type)).lower()
    return row | {"question_type": kind if kind in QUESTION_TYPES else None}


def _listed(cell: Any, bare: bool = False) -> Any:
    """A list that a CSV cell holds as `['a', 'b']` or, if `bare`, as `a, b`. Any other value stays as it is."""
    if isinstance(cell, dict) and isinstance(cell.get("answer"), list):
        return cell["answer"]
    if isinstance(cell, str) and re.match(r"\[\s*(['\"{\d]|\]$)", cell) and cell.endswith("]") and len(cell) < 20_000:
        with suppress(ValueError, RecursionError):
            return json.loads(cell, parse_float=Decimal)
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return ast.literal_eval(re.sub(r"(?<=['\"}])\s+(?=['\"{])", ", ", cell))  # NumPy writes no commas.
    return re.split(r"\s*[,;|]\s*", cell) if bare and isinstance(cell, str) else cell


def _turns(place: str, turns: Any) -> Iterator[dict[str, Any]]:
    """The Cauldron's conversations: an instruction follows each question, and each answer ends in a full stop."""
    if not isinstance(turns, list) or not all(isinstance(turn, dict) for turn in turns):
        raise KddaugError(f"{place}: `texts` must be a list of records with `user` and `assistant`.")
    for turn in turns:
        question = text_field(place, turn, "user").strip().removeprefix("Question:").strip().partition("\n")[0]
        answer = text_field(place, turn, "assistant").strip().removeprefix("Answer:").strip().removesuffix(".")
        yield question_fields(place, {"user": question}, "user") | answer_fields(place, [answer]) | {"method": "human"}
