"""From a server's reply to candidate answers."""

import math
import re
from collections.abc import Mapping
from typing import Any

from kddaug_hf.models.answering import merged_candidates
from kddaug_hf.models.prompts import short_answer
from kddaug_hf.teachers.base import Candidate
from kddaug_hf.text.answers import normalize

_DECLINES = re.compile(
    r"(?:i['\u2019]m sorry|i am sorry|sorry,|i apologi[sz]e|as an ai\b|unfortunately,|"
    r"i(?: am|['\u2019]m) (?:unable|not able)|i (?:can['\u2019]t|cannot|won['\u2019]t))",
    re.IGNORECASE,
)


def candidates_of(choice: Any, row: Mapping[str, Any]) -> list[Candidate]:
    """The answers in a chat completion's `choice`, best first. A refusal, an empty or a cut reply has none."""
    if choice is None or choice.finish_reason in ("content_filter", "length") or choice.message.refusal:
        return []
    reply = (choice.message.content or "").rpartition("</think>")[2].strip()
    answer = short_answer(reply, row)
    if not answer or _DECLINES.match(reply):
        return []
    tokens = _tokens_of(reply, choice)
    if not tokens:
        return [Candidate(answer, math.nan)]

    # How the model goes on after "Yes" says nothing about how sure it is of that.
    text, log_probability, length = "", 0.0, 0
    while length < len(tokens) and short_answer(text, row) != answer:
        text += tokens[length].token
        log_probability += tokens[length].logprob
        length += 1
    answers = [(answer, math.exp(log_probability))]
    if length == 1:
        answers += _rivals(tokens[0], answer, row)
    return [Candidate(text, min(1.0, probability)) for text, probability in merged_candidates(answers)]


def _tokens_of(reply: str, choice: Any) -> list[Any]:
    """The tokens from where `reply` begins, with their log-probabilities; none if the server's do not spell it.

    vLLM takes the reasoning out of the message but not out of the tokens, and each model marks its end differently.
    """
    tokens = getattr(choice.logprobs, "content", None) or []
    if any(token.logprob is None for token in tokens):
        return []
    wanted = _without_spaces(reply.encode())
    rest = b""
    for start in reversed(range(len(tokens))):
        # A token may hold only a part of a character, which its text cannot show.
        content = bytes(tokens[start].bytes or tokens[start].token.encode())
        rest = _without_spaces(content) + rest
        if rest.startswith(wanted):
            return tokens[start:]
    return []


def _without_spaces(text: bytes) -> bytes:
    return b"".join(text.split())


def _rivals(first: Any, answer: str, row: Mapping[str, Any]) -> list[tuple[str, float]]:
    """The other first tokens that are whole answers: `answer` spelt otherwise, yes, no or a choice.

    Any other, such as "1" or "light", might have gone on.
    """
    whole = {normalize(text) for text in (answer, "yes", "no", *(row.get("choices") or ()))}
    others = [other for other in first.top_logprobs or () if other.token != first.token and other.logprob is not None]
    rivals = [(short_answer(other.token, row), math.exp(other.logprob)) for other in others]
    return [(text, probability) for text, probability in rivals if normalize(text) in whole]
