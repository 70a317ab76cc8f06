"""Reading an exported sheet in which a reviewer edited answers and filled in `decision`."""

from functools import cached_property
from pathlib import Path
from typing import Any

from kddaug_hf.corpus.manifest import augmented_configs
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.errors import KddaugError, some
from kddaug_hf.exports.sheet import plain_text
from kddaug_hf.nesting import load_json
from kddaug_hf.readers.cells import Unreadable, as_text
from kddaug_hf.readers.table_files import read_records
from kddaug_hf.reviews.decisions import Action
from kddaug_hf.reviews.made_rows import made_rows
from kddaug_hf.reviews.returned import ReturnedFile, ReturnedRow, typed_answer
from kddaug_hf.reviews.row_keys import RowKey, read_key
from kddaug_hf.text.answers import normalize
from kddaug_hf.text.questions import question_key

# The columns that are read, by their names without case, spaces and punctuation.
_COLUMNS = {
    question_key(name): name
    for name in "image_id question_id question answer decision choices context exported_answer row_key".split()
}
_ACTIONS = {question_key(action): action for action in Action if action is not Action.SAMPLED}


def read_sheet_file(path: Path, corpus: Corpus) -> ReturnedFile:
    rows = []
    finder = _RowFinder(corpus)
    names: dict[str, str] = {}  # What the file calls each column that is read.
    known: set[str] = set()
    for place, record in read_records(path):
        if not known.issuperset(record):
            known.update(record)
            names |= {_COLUMNS[question_key(name)]: name for name in record if question_key(name) in _COLUMNS}
        if names.keys().isdisjoint(("answer", "decision")):
            raise KddaugError(f"{place} has neither an `answer` nor a `decision` column, only {some(list(record))}.")
        rows.append(_row(_texts(record, names, place), place, finder))
    return ReturnedFile(str(path), rows)


def _texts(record: dict[str, Any], names: dict[str, str], place: str) -> dict[str, str]:
    """The cells that are needed, as text."""
    cells = {column: record.get(name) for column, name in names.items()}
    if "row_key" in cells:
        cells.pop("question_id", None)
        cells.pop("image_id", None)
        # A workbook made a date of the answer and of its copy, so the key has to say what it was.
        answer, exported = cells.get("answer"), cells.get("exported_answer")
        if isinstance(exported, Unreadable):
            del cells["exported_answer"]
            if isinstance(answer, Unreadable) and answer.why == exported.why:
                del cells["answer"]
    return {column: "" if cell is None else plain_text(as_text(place, column, cell)) for column, cell in cells.items()}


def _row(cells: dict[str, str], place: str, finder: _RowFinder) -> ReturnedRow:
    if "row_key" in cells:
        if "question" not in cells:
            raise KddaugError(f"{place} has no `question`, which is needed to check its `row_key`.")
        question = cells["question"]
        key = read_key(cells["row_key"], question, place)
        unedited = [key.answer]
    else:
        key, question, unedited = finder.find(cells, place)
    # Whatever a spreadsheet made of the answer, such as a date of 1/2, it made of its copy too.
    if cells.get("exported_answer"):
        unedited.append(cells["exported_answer"])
    answer = cells.get("answer", key.answer)
    is_edited = normalize(answer) not in map(normalize, unedited)

    action = _action(cells.get("decision", ""), place)
    if is_edited and action is None and question_key(answer) in _ACTIONS:
        raise KddaugError(f"{place} has `{answer}` as its answer. Move it to `decision`, or confirm with `fix` there.")
    if is_edited and action in (None, Action.KEEP):
        action = Action.FIX
    elif action is Action.FIX and not is_edited:
        raise KddaugError(f"{place} says `fix`, but its answer is as it was exported. Type the right one in `answer`.")
    if action is None:
        return ReturnedRow(place=place, key=key, question=question)
    return ReturnedRow(
        place=place,
        key=key,
        question=question,
        action=action,
        answer=typed_answer(answer, place) if action is Action.FIX else None,
        choices=_choices(cells.get("choices"), place),
        context=cells.get("context") or None,
    )


def _action(cell: str, place: str) -> Action | None:
    if not cell.strip():
        return None
    if question_key(cell) not in _ACTIONS:
        raise KddaugError(
            f"{place}: {cell[:60]!r} is not a decision. Type one of {', '.join(_ACTIONS.values())}, or nothing."
        )
    return _ACTIONS[question_key(cell)]


def _choices(cell: str | None, place: str) -> list[str] | None:
    if not cell:
        return None
    choices = load_json(cell, f"{place}: `choices`")
    if not isinstance(choices, list) or not all(isinstance(choice, str) for choice in choices):
        raise KddaugError(f"{place}: `choices` is not a list of texts. Leave it as it was exported.")
    return choices


class _RowFinder:
    """For a sheet without `row_key`: finds a row by its whole `question_id`, or by its image and question."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus

    @cached_property
    def _rows(self) -> dict[str, dict[str, str]]:
        """Each pair's row in the newest config that has it, with its `answer` as made and its `stored_answer`."""
        found: dict[str, dict[str, str]] = {}
        columns = ["question_id", "image_id", "question", "answer"]
        for config in augmented_configs(self._corpus.configs):
            of_config: dict[str, dict[str, str]] = {}
            for rows in made_rows(self._corpus, config, columns):
                of_config |= {row["question_id"]: row | {"config": config} for row in rows.to_pylist()}
            for row in self._corpus.table(config, columns=columns).to_pylist():
                of_config.setdefault(row["question_id"], row | {"config": config})["stored_answer"] = row["answer"]
            found |= of_config
        return found

    @cached_property
    def _by_text(self) -> dict[tuple[str, str], dict[str, str]]:
        return {(row["image_id"], question_key(row["question"])): row for row in self._rows.values()}

    def find(self, cells: dict[str, str], place: str) -> tuple[RowKey, str, list[str]]:
        """The row's key, its question, and the answers that are no edit."""
        asked = question_key(cells.get("question", ""))
        row = self._rows.get(cells.get("question_id", "")) or self._by_text.get((cells.get("image_id", ""), asked))
        if row is None or asked not in ("", question_key(row["question"])):
            raise KddaugError(
                f"{place} has no `row_key`, and no new row of {self._corpus.name} has its `question_id` and question, "
                "or its `image_id` and question. Is the file for another corpus? `kddaug export` writes the keys."
            )
        unedited = [row["answer"], row.get("stored_answer", row["answer"])]
        shown = unedited[0] if normalize(cells.get("answer", "")) == normalize(unedited[0]) else unedited[1]
        return RowKey(row["config"], row["question_id"], row["image_id"], "", shown), row["question"], unedited
