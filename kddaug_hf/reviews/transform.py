"""A corpus's reviews as a transform, for rows that are not stored in it."""

import pyarrow as pa

from kddaug_hf.corpus.schema import ORIGINAL
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.digests import digest
from kddaug_hf.reviews.verdicts import Reason, Verdicts, with_changes
from kddaug_hf.transforms.base import Transform


class Review(Transform):
    """Drops the rows that the reviewers of `corpus` dropped, and gives the others the answers that they settled on.

    `augment` ends with the same step, so a recipe need not list it.

        reviewed = rows.map(Review(corpus), batched=True)
    """

    def __init__(self, corpus: Corpus) -> None:
        self._verdicts = Verdicts(corpus)
        answers = {pair: decision.answer for pair, decision in self._verdicts.answers.items()}
        questions = [sorted(self._verdicts.dropped_questions), sorted(self._verdicts.dropped_sources)]
        source = corpus.configs.get(ORIGINAL, {}).get("identity")
        super().__init__(digest(answers, self._verdicts.removed, questions, source))

    def apply(self, rows: pa.Table) -> pa.Table:
        changes = self._verdicts.changes(rows)
        self.tally.dropped.update(str(change) for change in changes.values() if isinstance(change, Reason))
        return with_changes(rows, changes)
