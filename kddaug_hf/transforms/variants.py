"""Choosing the `balanced` recipe's questions, and asking the plain ones about every noun that they fit."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from kddaug_hf.digests import hashes
from kddaug_hf.text.forms import Template, asked_color, template_of
from kddaug_hf.text.inflection import is_mass
from kddaug_hf.text.lexicon import PEOPLE
from kddaug_hf.text.questions import question_key, question_type, words
from kddaug_hf.text.sensitive import sensitive_among
from kddaug_hf.transforms.base import Rows, Tally
from kddaug_hf.transforms.selection import borrowed, select_every_question
from kddaug_hf.transforms.wider_rules import WiderRules

_WORDINGS = 3


def questions_with_variants(
    rows: Rows, rules: WiderRules, seed: int = 0, allow_sensitive: bool = False
) -> tuple[pa.Table, Tally]:
    """Every usable question of the training `rows`, then the plain ones rewritten for the other nouns of those rows."""
    questions, tally = select_every_question(rows, rules, allow_sensitive)
    records = rules.records(rows)
    taken, variants = {row["key"] for row in records}, []
    rewritten = list(_variants([row for row in records if row["can_move"]], rules, seed))
    sensitive = set() if allow_sensitive else sensitive_among(variant["question"] for variant in rewritten)
    for variant in rewritten:
        key = question_key(variant["question"])
        if key not in taken and variant["question"] not in sensitive:
            taken.add(key)
            variants.append(variant)
    return pa.concat_tables([questions, borrowed(variants)]), Tally(tally.kept + len(variants), tally.dropped)


def _variants(records: list[dict[str, Any]], rules: WiderRules, seed: int) -> Iterator[dict[str, Any]]:
    """A noun goes only where people's own use shows it to fit: "a dog" and "dogs", but not "a snow" or "snows"."""
    lexicon, sources = rules.detections.lexicon, defaultdict[str, dict[Template, dict[str, Any]]](dict)
    uses, mentions, fits = Counter[Template](), Counter[str](), defaultdict[str, set[str]](set)
    for row in records:
        for noun in row["nouns"]:
            if template := template_of(row["question"], noun, lexicon):
                mentions[noun] += 1
                fits[noun].update(() if is_mass(noun.split()[-1]) else _gaps(template))
        if (form := rules.form(row["question"], row["nouns"])) and form[0] == row["method"] and _is_sound(*form):
            sources[form[0]].setdefault(form[1], row)
            uses[form[1]] += 1
            fits[row["nouns"][0]].add(form[0])
            if form[0] in ("color", "attribute") and row["nouns"][0] not in PEOPLE:
                fits[row["nouns"][0]].add("colored")
    shown = {noun for image in rules.detections.images for noun in rules.shown(image)}

    for noun in sorted(n for n in shown if mentions[n] > 1 and (lexicon.knows(n) or n in rules.cues.members)):
        for method, templates in sources.items():
            needs = {"colored"} if method in ("color", "attribute") else set()
            needs |= set() if lexicon.knows(noun) else {method}  # "Is there a game?" does not follow from "What game".
            usable = [
                template for template in templates if needs | _gaps(template) <= fits[noun] | _implied(fits[noun])
            ]
            # Common wordings are drawn more often. A colour check needs every colour, to be asked of the true one.
            draws = -np.log((hashes((f"{noun}{template}" for template in usable), seed) + 1.0) / 2.0**64)
            drawn = [usable[i] for i in np.argsort(draws / np.array([uses[template] for template in usable]))]
            if method == "attribute":
                drawn = list({asked_color(template.after): template for template in reversed(drawn)}.values())
            for template in drawn if method == "attribute" else drawn[:_WORDINGS]:
                if question := template.fill(noun):
                    yield templates[template] | {
                        "question": question,
                        "question_type": question_type(question),
                        "nouns": [noun],
                    }


def _gaps(template: Template) -> set[str]:
    """What the gap demands of a noun."""
    return {"plural"} if template.many else {"countable"} if re.search(r"\ban? $", template.before) else set()


def _implied(fits: set[str]) -> set[str]:
    return {"countable"} if "plural" in fits else set()


def _is_sound(form: str, template: Template) -> bool:
    """Whether another noun can take the gap: not in "Is there water?", "Is there skis?" or "How many man?"."""
    verbs = {"is", "are"}.intersection(words(template.before)[-2:])
    agrees = verbs != {"is" if template.many else "are"}
    return (
        template.many and "is" not in words(template.after)
        if form == "number"
        else agrees and (form != "exist" or bool(_gaps(template)))
    )
