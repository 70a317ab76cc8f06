"""Asking a colour question of an image's other coloured objects."""

import re
from collections.abc import Iterable, Iterator

from kddaug_hf.text.inflection import is_plural
from kddaug_hf.text.lexicon import Lexicon, plural_phrase
from kddaug_hf.text.questions import WORD, prefix_length, question_key, words
from kddaug_hf.text.sensitive import is_sensitive
from kddaug_hf.transforms.rules import Rules

# The text before the noun, the text after it, and whether it is plural.
Template = tuple[str, str, bool]


def template_of(question: str, kind: str, noun: str, lexicon: Lexicon) -> Template | None:
    """`question` with a gap for its `noun`, if that occurs exactly once."""
    text, spans = words(question), [match.span() for match in WORD.finditer(question)]
    found = [(first, end) for first, end, name in lexicon.segments(text, prefix_length(text, kind)) if name == noun]
    if len(found) != 1:
        return None
    first, last = found[0][0], found[0][1] - 1
    many = is_plural(text[last])
    return question[: spans[first][0]], question[spans[last][1] :], "are" in text if many is None else many


class ColorSwap:
    """Rewrites the colour questions among `templates` for any of `nouns`, those that training questions use."""

    def __init__(self, templates: list[Template | None], nouns: set[str], rules: Rules, allow_sensitive: bool) -> None:
        self._templates, self._nouns, self._rules, self._allow_sensitive = templates, nouns, rules, allow_sensitive
        self._filled: dict[tuple[Template, str], tuple[str, str] | None] = {}

    def __call__(self, image: str, fitting: Iterable[int], taken: set[str]) -> Iterator[tuple[int, str, str]]:
        """(source, question, noun) for each new question made from those `fitting` the image. `taken` holds keys."""
        colored = [n for n in self._rules.detections[image] if n in self._nouns and self._rules.color(image, n)]
        sources: dict[Template, int] = {}
        for source in fitting if colored else ():
            if template := self._templates[source]:
                sources.setdefault(template, source)
        for template, source in sources.items():
            for noun in colored:
                if (filled := self._fill(template, noun)) and filled[1] not in taken:
                    taken.add(filled[1])
                    yield source, filled[0], noun

    def _fill(self, template: Template, noun: str) -> tuple[str, str] | None:
        if (template, noun) not in self._filled:
            before, after, many = template
            before = re.sub(r"\ban? $", "an " if noun[0] in "aeiou" else "a ", before)
            question = before + (plural_phrase(noun) if many else noun) + after
            agrees = many or not is_plural(noun.split()[-1])
            allowed = agrees and (self._allow_sensitive or not is_sensitive(question))
            self._filled[template, noun] = (question, question_key(question)) if allowed else None
        return self._filled[template, noun]
