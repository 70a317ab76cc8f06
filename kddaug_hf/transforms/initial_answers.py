"""Giving pairs their rule's answer."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.arrays import factorize, text_records
from kddaug_hf.corpus.schema import ROW_SCHEMA, with_columns
from kddaug_hf.digests import digest
from kddaug_hf.transforms.base import Transform
from kddaug_hf.transforms.rules import Rules

_KEPT, _UNANSWERED, _CONTRADICTED = range(3)


class InitialAnswers(Transform):
    """Puts the answer of the pairs that a rule applies to in `labels` and `scores`. Other pairs pass.

    Where the rule gives nothing, or a human answer contradicts it, the pair is dropped, unless it is among the
    `optional` methods: it then passes without an answer.
    """

    version = 2

    def __init__(self, rules: Rules, optional: Collection[str] = ()) -> None:
        self.rules, self._optional = rules, optional
        super().__init__(digest(rules.identity, sorted(optional)))

    def apply(self, rows: pa.Table) -> pa.Table:
        question, _ = factorize(pc.binary_join_element_wise(rows["method"], rows["question"], "|"))
        asked = rows.select(["question", "method", "nouns"]).take(np.unique(question, return_index=True)[1])
        applies = np.array([self.rules.applies(**row) for row in text_records(asked)], bool)[question]
        # A colour or a count depends only on the image and the noun, so many pairs share one look-up.
        own_question = pc.if_else(
            pc.is_in(rows["method"], pa.array(self.rules.read_the_question)), rows["question"], ""
        )
        subject = pc.binary_join_element_wise(rows["method"], pc.binary_join(rows["nouns"], "|"), own_question, "|")
        (image, _), (topic, topics) = factorize(rows["image_id"]), factorize(subject)
        _, first, case = np.unique((image * len(topics) + topic + 1) * applies, return_index=True, return_inverse=True)

        labels, fates = [], []
        cases = text_records(rows.select(["image_id", "method", "nouns", "question"]).take(first))
        for row, has_rule in zip(cases, applies[first], strict=True):
            answers, fate = None, _KEPT
            if has_rule:
                answers = self.rules.answers(row["image_id"], row["method"], row["nouns"], row["question"])
                if not answers:
                    fate = _UNANSWERED
                elif self.rules.contradicted(row["image_id"], row["method"], row["nouns"][-1], answers[0]):
                    fate = _CONTRADICTED
            labels.append(answers if fate == _KEPT else None)
            fates.append(_KEPT if row["method"] in self._optional else fate)

        fate_of = np.array(fates, np.int8)[case]
        self.tally.drop("the rule gives no answer", rows, fate_of == _UNANSWERED)
        self.tally.drop("a human answer on the image contradicts the rule", rows, fate_of == _CONTRADICTED)
        columns: dict[str, list[object]] = {
            "answer": [answers[0] if answers else None for answers in labels],
            "labels": [answers or None for answers in labels],
            "scores": [[1.0] * len(answers) if answers else None for answers in labels],
        }
        kept = fate_of == _KEPT
        return with_columns(
            rows.filter(kept),
            **{
                name: pa.array(values, ROW_SCHEMA.field(name).type).take(case[kept]) for name, values in columns.items()
            },
        )
