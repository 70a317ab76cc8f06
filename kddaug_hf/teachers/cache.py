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
from kddaug_hf.models.answering import picture_chunks
from kddaug_hf.models.prompts import asked_rows
from kddaug_hf.teachers.base import Candidate, Classifier, Teacher


class AnswerCache:
    """The answers of the teacher with this `identity`, by picture and question.

    Each process appends lines to a file of its own, so several can share the cache, even over a network file system,
    and a run that is killed loses only the line that it was writing.
    """

    def __init__(self, identity: str, pictures: PictureStore) -> None:
        self.identity = digest(identity, pictures.digest)  # Under one image id, another picture gets other answers.
        self._pictures = pictures
        self._folder = pictures.work / "answers" / digest(identity)
        self._name = uuid.uuid4().hex
        self._answers: dict[str, list[Candidate]] = {}
        self._bytes_read: dict[Path, int] = {}

    def keys(self, pairs: pa.Table) -> list[str]:
        """The key of each pair, from its picture's bytes and all that the teacher is told."""
        return [
            digest(self._pictures.digest_of(image), row["question"], row.get("choices"), row.get("context"))
            for image, row in zip(pairs["image_id"].to_pylist(), asked_rows(pairs), strict=True)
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
    """Asks `teacher` only what it was never asked, and stores its answers after every few pictures."""

    def __init__(self, teacher: Teacher, pictures: PictureStore) -> None:
        self.teacher = teacher
        self.needs = teacher.needs
        self._cache = AnswerCache(teacher.identity, pictures)
        self.identity = self._cache.identity

    def answer(self, pairs: pa.Table) -> list[list[Candidate]]:
        keys = self._cache.keys(pairs)
        missing = self._cache.missing(keys)
        new_pairs = pairs.take(pa.array(missing, pa.int64()))
        for chunk in picture_chunks(new_pairs):
            answers = self.teacher.answer(new_pairs.take(chunk))
            if len(answers) != len(chunk):
                raise KddaugError(f"The teacher gave {len(answers)} lists of answers for {len(chunk)} pairs.")
            self._cache.store({keys[missing[i]]: _plain(given) for i, given in zip(chunk, answers, strict=True)})
        return [self._cache[key] for key in keys]


def _plain(candidates: list[Candidate]) -> list[Candidate]:
    return [Candidate(str(answer), float(probability)) for answer, probability in candidates]


def with_cache(teacher: Any, corpus: Corpus) -> Teacher | Classifier:
    """`teacher`, with its answers cached if it looks at pictures. The others answer faster than a cache is read."""
    if isinstance(teacher, Classifier) or getattr(teacher, "needs", None) != "images":
        return teacher
    return CachedTeacher(teacher, PictureStore(corpus))
