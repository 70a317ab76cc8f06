"""A teacher's answers on disk, so that nothing is asked twice."""

import json
import os
import uuid
from pathlib import Path
from typing import Any

import pyarrow as pa

from kddaug_hf.corpus.pictures import PictureStore
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.digests import digest
from kddaug_hf.errors import KddaugError
from kddaug_hf.progress import bar
from kddaug_hf.teachers.base import Candidate, Classifier, Teacher

_PAIRS_AT_ONCE = 256


class AnswerCache:
    """The answers of the teacher with this `identity`, by picture and question.

    Each process appends lines to a file of its own, so several can share the cache, even over a network file system,
    and a run that is killed loses only the line that it was writing.
    """

    def __init__(self, identity: str, pictures: PictureStore) -> None:
        self._pictures = pictures
        self._folder = pictures.work / "answers" / digest(identity)
        self._name = uuid.uuid4().hex
        self._answers: dict[str, list[Candidate]] = {}
        self._bytes_read: dict[Path, int] = {}

    def keys(self, pairs: pa.Table) -> list[str]:
        """The key of each pair, from its picture's bytes and all that the teacher is told."""
        told = [name for name in ("question", "choices", "context") if name in pairs.column_names]
        rows = pairs.select(["image_id", *told]).to_pylist()
        return [
            digest(self._pictures.digest_of(row["image_id"]), row["question"], row.get("choices"), row.get("context"))
            for row in rows
        ]

    def missing(self, keys: list[str]) -> list[int]:
        """The position of the first of each distinct key that no process has stored an answer for."""
        self._read_new_lines()
        first: dict[str, int] = {}
        for position, key in enumerate(keys):
            if key not in self._answers:
                first.setdefault(key, position)
        return list(first.values())

    def __getitem__(self, key: str) -> list[Candidate]:
        return self._answers[key]

    def store(self, answers: dict[str, list[Candidate]]) -> None:
        """Keep `answers` under their keys. They are on disk when this returns."""
        self._folder.mkdir(parents=True, exist_ok=True)
        with (self._folder / f"{self._name}-{os.getpid()}.jsonl").open("a", encoding="ascii") as file:
            file.write("".join(json.dumps(item) + "\n" for item in answers.items()))
        self._answers |= answers

    def _read_new_lines(self) -> None:
        for path in sorted(self._folder.glob("*.jsonl")):
            with path.open("rb") as file:
                file.seek(self._bytes_read.setdefault(path, 0))
                for line in file:
                    if not line.endswith(b"\n"):  # It is still being written, or its run was killed.
                        break
                    key, candidates = json.loads(line)
                    self._answers.setdefault(key, [Candidate(*candidate) for candidate in candidates])
                    self._bytes_read[path] += len(line)


class CachedTeacher:
    """Asks `teacher` only what it was never asked, a few pictures at a time, and shows the progress."""

    def __init__(self, teacher: Teacher, pictures: PictureStore) -> None:
        self.teacher, self.identity, self.needs = teacher, teacher.identity, teacher.needs
        self._cache = AnswerCache(teacher.identity, pictures)

    def answer(self, pairs: pa.Table) -> list[list[Candidate]]:
        keys, images = self._cache.keys(pairs), pairs["image_id"].to_pylist()
        missing = sorted(self._cache.missing(keys), key=images.__getitem__)
        with bar("Asking the teacher", total=len(missing)) as progress:
            for start in range(0, len(missing), _PAIRS_AT_ONCE):
                positions = missing[start : start + _PAIRS_AT_ONCE]
                answers = self.teacher.answer(pairs.take(positions))
                if len(answers) != len(positions):
                    raise KddaugError(f"The teacher gave {len(answers)} lists of answers for {len(positions)} pairs.")
                self._cache.store({keys[i]: _plain(given) for i, given in zip(positions, answers, strict=True)})
                progress.update(len(positions))
        return [self._cache[key] for key in keys]


def _plain(candidates: list[Candidate]) -> list[Candidate]:
    return [Candidate(str(answer), float(probability)) for answer, probability in candidates]


def with_cache(teacher: Any, corpus: Corpus) -> Teacher | Classifier:
    """`teacher`, with its answers cached if it looks at pictures. The others answer faster than a cache is read."""
    if isinstance(teacher, Classifier) or getattr(teacher, "needs", None) != "images":
        return teacher
    return CachedTeacher(teacher, PictureStore(corpus))
