"""Giving pairs their rule's answer."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.arrays import factorize
from kddaug_hf.corpus.schema import ROW_SCHEMA, with_columns
from kddaug_hf.text.questions import question_key
from kddaug_hf.transforms.base import Transform
from kddaug_hf.transforms.rules import RULE_METHODS, Rules

_KEPT, _UNANSWERED, _CONTRADICTED = range(3)


class InitialAnswers(Transform):
    """Puts the initial answer of colour, number and "what" pairs in `labels` and `scores`.

    It drops those for which the rule gives nothing, or which a human answer contradicts. Other pairs pass.
    """

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        super().__init__(rules.identity)

    def apply(self, rows: pa.Table) -> pa.Table:
        # A colour or a count depends only on the image and the noun, so many pairs share one look-up.
        own_question = pc.if_else(pc.equal(rows["method"], "what"), rows["question"], "")
        subject = pc.binary_join_element_wise(rows["method"], pc.binary_join(rows["nouns"], "|"), own_question, "|")
        (image, _), (topic, topics) = factorize(rows["image_id"]), factorize(subject)
        _, first, case = np.unique(image * len(topics) + topic, return_index=True, return_inverse=True)

        labels, fates = [], []
        for row in rows.select(["image_id", "method", "nouns", "question"]).take(first).to_pylist():
            answers, fate = None, _KEPT
            if row["method"] in RULE_METHODS:
                answers = self.rules.answers(
                    row["image_id"], row["method"], row["nouns"], question_key(row["question"])
                )
                if not answers:
                    fate = _UNANSWERED
                elif self.rules.contradicted(row["image_id"], row["method"], row["nouns"][0], answers[0]):
                    fate = _CONTRADICTED
            labels.append(answers)
            fates.append(fate)

        fate_of = np.array(fates, np.int8)[case]
        self.tally.dropped["the rule gives no answer"] += int((fate_of == _UNANSWERED).sum())
        self.tally.dropped["a human answer on the image contradicts the rule"] += int((fate_of == _CONTRADICTED).sum())
        columns: dict[str, list[object]] = {
            "answer": [answers[0] if answers else None for answers in labels],
            "labels": [*labels],
            "scores": [[1.0] * len(answers) if answers else None for answers in labels],
        }
        kept = fate_of == _KEPT
        return with_columns(
            rows.filter(kept),
            **{
                name: pa.array(values, ROW_SCHEMA.field(name).type).take(case[kept]) for name, values in columns.items()
            },
        )
