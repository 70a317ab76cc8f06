"""One record of a table as one row: its question, its choices and its answers."""

import re
from decimal import Decimal
from typing import Any

from kddaug_hf.errors import KddaugError, some
from kddaug_hf.limits import LONGEST_PROMPT, LONGEST_TEXT
from kddaug_hf.readers.cells import as_id, as_text, is_blank, unpacked
from kddaug_hf.readers.choices import KeyStyle, Options, chosen_option, is_a_letter, is_withheld, options_of
from kddaug_hf.readers.prompts import SECOND_PICTURE, Prompt, bare_answer, parse_prompt
from kddaug_hf.readers.records import answer_fields, question_fields, setting_fields
from kddaug_hf.readers.row_provenance import UNEDITED, from_sheet, states_provenance, with_provenance
from kddaug_hf.readers.tables import Record, Table
from kddaug_hf.scenes.programs import read_program
from kddaug_hf.text.questions import QUESTION_TYPES, question_key, question_type

_LETTERED = KeyStyle(letters_first=True)
_NUMBERED = KeyStyle(first_number=1)


class LeftOut(Exception):
    """The record gives no row. The message is the reason, as it reads after "rows with"."""


class RowMaker:
    def __init__(self, table: Table, key_style: KeyStyle) -> None:
        self._columns = table.columns
        self._is_for_chat = table.holds_prompts
        self._key_style = key_style
        self._states_provenance = states_provenance(table.columns.names)
        self._is_export = self._states_provenance and "method" in table.columns.names and not table.holds_prompts
        self._is_sheet = self._is_export and table.columns.names[:2] == ["image_id", "question"]

    def cleaned(self, record: Record) -> Record:
        """Without its empty cells."""
        if self._is_sheet:
            record = from_sheet(record)
        return {name: cell for name, cell in record.items() if name and not is_blank(cell)}

    def row(self, place: str, record: Record) -> Record:
        """All but the `image_id`, from a `cleaned` record."""
        columns = self._columns
        text = as_text(place, str(columns.question), record.get(columns.question or "", ""))
        if len(text) > LONGEST_PROMPT:
            raise KddaugError(f"{place}: the question has more than {LONGEST_TEXT:,} characters.")
        if self._is_export or UNEDITED in record:
            prompt, people, best = self._as_exported(place, record, text)
        else:
            prompt, people, best = self._as_written(place, record, text)
        if not question_key(prompt.question):
            raise LeftOut("no question")

        nouns = unpacked(record.get(columns.nouns or ""))
        row = question_fields(
            place, prompt.question, re.split(r"\s*[,;|]\s*", nouns) if isinstance(nouns, str) else nouns
        )
        context = record.get(columns.context or "")
        contexts = [context.strip() if isinstance(context, str) else None, prompt.context]
        row |= setting_fields(place, "\n".join(filter(None, contexts)), prompt.options)
        id_column = columns.question_id or columns.id or ""
        row["question_id"] = as_id(place, id_column, record[id_column]) if id_column in record else None
        if people or best is not None:
            row |= answer_fields(place, people, best, record.get(columns.answer_type or ""), row["question"])
            if self._states_provenance:
                row = with_provenance(place, row, record)
        return row | self._type_and_program(place, record, row["question"])

    def _type_and_program(self, place: str, record: Record, question: str) -> Record:
        stated = str(record.get(self._columns.question_type or "", ""))
        is_ours = bool(stated) and (self._is_export or UNEDITED in record)
        if self._columns.program in record:
            program = read_program(place, record[self._columns.program])
            return {"program": program, "question_type": stated if is_ours else program[-1]["function"]}
        # Other datasets use this column for topics, which are no prefix of the question.
        is_known = is_ours or stated.lower() in QUESTION_TYPES
        return {"question_type": stated.lower() if is_known else question_type(question)}

    def _as_exported(self, place: str, record: Record, text: str) -> tuple[Prompt, list[Any], Any]:
        """Our own exports hold the row's columns as they were stored, so nothing is taken apart."""
        choices = unpacked(record.get("choices"))
        people = unpacked(record.get("human_answers"))
        options = [as_text(place, "choices", choice) for choice in choices] if isinstance(choices, list) else []
        best = record.get(self._columns.best_answer or "")
        return Prompt(text, None, options), people if isinstance(people, list) and best is not None else [], best

    def _as_written(self, place: str, record: Record, text: str) -> tuple[Prompt, list[Any], Any]:
        options = options_of(place, record, self._columns) if self._columns.choices else []
        if any(SECOND_PICTURE.search(part) for part in (text, *options) if part):
            raise LeftOut("several pictures")
        prompt = parse_prompt(text, self._is_for_chat)
        people, best = self._answers(place, record, may_list=not options and not prompt.options)
        if (options or prompt.options) and people and best is None:
            best = _one_key(people)
            if best is None:  # Several people answered in their own words, so the options were not shown.
                return parse_prompt(text, self._is_for_chat, with_options=False), people, None
        if options:
            prompt.options, best = self._chosen(place, options, best)
            return prompt, [], best
        if prompt.options and best is not None:
            key = as_id(place, "answer", best)
            if chosen := chosen_option(prompt.options, key, _NUMBERED if prompt.has_numbered_options else _LETTERED):
                return prompt, [], chosen
            if is_a_letter(key) or re.fullmatch(r"[A-Z](?:, ?[A-Z])+", key):
                raise LeftOut("an answer that is not one of its options")
            prompt = parse_prompt(text, self._is_for_chat, with_options=False)
        return prompt, people, best

    def _chosen(self, place: str, options: Options, cell: Any) -> tuple[list[str], str | None]:
        """The row's choices, and the text of the right one."""
        choices = list(filter(None, options))
        key = None if cell is None else as_id(place, str(self._columns.best_answer), cell).strip()
        if key is None or is_withheld(key, options, self._key_style):
            return choices, None
        if self._key_style.wrong_options:
            return sorted({*choices, key}), key  # Added at one end, the right option would give itself away.
        if chosen := chosen_option(options, key, self._key_style):
            return choices, chosen
        if re.fullmatch(r"[A-Z](?:,? ?[A-Z])+", key):
            raise LeftOut("several right options")
        raise KddaugError(f"{place}: the answer `{key}` is none of its options ({some(choices, 10)}).")

    def _answers(self, place: str, record: Record, may_list: bool) -> tuple[list[Any], Any]:
        """The answers of the row's people, and the one that the source names as the best."""
        columns = self._columns
        best = record.get(columns.best_answer or "")
        if isinstance(best, str):
            best = bare_answer(best, self._is_for_chat) or None
            if self._is_for_chat and len(best or "") > LONGEST_TEXT:
                raise LeftOut(f"a reply of over {LONGEST_TEXT:,} characters")
        if isinstance(best, str) and not self._is_for_chat:
            best = _several_in_one(best, may_list)
        people = []
        for name in columns.answers:
            people += _peoples_answers(record.get(name), is_only_column=len(columns.answers) == 1)
        if isinstance(best, dict):
            best = best["answer"] if "answer" in best else _heaviest(place, best)
        if isinstance(best, list):
            people = people or best
            best = None
        return [one for one in people if not is_blank(one.get("answer") if isinstance(one, dict) else one)], best


def _one_key(listed: list[Any]) -> Any:
    """The key to multiple choice that a list of answers holds, or None if they are people's own words."""
    keys = [one.get("answer") if isinstance(one, dict) else one for one in listed]
    if len(keys) > 1 and not all(isinstance(key, int) or is_a_letter(str(key)) for key in keys):
        return None
    if any(key != keys[0] for key in keys):
        raise LeftOut("several right options")
    return keys[0]


def _several_in_one(answer: str, with_bars: bool) -> Any:
    """`['a', 'b']` and `a|b` are several people's answers, but `[0, 1]` is one."""
    if re.match(r"\[\s*['\"{]|\{\s*['\"](?:answer|ids)['\"]", answer):
        return unpacked(answer)
    if with_bars and "|" in answer and all(parts := [part.strip() for part in answer.split("|")]):
        return parts
    return answer


def _peoples_answers(cell: Any, is_only_column: bool) -> list[Any]:
    cell = unpacked(cell)
    if isinstance(cell, dict) and isinstance(cell.get("answer"), list):
        return cell["answer"]
    if isinstance(cell, list):
        return cell
    if not isinstance(cell, str) or not is_only_column:
        return [cell]
    if cell.startswith("[") and cell.endswith("]"):
        return re.split(r"\s*,\s*|(?<=\d) +(?=\d)", cell.strip("[ ]"))
    return re.split(r"\s*[|;]\s*", cell)


def _heaviest(place: str, label: Record) -> Any:
    """The best answer of a soft label: `{"red": 1.0, "pink": 0.3}`, or a list of answers and one of their weights."""
    answers = list(label)
    weights = list(label.values())
    if len(weights) == 2 and all(isinstance(column, list) for column in weights):
        answers, weights = weights
        if all(isinstance(weight, str) for weight in weights):
            answers, weights = weights, answers
        if not all(isinstance(answer, str) for answer in answers):
            raise KddaugError(f"{place}: the answers are numbers into a list that is not here; give them as text.")
    if len(answers) != len(weights) or not all(isinstance(w, int | float | Decimal | None) for w in weights):
        raise KddaugError(f"{place}: the answer is neither text, a list, nor answers with their weights.")
    weighed = [(answer, weight) for answer, weight in zip(answers, weights, strict=True) if weight]
    return max(weighed, key=lambda pair: pair[1])[0] if weighed else None
