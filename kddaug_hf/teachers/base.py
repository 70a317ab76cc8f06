"""What a teacher is."""

from typing import NamedTuple, Protocol

import pyarrow as pa


class Candidate(NamedTuple):
    """One possible answer. Its `probability` is NaN if the teacher gives none."""

    answer: str
    probability: float


class Teacher(Protocol):
    """Answers questions about a corpus's images.

    `identity` must change whenever its answers would. `needs` is the config that it looks at: `images`, `features`
    or `grid`.
    """

    identity: str
    needs: str

    def answer(self, pairs: pa.Table) -> list[list[Candidate]]:
        """A few answers for each pair, best first; none if it declines. `pairs` has the columns of question rows."""
