"""The nouns that a question takes for granted."""

from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from kddaug_hf.corpus.schema import with_columns
from kddaug_hf.digests import digest
from kddaug_hf.models.tagger import load_tagger
from kddaug_hf.progress import bar
from kddaug_hf.text.lexicon import COLOR_WORDS, Lexicon
from kddaug_hf.text.questions import WORD, prefix_length, question_type, words
from kddaug_hf.transforms.base import Transform

_SUBJECTS = frozenset({"man", "woman", "person", "people"})
_DETERMINERS = frozenset({"the", "a", "an", "many", "any", "there", "his", "her", "their"})
_ABSTRACT = frozenset(
    """
    photo photograph picture pic image scene shot view frame number amount total color colour kind type sort style
    time day name size thing object item something anything everything nothing someone anyone everyone somebody
    anybody left right top bottom middle center front back side foreground background part way one lot
    """.split()
)


class Nouns(Transform):
    """Fills `nouns`: singular, and under the detector's names. Rows that have nouns are not tagged."""

    def __init__(self, lexicon: Lexicon | None = None) -> None:
        self.lexicon = lexicon or Lexicon()
        self._found: dict[tuple[str, str], list[str]] = {}
        super().__init__(digest(self.lexicon.nouns))

    def apply(self, rows: pa.Table) -> pa.Table:
        questions = rows["question"].to_pylist()
        types, given = (
            rows[name].to_pylist() if name in rows.column_names else [None] * len(rows)
            for name in ("question_type", "nouns")
        )
        keys = [(text, kind or question_type(text)) for text, kind in zip(questions, types, strict=True)]
        new = {key for key, nouns in zip(keys, given, strict=True) if nouns is None} - self._found.keys()
        if new:
            ordered = sorted(new)
            documents = load_tagger().pipe((text for text, _ in ordered), batch_size=256)
            for key, document in zip(ordered, bar("Nouns", documents, total=len(new)), strict=True):
                self._found[key] = self._nouns(document, key[1])
        nouns = [
            self._found[k] if n is None else _once(map(self.lexicon.noun, n)) for k, n in zip(keys, given, strict=True)
        ]
        return with_columns(rows, nouns=nouns)

    def _nouns(self, document: Any, kind: str) -> list[str]:
        in_a_noun = {
            i for token in document if token.tag_.startswith("NN") for i in range(token.idx, token.idx + len(token))
        }
        tagged = [match.start() in in_a_noun for match in WORD.finditer(document.text)]
        text = words(document.text)
        prefix = prefix_length(text, kind)
        # The prefix says what is asked, not what is there, unless it holds the subject: "how many people are".
        nouns = [self.lexicon.noun(word) for word in text[:prefix] if word in _SUBJECTS]
        for first, end, noun in self.lexicon.segments(text, prefix):
            # The tagger takes many a "kite" or "bear" for an adjective or a verb; the detector's list knows better.
            named = end - first > 1 or (first > 0 and text[first - 1] in _DETERMINERS and self.lexicon.knows(noun))
            if end - first == 1 and text[first] in COLOR_WORDS:
                counts = named and not any(tagged[end : end + 1])  # "the orange", but not "the orange cat".
            else:
                counts = named or (tagged[first] and text[first].isalpha() and len(noun) > 1)
            if counts and noun not in _ABSTRACT:
                nouns.append(noun)
        return _once(nouns)


def _once(nouns: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, nouns)))
