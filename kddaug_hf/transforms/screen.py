"""Dropping labelled pairs whose label cannot be trusted."""

import re
from collections.abc import Collection

import numpy as np
import pyarrow as pa

from kddaug_hf.arrays import factorize
from kddaug_hf.digests import digest
from kddaug_hf.text.answers import answer_type, normalize
from kddaug_hf.transforms.base import Transform

_DENIAL = re.compile(
    r"0|none|n/a|nothing|nobody|neither|nowhere|unknown|unanswerable|unsuitable.*"
    r"|(?:no|not) .*|.*(?:n't|'s not|'re not)\b.*|"
)


class Screen(Transform):
    """Keeps labels that are confident, fit their question, and agree with the detector on what is there.

    Yes and no, where a coin scores a half, need up to twice `min_confidence`. With `known_answers`, a label must be one
    of them: a student should not learn answers that the data never has, such as another word or a count of 0.
    """

    def __init__(self, min_confidence: float = 0.3, known_answers: Collection[str] | None = None) -> None:
        self._min_confidence = min_confidence
        self._known = None
        if known_answers is not None:
            self._known = sorted(
                {normalize(answer, counting) for answer in known_answers for counting in (False, True)}
            )
            self._known += ["yes", "no"]  # Where people gave only one of the two, the other is what a student lacks.
        super().__init__(digest(min_confidence, self._known))

    def apply(self, rows: pa.Table) -> pa.Table:
        codes, answers = factorize(rows["answer"])
        forms = np.array([normalize(answer or "") for answer in answers], str)[codes]
        given = np.array([answer_type(answer or "") for answer in answers], str)[codes]
        denies = np.array([bool(_DENIAL.fullmatch(normalize(answer or ""))) for answer in answers], bool)[codes]
        wanted, method = (rows[name].to_numpy() for name in ("answer_type", "method"))
        counts_none = (wanted == "number") & (forms == "none")
        forms, given = np.where(counts_none, "0", forms), np.where(counts_none, "number", given)
        plain_no = np.isin(forms, ["no", "0"])
        floors = np.where(
            given == "yes/no", min(2 * self._min_confidence, (1 + self._min_confidence) / 2), self._min_confidence
        )
        faults = {
            "the label's confidence is too low": rows["confidence"].to_numpy() < floors,
            "the answer is of another type than the question's": (given != wanted)
            & ((given == "yes/no") | (wanted == "yes/no") | ((method == "number") & (given == "other"))),
            "the answer denies what the question takes for granted": denies & (wanted == "other"),
            "the teacher and the detector disagree on whether the object is there": ((method == "absent") & ~plain_no)
            | (np.isin(method, ["exist", "number"]) & plain_no),
        }
        if self._known is not None:
            faults["nobody gave this answer in the training rows"] = ~np.isin(forms, self._known)
        kept = np.ones(len(rows), bool)
        for reason, faulty in faults.items():
            self.tally.drop(reason, rows, kept & faulty)
            kept &= ~faulty
        return rows.filter(kept)
