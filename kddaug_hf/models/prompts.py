"""How a row is put to a chat model, and how the model's reply becomes a short answer."""

import re
from collections.abc import Mapping, Sequence
from string import ascii_uppercase
from typing import Any

import pyarrow as pa

from kddaug_hf.text.answers import normalize

SHORT_ANSWER_REQUEST = "Give a very brief answer."
CHOICE_REQUEST = "Answer with one of the choices."
LONGEST_REPLY = 32  # Tokens.

_THOUGHTS = re.compile(r"^.*</think>|<think>.*", re.DOTALL)  # The opening tag may have been in the prompt.
_ANNOUNCEMENT = re.compile(r"^(the )?(\w+ )?answer( is:?|:)\s*", re.IGNORECASE)
_YES_OR_NO = re.compile(r"(yes|no)\s*([,.!;:](?!\s*\d)|\s[-\u2013\u2014]\s|$)", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<=\w{3})[.!]\s+(?=[A-Z])")  # Not after an abbreviation such as "St.".
_CHOICE_LETTER = re.compile(r"\(?([A-Z])([.):]|$)")
_LINKING_VERBS = {"is", "are", "was", "were", "has", "have"}
# Words that a reply may use to restate any question.
_FILLERS = set("a an the it they he she there this that these those of in image picture photo".split())


def asked_rows(pairs: pa.Table) -> list[dict[str, Any]]:
    """The question of each pair, with its context and choices where the table has them."""
    columns = [name for name in ("question", "context", "choices") if name in pairs.column_names]
    return pairs.select(columns).to_pylist()


def question_text(row: Mapping[str, Any]) -> str:
    """A row's context, question and lettered choices, a line each."""
    lines = [row["question"]]
    if row.get("context"):
        lines.insert(0, row["context"])
    if row.get("choices"):
        lines.append("Choices:")
        for position, choice in enumerate(row["choices"]):
            mark = ascii_uppercase[position] if position < len(ascii_uppercase) else str(position + 1)
            lines.append(f"{mark}. {choice}")
    return "\n".join(lines)


def chat_prompt(row: Mapping[str, Any]) -> str:
    """What a chat model is told after the picture: `question_text`, and a request for a short answer."""
    request = CHOICE_REQUEST if row.get("choices") else SHORT_ANSWER_REQUEST
    return f"{question_text(row)}\n{request}"


def short_answer(reply: str, row: Mapping[str, Any]) -> str:
    """The answer within a chat model's `reply` to `row`, or an empty string if it has none.

    "Yes, there is a dog." gives "yes", "The car is red." gives "red", and "B" gives the text of the second choice.
    """
    text = _THOUGHTS.sub("", reply).replace("**", "").strip()
    text = _ANNOUNCEMENT.sub("", text)
    if not text.strip(" .!?\u2026\n"):
        return ""
    line = text.splitlines()[0].strip()
    choices = row.get("choices") or []
    if choice := _named_choice(line, choices):
        return choice

    if verdict := _YES_OR_NO.match(line):
        answer = verdict[1].lower()
    else:
        sentence = _SENTENCE_END.split(line)[0].rstrip(".!")
        answer = _without_restated_question(sentence, row["question"])
        answer = _unquoted(answer).rstrip(".!")
    if answer[1:].islower():  # The capital only began a sentence, unlike those of "CT" or "B+".
        answer = answer.lower()
    return _named_choice(answer, choices) or answer


def _named_choice(text: str, choices: Sequence[str]) -> str | None:
    """The choice that `text` repeats, or whose letter it begins with."""
    for choice in choices:
        if normalize(choice) == normalize(text):
            return choice
    if letter := _CHOICE_LETTER.match(text):
        position = ascii_uppercase.index(letter[1])
        if position < len(choices):
            return choices[position]
    return None


def _without_restated_question(sentence: str, question: str) -> str:
    """The part of a full sentence that says something new. Any other text stays whole."""
    words = sentence.split()
    forms = [word.lower().strip(",") for word in words]
    verb = next((position for position, form in enumerate(forms) if form in _LINKING_VERBS), 0)
    if verb in (0, len(words) - 1):
        return sentence
    known = set(re.findall(r"[\w'-]+", question.lower())) | _FILLERS | _LINKING_VERBS
    new = [position for position, form in enumerate(forms) if form not in known]
    if not new:  # The question offered the answer: "Is the car red or blue?"
        return " ".join(words[verb + 1 :])
    if new[0] < verb < new[-1]:
        return sentence
    news = " ".join(words[new[0] : new[-1] + 1]).rstrip(",")
    return "no" if news == "not" else news


def _unquoted(text: str) -> str:
    if len(text) > 2 and text[0] in "\"'`\u201c" and text[-1] in "\"'`\u201d":
        return text[1:-1]
    return text
