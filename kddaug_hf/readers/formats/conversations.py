"""Conversations for chat models. Each question of the user, with the reply to it, is a row."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from kddaug_hf.errors import KddaugError
from kddaug_hf.readers.cells import as_records, as_text, is_blank, unpacked
from kddaug_hf.readers.columns import IMAGE, Columns, find_name, plain_name
from kddaug_hf.readers.formats.base import Reading, Source
from kddaug_hf.readers.own_exports import lacks_provenance
from kddaug_hf.readers.prompts import PLACEHOLDER
from kddaug_hf.readers.row_provenance import PROVENANCE, exported_turn
from kddaug_hf.readers.tables import Record, Records, Table

_USERS = ("user", "human")
_ASSISTANTS = ("assistant", "gpt", "model", "bot", "chatgpt")
_OTHER_ROLES = ("system", "developer", "tool", "function", "functioncall", "toolcall", "toolresponse", "observation")
_ASKED = "query prompt instruction"
_REPLIES = "completion response output chosen"
_INLINE_PICTURE = re.compile(r"<img>([^<]*)</img>")


@dataclass
class _Turn:
    """What the user said, the `pictures` that it holds or names, and how many of the record's it `shows`."""

    asked: str = ""
    reply: str | None = None
    pictures: list[Any] = field(default_factory=list)
    shows: int = 0


@dataclass
class _Fields:
    """The record's fields: a list of `messages`, or else one text that is `asked`; and the last `reply`."""

    messages: str | None
    asked: str | None
    reply: str | None
    image: str | None


def matches(source: Source) -> bool:
    if source.settings.format != "conversations" and _is_also_a_plain_table(source):
        return False
    names = source.table.columns.names
    return bool(_messages_field(source) or (find_name(names, _ASKED) and find_name(names, _REPLIES)))


def _is_also_a_plain_table(source: Source) -> bool:
    """Beside a question and its answer, a `response` or a conversation is some model's."""
    columns = Columns(source.table.columns.names, source.settings, source.sample)
    if not any(isinstance(record.get(columns.question or ""), str) for record in source.sample):
        return False
    if source.settings.question_column or source.settings.answer_column:
        return True
    return columns.has_answers and not find_name([columns.best_answer or ""], _REPLIES)


def read(source: Source) -> Reading:
    names = source.table.columns.names
    columns = source.table.columns
    messages = _messages_field(source)
    asked = None if messages else find_name(names, _ASKED)
    reply = columns.best_answer if messages else None
    fields = _Fields(messages, asked, reply or find_name(names, _REPLIES), columns.image)
    question = f"{messages} (user)" if messages else str(asked)
    answer = f"{messages} (assistant)" if messages and not fields.reply else str(fields.reply)
    image = columns.image or f"{messages or asked} (picture)"
    records = partial(_records, source.table, fields, question, answer, image)
    return Reading(records, question, answer, image, holds_prompts=True)


def _messages_field(source: Source) -> str | None:
    for record in source.sample:
        for name, cell in record.items():
            items = as_records(cell) or ()
            if any(isinstance(item, dict) and _is_the_users(item) for item in items):
                return name
    return None


def _is_the_users(item: Record) -> bool:
    return _role(item) in _USERS or any(isinstance(item.get(name), str) for name in _USERS)


def _role(item: Record) -> str:
    return plain_name(str(item.get("role") or item.get("from") or ""))


def _records(table: Table, fields: _Fields, question: str, answer: str, image: str) -> Records:
    columns = table.columns
    is_model_labelled = lacks_provenance(table)
    for place, record in table.records():
        if is_model_labelled:
            record["label_source"] = "teacher"
        turns = _turns(place, record, fields)
        listed = unpacked(record.get(fields.image or find_name(record, IMAGE) or ""))  # The first records may lack it.
        pictures = listed if isinstance(listed, list) else [listed]
        own = (fields.messages, fields.asked, fields.reply, PROVENANCE)
        shared = {name: cell for name, cell in record.items() if name not in own}
        if len(turns) > 1:
            shared.pop(columns.id or "", None)
        for position, (turn, shown) in enumerate(zip(turns, _shown_so_far(turns, pictures), strict=True)):
            flat = shared | {question: turn.asked, answer: turn.reply, image: shown}
            if len(turns) > 1 and columns.question_id and not is_blank(record.get(columns.question_id)):
                flat[columns.question_id] = f"{record[columns.question_id]}-{position + 1}"
            if exported := exported_turn(record.get(PROVENANCE), position, len(turns), turn.asked, turn.reply):
                flat[question] = exported.pop("question", turn.asked)
                flat[answer] = exported.pop("answer", turn.reply)
                flat |= exported
            yield f"{place}, turn {position + 1}", flat


def _shown_so_far(turns: list[_Turn], listed: list[Any]) -> Iterator[list[Any]]:
    """For each turn, the pictures that the model has seen by then."""
    has_a_place_for_each = sum(turn.shows for turn in turns) == len(listed)
    held: list[Any] = []
    count = 0
    for turn in turns:
        count += turn.shows
        held += [picture for picture in turn.pictures if picture not in held[:2]]
        own = listed[: count or 1] if has_a_place_for_each else listed
        yield own if any(not is_blank(picture) for picture in own) else held[:2]


def _turns(place: str, record: Record, fields: _Fields) -> list[_Turn]:
    turns: list[_Turn] = []
    for role, content in _messages(place, record, fields):
        if role in _USERS:
            if not turns or turns[-1].reply is not None:
                turns.append(_Turn())
            text = _text_of(place, content, turns[-1])
            turns[-1].asked = f"{turns[-1].asked}\n{text}" if turns[-1].asked else text
            turns[-1].pictures += _INLINE_PICTURE.findall(text)
            turns[-1].shows += len(PLACEHOLDER.findall(text))
        elif role in _ASSISTANTS and turns and turns[-1].reply is None and not is_blank(content):
            turns[-1].reply = _text_of(place, content, _Turn())
    return turns


def _messages(place: str, record: Record, fields: _Fields) -> Iterator[tuple[str, Any]]:
    """Each message's role and content. A system's or a tool's messages are about no picture, and give no row."""
    if fields.messages:
        yield from _listed_messages(place, fields.messages, record.get(fields.messages))
    else:
        for earlier in as_records(record.get("history")) or ():
            if isinstance(earlier, list):
                yield from zip(("user", "assistant"), earlier, strict=False)
        yield "user", record.get(str(fields.asked))
        if not is_blank(record.get("input")):
            yield "user", record["input"]
    reply = record.get(fields.reply or "")
    listed = [reply] if isinstance(reply, dict) and _role(reply) else as_records(reply)
    if listed and isinstance(listed[0], dict) and _role(listed[0]):
        yield from _listed_messages(place, str(fields.reply), listed)
    else:
        yield "assistant", reply


def _listed_messages(place: str, name: str, cell: Any) -> Iterator[tuple[str, Any]]:
    items = [] if is_blank(cell) else as_records(cell)
    if items is None or not all(isinstance(item, dict) for item in items):
        raise KddaugError(f"{place}: `{name}` must be a list of messages, each with a role and its content.")
    for item in items:
        if role := _role(item):
            if role not in (*_USERS, *_ASSISTANTS, *_OTHER_ROLES):
                raise KddaugError(f"{place}: the role `{role}` is none of user, assistant, system and tool.")
            for picture in as_records(item.get("images")) or ():
                yield role, [{"image": picture}]
            yield role, next((item[key] for key in ("content", "value", "text") if item.get(key) is not None), None)
            continue
        yield "user", next((item[key] for key in _USERS if key in item), None)
        reply = next((item[key] for key in _ASSISTANTS if key in item), None)
        # Where a record holds both sides, every reply was made a sentence.
        yield "assistant", reply.strip().removesuffix(".") if isinstance(reply, str) else reply


def _text_of(place: str, content: Any, turn: _Turn) -> str:
    """A message's text. The pictures among its parts are added to `turn`."""
    texts = []
    for part in content if isinstance(content, list) else [content]:
        if not isinstance(part, dict):
            texts.append("" if part is None else as_text(place, "content", part))
        elif "image" in str(part.get("type") or " ".join(key for key in part if part[key] is not None)):
            picture = next(filter(None, map(part.get, ("image", "image_url", "url", "path", "source"))), None)
            turn.shows += 1
            if picture:
                turn.pictures.append(picture)
        elif part.get("text") is not None:
            texts.append(as_text(place, "text", part["text"]))
    return "\n".join(filter(None, texts))
