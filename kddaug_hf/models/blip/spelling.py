"""Answers from a word-piece tokenizer, as a person would write them."""

import re


def mend(answer: str) -> str:
    """The answer's first line, without the spaces that a word-piece tokenizer puts around marks."""
    text = answer.strip().split("\n")[0]
    text = re.sub(r"(?<=\w) ?([-'/]) ?(?=\w)", r"\1", text)
    text = re.sub(r"(?<=\d) ?([:.]) ?(?=\d)|(?<=\d) ?(,) ?(?=\d{3}\b)", r"\1\2", text)
    return re.sub(r"(?<=[$#]) (?=\d)| (?=[%,.!?])", "", text)
