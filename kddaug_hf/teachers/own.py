"""A user's own Python object as a teacher."""

from typing import Any

from kddaug_hf.corpus.store import Corpus
from kddaug_hf.digests import digest
from kddaug_hf.errors import KddaugError
from kddaug_hf.settings.training import ModelSettings
from kddaug_hf.teachers.base import LoadedTeacher, TeacherKind
from kddaug_hf.teachers.cache import with_cache


def _needs(teacher: Any) -> str | None:
    if not hasattr(teacher, "identity") or not (hasattr(teacher, "answer") or hasattr(teacher, "opinion")):
        raise KddaugError(f"A {type(teacher).__name__} cannot teach: it needs `identity`, and `answer` or `opinion`.")
    return getattr(teacher, "needs", None)


def _load(teacher: Any, corpus: Corpus, settings: ModelSettings) -> LoadedTeacher:
    record = {"name": type(teacher).__name__, "revision": digest(teacher.identity)}
    return LoadedTeacher(with_cache(teacher, corpus), record)


KIND = TeacherKind("own", lambda name: not isinstance(name, str), _needs, _load)
