"""A model that `kddaug train` or `augment` saved, as a teacher."""

from dataclasses import replace
from pathlib import Path

from kddaug_hf.corpus.store import Corpus
from kddaug_hf.hub.location import split_pinned
from kddaug_hf.models.storage import StoredModel
from kddaug_hf.settings.training import ModelSettings
from kddaug_hf.students.fitted import FittedStudent
from kddaug_hf.students.kinds import is_student, open_teacher, stored_kind
from kddaug_hf.teachers.base import LoadedTeacher, TeacherKind
from kddaug_hf.teachers.cache import with_cache
from kddaug_hf.teachers.fitting import held_out_answers
from kddaug_hf.teachers.recorded import RecordedAnswers


def _matches(name: str) -> bool:
    return bool(Path(name).is_dir() or split_pinned(name)) and is_student(StoredModel(name))


def _needs(name: str) -> str:
    stored = StoredModel(name)
    return "features" if stored.record.get("student") else stored_kind(stored, ModelSettings()).needs


def _load(name: str, corpus: Corpus, settings: ModelSettings) -> LoadedTeacher:
    stored = StoredModel(name)
    if not stored.record.get("student"):  # --student names the class of another of the teachers.
        settings = replace(settings, student=None)
    teacher = with_cache(open_teacher(stored, corpus, settings), corpus)
    held_out = None
    if stored.record.get("kind") == FittedStudent.kind:
        answers = held_out_answers(stored.folder)
        held_out = RecordedAnswers(teacher.identity, answers.question_ids, answers.mixed)
    return LoadedTeacher(teacher, stored.describe(), stored.record.get("unseen"), held_out)


KIND = TeacherKind("stored", _matches, _needs, _load, is_saved_model=True)
