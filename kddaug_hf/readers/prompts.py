"""Taking a prompt for a chat model apart into its question, context and options; and an answer out of its tags."""

import re
from dataclasses import dataclass, field
from string import ascii_lowercase, ascii_uppercase

from kddaug_hf.readers.instructions import without_instructions

PLACEHOLDER = re.compile(r"<\|?image(?:[ _]?\d+|_pad|_placeholder|here)?\|?>|<start_of_image>|\[IMG\]", re.IGNORECASE)
_PICTURE = re.compile(
    rf"(?:(?:picture|image)[ -]?\d+: ?)?(?:<img>[^<]*</img>|{PLACEHOLDER.pattern})|<\|vision_(?:start|end)\|>|</image>",
    re.IGNORECASE,
)
_PICTURE_AS_A_NOUN = re.compile(
    rf"\b(in|of|on|from|at|to|does) (?:{PLACEHOLDER.pattern})(?= [a-z]|[?.,])", re.IGNORECASE
)
SECOND_PICTURE = re.compile(r"<\|?image[ _]?[2-9]\|?>", re.IGNORECASE)
_PLAIN_QUESTION = re.compile(r"[^\n<\[.:?)!]*\??")
_HEADING = r"\b(?:answer )?(?:options|choices)(?: are)?:"
# The label of a first option. The less it looks like one, the more its place must say so.
_FIRST_OPTION = re.compile(
    rf"(?:(?i:{_HEADING})\s*|^[ \t]*|(?<=[?:.]) +)(\([Aa]\)|\[A\]|A[.:)](?=\s|[^\W\d_]{{2}})|a\))"
    rf"|(?:(?i:{_HEADING})\s*|^[ \t]*)(A[.:)]|a\.(?= )|A -(?= ))"
    rf"|(?i:{_HEADING})\s*(\(1\)|1[.:)](?= ))",
    re.MULTILINE,
)
_UNLABELLED_OPTIONS = re.compile(rf"{_HEADING}(?:(?P<lines>(?:\n[-*] .*)+)| +(?P<line>.*,.*))", re.IGNORECASE)
_QUESTION_LABEL = re.compile(r"(?:^|(?<=[.:] ))(?:question|q) ?:\s*", re.IGNORECASE | re.MULTILINE)
_CONTEXT_LABEL = re.compile(r"^(?:context|hint):\s*(?:n/a$|none$)?", re.IGNORECASE | re.MULTILINE)
_ANSWER_LABEL = re.compile(r"(?:final |short )?answer:\s*(?=\S)", re.IGNORECASE)


@dataclass
class Prompt:
    question: str
    context: str | None = None
    options: list[str] = field(default_factory=list)
    has_numbered_options: bool = False


def parse_prompt(text: str, is_for_chat: bool, with_options: bool = True) -> Prompt:
    """Without picture placeholders and stock instructions.

    What comes before a `Question:` label is context. If the text `is_for_chat`, so is every line but the one that asks.
    """
    text = text.strip()
    if _PLAIN_QUESTION.fullmatch(text):
        return Prompt(text)
    text = _PICTURE_AS_A_NOUN.sub(r"\1 the image", text.replace("\r\n", "\n"))
    text = "\n".join(_without_pictures(line) for line in text.split("\n")).strip()
    options: list[str] = []
    first_label = ""
    if with_options:
        text, options, first_label = _split_options(text)

    before = ""
    asked = text
    if labels := list(_QUESTION_LABEL.finditer(text)):
        before = text[: labels[-1].start()]
        asked = text[labels[-1].end() :]
    context = _lines(before)
    lines = _lines(asked) or [asked.strip()]  # "Pick the right option." may be all there is.
    asking = [position for position, line in enumerate(lines) if "?" in line]
    if is_for_chat and asking:
        question = lines.pop(asking[-1])
        context += lines
    else:
        question = " ".join(lines)
    return Prompt(question, _CONTEXT_LABEL.sub("", "\n".join(context)).strip() or None, options, "1" in first_label)


def _without_pictures(line: str) -> str:
    parts = _PICTURE.split(line)
    return " ".join(filter(None, map(str.strip, parts))) if len(parts) > 1 else line


def _lines(text: str) -> list[str]:
    return list(filter(None, map(without_instructions, text.split("\n"))))


def _split_options(text: str) -> tuple[str, list[str], str]:
    """The text without its list of options, the options, and the label of the first."""
    for first in reversed(list(_FIRST_OPTION.finditer(text))[-3:]):
        label = next(filter(None, first.groups()))
        options, after = _labelled_options(text[first.end() :], label)
        if len(options) > 1 and all(options) and text[: first.start()].strip():
            return f"{text[: first.start()].rstrip()}\n{after}", options, label
    if found := _UNLABELLED_OPTIONS.search(text):
        if found["lines"]:
            options = [line[2:].strip() for line in found["lines"].strip().split("\n")]
        else:
            line = without_instructions(found["line"], keep_first=True).removesuffix(".")
            options = [option.strip() for option in line.split(", ")]
        if len(options) > 1 and all(options):
            return f"{text[: found.start()].rstrip()}\n{text[found.end() :]}", options, ""
    return text, [], ""


def _labelled_options(rest: str, first_label: str) -> tuple[list[str], str]:
    """The options in the text after the first label, and what follows them. Later labels look like the first."""
    marks = next(marks for marks in (ascii_uppercase, ascii_lowercase, "123456789") if marks[0] in first_label)
    labels = [first_label.replace(marks[0], mark) for mark in marks[1:]]
    on_own_lines = re.search(rf"\n[ \t]*{re.escape(labels[0])}", rest)
    gap = r"\n[ \t]*" if on_own_lines else r"(?:[,;]\s*|\s)(?:or )?"
    options = []
    for label in labels:
        found = re.search(gap + re.escape(label), rest)
        if not found:
            break
        options.append(" ".join(rest[: found.start()].split()))
        rest = rest[found.end() :]
    last, _, after = rest.strip().partition("\n")
    last = without_instructions(last, keep_first=True)
    if options and not on_own_lines and not options[-1].endswith(last[-1:]):
        last = last.rstrip(".?")  # It ends the sentence that lists them.
    return [*options, last], after


def bare_answer(text: str, is_for_chat: bool) -> str:
    """The answer inside `<answer>` tags. A chat model's also loses its reasoning, its box and an `Answer:` label."""
    if "</answer>" in text and "<answer>" in text:
        text = text.rpartition("<answer>")[2].partition("</answer>")[0]
    if not is_for_chat:
        return text.strip()
    text = text.rpartition("</think>")[2].strip()
    if "\\boxed{" in text and text.rstrip("$.").endswith("}"):
        return text.rpartition("\\boxed{")[2].rstrip("$.")[:-1].strip()
    last_line = text.rpartition("\n")[2]
    if label := _ANSWER_LABEL.match(last_line):
        return last_line[label.end() :]
    return text
