"""One config's rows on their way through the review, and the account of what it did to them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.corpus.schema import ROW_SCHEMA, SET_ASIDE, schema_of
from kddaug_hf.digests import digest
from kddaug_hf.reviews.decisions import Action, Decision
from kddaug_hf.reviews.made_rows import RowsDigest
from kddaug_hf.reviews.precision import precision_record
from kddaug_hf.reviews.verdicts import Reason, Verdicts, confirmed_row, with_changes
from kddaug_hf.text.answers import normalize

STEP = "review"
_EXAMPLES = 3


class ReviewedConfig:
    """Read `rows` to its end first; `set_aside`, `record` and `step` then describe what it gave."""

    def __init__(self, name: str, verdicts: Verdicts) -> None:
        self._name = name
        self._verdicts = verdicts
        self._made = RowsDigest()
        self._has_programs = False
        self._decided: set[str] = set()
        self._changes: dict[int, Reason | str] = {}
        self._added: list[dict[str, Any]] = []
        self._examples: dict[str, list[dict[str, str]]] = defaultdict(list)
        self.set_aside: list[pa.Table] = []

    def rows(self, made: Iterable[pa.Table]) -> Iterator[pa.Table]:
        """The reviewed rows, then those that were kept or fixed in this config and are no longer among the `made`."""
        for rows in made:
            rows = rows.select(ROW_SCHEMA.names)
            changes = self._verdicts.changes(rows)
            self._note(rows, changes)
            yield with_changes(rows, changes)
        for decision in self._verdicts.confirmed():
            reviewed_here = any(one.config == self._name for one in self._verdicts.by_pair[decision.question_id])
            if reviewed_here and decision.question_id not in self._decided:
                row = confirmed_row(decision)
                if row["program"] or not self._has_programs:  # A student that runs programs needs one in every row.
                    self._added.append(row)
        self._added.sort(key=lambda row: (row["image_id"], row["question_id"]))
        yield pa.Table.from_pylist(self._added, ROW_SCHEMA)

    def _note(self, rows: pa.Table, changes: dict[int, Reason | str]) -> None:
        start = self._made.rows
        self._made.add(rows)
        self._has_programs |= rows["program"].null_count < len(rows)
        self._decided.update(pc.filter(rows["question_id"], self._verdicts.has_decision(rows)).to_pylist())
        if not changes:
            return
        indices = np.array(list(changes))
        changed = rows.take(indices)
        columns = {"config": [self._name] * len(indices), "position": start + indices}
        columns |= dict(zip(changed.column_names, changed.columns, strict=True))
        self.set_aside.append(pa.table(columns, schema_of(SET_ASIDE)))
        for index, change in changes.items():
            self._changes[start + index] = change
            if isinstance(change, Reason) and len(self._examples[change]) < _EXAMPLES:
                self._examples[change] += rows.select(["image_id", "question", "answer"]).slice(index, 1).to_pylist()

    def _dropped(self) -> Counter[str]:
        return Counter(str(change) for change in self._changes.values() if isinstance(change, Reason))

    def step(self) -> dict[str, Any]:
        """The review as the last of a config's `steps`."""
        dropped = self._dropped()
        return {
            "name": STEP,
            "rows_in": self._made.rows + len(self._added),
            "rows_out": self._made.rows + len(self._added) - dropped.total(),
            "dropped": dict(dropped.most_common()),
            "examples": {str(reason): rows for reason, rows in self._examples.items()},
        }

    def record(self) -> dict[str, Any] | None:
        """The config's `review` in the manifest, or None if no decision concerns it."""
        judged = [
            decision
            for decision in self._verdicts.decisions
            if (decision.config == self._name or decision.question_id in self._decided)
            and (decision.decision is not Action.SAMPLED or self._verdicts.droppers(decision))
        ]
        if not judged and not self._changes:
            return None
        reviewers = dict.fromkeys((decision.reviewer, decision.reviewer_kind) for decision in judged)
        dropped = self._dropped().total()
        return {
            "rows": len({decision.question_id for decision in judged}),
            "reviewers": [{"name": name, "kind": kind} for name, kind in reviewers],
            "precision": self._precision(),
            "made_rows": self._made.rows,
            "dropped": dropped,
            "fixed": len(self._changes) - dropped,
            "added_back": len(self._added),
            "set_aside": len(self._changes),
            # The stored rows need writing again only when this changes.
            "effect": digest(self._changes, self._added) if self._changes or self._added else None,
        }

    def _precision(self) -> dict[str, Any] | None:
        """From the sample of today's rows or, failing that, the last sample of an earlier run."""
        samples: dict[str | None, dict[str, Decision]] = defaultdict(dict)
        for decision in self._verdicts.decisions:
            if decision.decision is Action.SAMPLED and decision.config == self._name:
                samples[decision.sample][decision.question_id] = decision
        present = self._made.digest()
        for sample in [present, *reversed(samples)]:
            marks = [self._was_right(sampled) for sampled in samples.get(sample, {}).values()]
            if judged := len(marks) - marks.count(None):
                return precision_record(marks.count(True), judged, marks.count(None), is_earlier=sample != present)
        return None

    def _was_right(self, sampled: Decision) -> bool | None:
        """None for a row that was passed over. A row on which reviewers disagree counts as wrong."""
        verdicts = self._verdicts
        if sampled.question_id in verdicts.answers:
            return verdicts.answers[sampled.question_id].outcome == normalize(sampled.shown_answer)
        if sampled.question_id in verdicts.removed or verdicts.droppers(sampled):
            return False
        return None
