"""Asking a colour question of an image's other coloured objects."""

from collections.abc import Container, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from kddaug_hf.text.forms import Template, template_of
from kddaug_hf.text.questions import prefix_length, question_key, words
from kddaug_hf.text.sensitive import is_sensitive
from kddaug_hf.transforms.rules import Rules


class ColorSwap:
    """Rewrites the colour ones among `questions`, its `sources`, for any of the `nouns` that training `rows` use."""

    def __init__(self, questions: list[dict[str, Any]], rows: pa.Table, rules: Rules, allow_sensitive: bool) -> None:
        self._rules, self._allow_sensitive = rules, allow_sensitive
        self._templates = [self._template(question) for question in questions]
        self.sources = np.array([template is not None for template in self._templates], np.int32)
        used = rows["nouns"].combine_chunks().flatten().unique().to_pylist()
        self.nouns = set(filter(rules.knows, used)) if self.sources.any() else set()
        self._filled: dict[tuple[Template, str], tuple[str, str] | None] = {}

    def _template(self, row: dict[str, Any]) -> Template | None:
        if row["method"] != "color" or len(row["nouns"]) != 1:
            return None
        start = prefix_length(words(row["question"]), row["question_type"])
        return template_of(row["question"], row["nouns"][0], self._rules.detections.lexicon, start)

    def __call__(
        self, image: str, fitting: Iterable[int], asked: Container[str], composed: Container[str]
    ) -> Iterator[tuple[int, str, str]]:
        """(source, question, noun) for each new question made from those `fitting` the image. The rest are keys."""
        colored = [n for n in self._rules.detections[image] if n in self.nouns and self._rules.color(image, n)]
        sources: dict[Template, int] = {}
        for source in fitting if colored else ():
            if template := self._templates[source]:
                sources.setdefault(template, source)
        made: set[str] = set()
        for template, source in sources.items():
            for noun in colored:
                if (filled := self._fill(template, noun)) and not any(
                    filled[1] in keys for keys in (asked, composed, made)
                ):
                    made.add(filled[1])
                    yield source, filled[0], noun

    def _fill(self, template: Template, noun: str) -> tuple[str, str] | None:
        if (template, noun) not in self._filled:
            question = template.fill(noun)
            allowed = question and (self._allow_sensitive or not is_sensitive(question))
            self._filled[template, noun] = (question, question_key(question)) if question and allowed else None
        return self._filled[template, noun]
