"""What a teacher is."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

import pyarrow as pa
from torch import Tensor

from kddaug_hf.corpus.store import Corpus
from kddaug_hf.settings.training import ModelSettings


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


@runtime_checkable
class Classifier(Protocol):
    """A teacher with a fixed list of `answers` may give logits for them all, which is much faster than `answer`."""

    identity: str
    answers: list[str]
    has_bias_branch: bool

    def remember(self, questions: Iterable[str]) -> None:
        """Do now whatever depends on these questions alone."""

    def opinion(self, pairs: pa.Table) -> tuple[list[str], Tensor]:
        """Answers, and their logits: (1, pairs, answers), or with a bias branch (2, ...), the in-domain ones first."""


@dataclass(frozen=True)
class LoadedTeacher:
    """A teacher, with the `name` and `revision` that the manifest records.

    `unseen` is a digest of the training images that were kept from it, if that is known. A teacher that took in
    those images afterwards has a stand-in, `held_out`, with the answers that it gave about them before.
    """

    teacher: Teacher | Classifier
    record: dict[str, Any]
    unseen: str | None = None
    held_out: Teacher | None = None


class TeacherKind(NamedTuple):
    """How to recognise one kind of teacher by its name, what it looks at, and how to load it for a corpus."""

    name: str
    matches: Callable[[Any], bool]
    needs: Callable[[Any], str | None]
    load: Callable[[Any, Corpus, ModelSettings], LoadedTeacher]
    is_untuned: bool = False  # Such a teacher was not fitted to the corpus, so every row can audit it.
    is_saved_model: bool = False  # It was trained here, and knows its training rows by heart.
    sends_requests: bool = False  # Each question is a request to a server, which may charge for it.
    is_pretrained: bool = False  # The manifest says so, since its training data may include the corpus.
