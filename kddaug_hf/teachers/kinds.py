"""The kinds of teacher. To add one, write its file and list it here."""

from typing import Any

from kddaug_hf.corpus.store import Corpus
from kddaug_hf.settings.training import ModelSettings
from kddaug_hf.teachers import own, pretrained, server, stored
from kddaug_hf.teachers.base import LoadedTeacher, TeacherKind

# The first that matches a name is taken.
KINDS = [own.KIND, server.KIND, stored.KIND, pretrained.KIND]


def kind_of(name: Any) -> TeacherKind:
    return next(kind for kind in KINDS if kind.matches(name))


def load_teacher(name: Any, corpus: Corpus, settings: ModelSettings) -> LoadedTeacher:
    """The teacher that `name` stands for, ready to answer about the images of `corpus`."""
    kind = kind_of(name)
    kind.needs(name)  # This refuses a name that stands for no model.
    return kind.load(name, corpus, settings)
