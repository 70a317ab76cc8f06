"""A row as one turn of a conversation, and the way back."""

import re
from collections.abc import Mapping
from typing import Any

from kddaug_hf.models.prompts import question_text

PICTURE_MARK = "<image>"
_MEDIA_MARKS = re.compile(r"<(?=(image|video|audio)>)")


def turn_texts(row: Mapping[str, Any]) -> tuple[str, str]:
    """What the user and the assistant say. A trainer would take `<image>` in either for a further picture."""
    return _MEDIA_MARKS.sub("< ", question_text(row)), _MEDIA_MARKS.sub("< ", row["answer"])


def exported_row(provenance: Mapping[str, Any], user_text: str, assistant_text: str) -> dict[str, Any] | None:
    """The columns of the row that a turn was exported from, or None if its text was edited since."""
    if not isinstance(provenance.get("question"), str) or not isinstance(provenance.get("answer"), str):
        return None
    question, answer = turn_texts(provenance)
    if user_text.replace(PICTURE_MARK, "").strip() != question.strip() or assistant_text.strip() != answer.strip():
        return None
    return dict(provenance)
