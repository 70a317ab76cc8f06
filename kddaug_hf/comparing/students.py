"""The students of a comparison. Each is kept in the corpus's work folder, with its answers."""

import gc
import json
import time
from dataclasses import replace
from pathlib import Path

from kddaug_hf.accuracy import best_answers
from kddaug_hf.atomic import WORK, atomic_file, lock_for_creation
from kddaug_hf.comparing.timing import answering_cost, training_cost
from kddaug_hf.corpus.schema import ORIGINAL
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.digests import digest
from kddaug_hf.errors import KddaugError, some
from kddaug_hf.hardware import compute_dtype, processes
from kddaug_hf.models.storage import StoredModel
from kddaug_hf.progress import log
from kddaug_hf.settings.training import TrainSettings
from kddaug_hf.students.kinds import load_student, named_kind
from kddaug_hf.training.run import VERSION, train_student
from kddaug_hf.training.schedules import augmented_phase, with_options, with_schedule
from kddaug_hf.training.scoring import ScoredSplit, images_without

CONTROL = "control"
_NO_EFFECT = ("join", "server_requests")  # Options that do not change a student.
Answers = dict[str, list[str]]  # By split.


class ComparedStudents:
    """The students of one kind on one corpus: `original`, `control`, and one for each config, or two with `alone`.

    What would be refused an hour into the training is refused when this is made.
    """

    def __init__(
        self, corpus: Corpus, splits: list[ScoredSplit], configs: list[str], settings: TrainSettings, alone: bool
    ) -> None:
        self.corpus, self.splits, self.configs, self.settings = corpus, splits, configs, settings
        self.kind = named_kind(settings)
        self.variants = {ORIGINAL: replace(settings, schedule=None)}
        for config in configs:
            self.variants[config] = with_schedule(self.kind, corpus, replace(settings, augmented=config))
            if alone:
                self.variants[f"{config} alone"] = replace(settings, augmented=config, schedule="alone")
        for variant in self.variants.values():
            self.kind.prepare(corpus, variant)
        for scored in splits:
            if lacking := images_without(self.kind.needs, corpus, scored.split):
                raise KddaugError(f"The corpus has no {self.kind.needs} for image {some(lacking)}.")
        self._source_revision = self.kind.source_revision(settings)

    def answers(self, seed: int) -> dict[str, Answers]:
        """Each student's answers, by its name. Those that are not finished yet are trained now."""
        variants = {name: replace(settings, seed=seed) for name, settings in self.variants.items()}
        models = {name: self._trained(name, settings) for name, settings in variants.items()}
        longest = max(self.configs, key=lambda config: sum(_steps(models[config])))
        control = models[ORIGINAL]
        if _steps(models[longest]) != _steps(control):
            control = self._trained(CONTROL, replace(variants[longest], control=True))
        in_order = {ORIGINAL: models[ORIGINAL], CONTROL: control} | models
        return {name: {s.split: self._answers(model, s) for s in self.splits} for name, model in in_order.items()}

    def expected_seconds(self, seeds: range) -> float:
        """For the seeds that have an unfinished student."""
        left = [seed for seed in seeds if not self._is_finished(seed)]
        if not left:
            return 0
        corpus, settings, rows = self.corpus, self.settings, self.corpus.table()
        started = time.monotonic()
        student = self.kind.new(corpus, rows, settings)
        loading_seconds = time.monotonic() - started
        first = with_options(student.first_phase(settings, len(rows)), settings)
        # All the students of a seed share one first phase, and the control is as long as the longest other.
        seen = [first.rows_seen(len(rows))]
        for variant in list(self.variants.values())[1:]:
            configs, phase = augmented_phase(student, corpus, variant)
            seen.append(phase.rows_seen(sum(corpus.require(config)["rows"] for config in configs)))
        rows_seen = sum(seen) + max(seen[1:])

        training = training_cost(student, corpus, first, settings)
        seconds = len(left) * rows_seen * training.each_time
        teacher = student.teacher(corpus, settings)
        answering = [answering_cost(teacher, scored.rows) for scored in self.splits]
        for_each_student = loading_seconds + sum(cost.each_time for cost in answering)
        unshared_seconds = len(left) * (len(self.variants) + 1) * for_each_student
        if self.kind.needs == "images":
            held_out = sum(len(scored.rows["image_id"].unique()) for scored in self.splits)
            seconds += training.once * max(corpus.require("images")["rows"] - held_out, 0)
            unshared_seconds += sum(cost.once for cost in answering)
        return seconds / processes().num_processes + unshared_seconds

    def _free_earlier_students(self) -> None:
        """Their weights take gigabytes, and reference cycles would keep them until Python's next full collection."""
        if self.kind.is_pretrained:
            gc.collect()

    def _is_finished(self, seed: int) -> bool:
        return all(StoredModel(self._folder(replace(s, seed=seed))).record for s in self.variants.values())

    def _folder(self, settings: TrainSettings) -> Path:
        configs = self.corpus.configs
        read = [name for name in (ORIGINAL, self.kind.needs, "objects", settings.augmented) if name in configs]
        inputs = [[self.corpus.digest(name, split) for split in configs[name]["splits"]] for name in read]
        options = {name: value for name, value in settings.values().items() if name not in _NO_EFFECT}
        key = digest(VERSION, inputs, options, self._source_revision, compute_dtype(settings.precision))
        return self.corpus.work / "students" / key

    def _trained(self, name: str, settings: TrainSettings) -> StoredModel:
        folder = self._folder(settings)
        is_finished = bool(StoredModel(folder).record)
        processes().wait_for_everyone()
        if not is_finished:
            self._free_earlier_students()
            log.info("Training the student `%s` with seed %d.", name, settings.seed)
            train_student(self.corpus, folder, settings, score=False)
        return StoredModel(folder)

    def _answers(self, model: StoredModel, scored: ScoredSplit) -> list[str]:
        path = model.folder / WORK / f"answers-{scored.split}.json"
        with lock_for_creation(path) as needed:
            if needed:
                self._free_earlier_students()
                teacher = load_student(model, self.settings).teacher(self.corpus, self.settings)
                with atomic_file(path) as temporary:
                    temporary.write_text(json.dumps(best_answers(teacher.answer(scored.rows))), encoding="ascii")
        return json.loads(path.read_bytes())


def _steps(model: StoredModel) -> list[int]:
    return [phase["steps"] for phase in model.record["phases"]]
