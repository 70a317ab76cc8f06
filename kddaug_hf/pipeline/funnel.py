"""The account of a run: rows kept and dropped at each step, with reasons."""

import time
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
from datasets import Dataset

from kddaug_hf.transforms.base import Tally, Transform


class Funnel:
    """Steps appear in the order in which they are first counted."""

    def __init__(self) -> None:
        self._tallies: dict[str, Tally] = defaultdict(Tally)
        self._seconds: dict[str, float] = defaultdict(float)

    @contextmanager
    def timing(self, step: str) -> Iterator[None]:
        started = time.monotonic()
        yield
        self._seconds[step] += time.monotonic() - started

    def count(
        self,
        step: str,
        kept: int,
        dropped: dict[str, int] | None = None,
        seconds: float = 0,
        examples: dict[str, Any] | None = None,
    ) -> None:
        self._seconds[step] += seconds
        self._tallies[step].kept += kept
        self._tallies[step].dropped.update(dropped or {})
        self._tallies[step].examples = (examples or {}) | self._tallies[step].examples

    def extend(self, other: Funnel) -> None:
        """Count the steps of `other` here too."""
        for step, tally in other._tallies.items():
            self.count(step, tally.kept, tally.dropped, other._seconds[step], tally.examples)

    def map(self, step: str, transform: Transform, rows: pa.Table) -> pa.Table:
        """Run `transform` over `rows` through `datasets.map`, as one batch, and count it."""
        transform.tally, output = Tally(), transform.features.arrow_schema.empty_table()
        if len(rows):  # `map` over no rows would lose the columns.
            with self.timing(step):
                dataset = Dataset(rows, fingerprint=uuid.uuid4().hex).with_format("arrow")
                output = dataset.map(
                    transform,
                    batched=True,
                    batch_size=None,
                    features=transform.features,
                    new_fingerprint=uuid.uuid4().hex,
                )[:]
        self.count(step, transform.tally.kept, transform.tally.dropped, examples=transform.tally.examples)
        return output

    def steps(self) -> list[dict[str, Any]]:
        return [
            {
                "name": step,
                "rows_in": tally.kept + tally.dropped.total(),
                "rows_out": tally.kept,
                "dropped": dict((+tally.dropped).most_common()),
                "examples": tally.examples,
                "seconds": round(self._seconds[step], 2),
            }
            for step, tally in self._tallies.items()
        ]


def why_empty(steps: list[dict[str, Any]]) -> str:
    """What each step dropped, in one sentence."""
    accounts = [
        f"{step['name']} kept {step['rows_out']:,} of {step['rows_in']:,} "
        f"({'; '.join(f'{count:,}: {reason}' for reason, count in step['dropped'].items())})"
        for step in steps
        if step["dropped"]
    ]
    return "No new row could be made, so nothing was written: " + ", then ".join(accounts) + "."
