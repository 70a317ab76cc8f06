"""One comparison: students, the models to read them against, and each config's gain."""

from collections import defaultdict
from functools import cached_property
from typing import Any

import numpy as np

from kddaug_hf.accuracy import best_answers
from kddaug_hf.arrays import factorize
from kddaug_hf.comparing.students import CONTROL, Answers, ComparedStudents
from kddaug_hf.comparing.teachers import teachers_at_hand
from kddaug_hf.comparing.timing import answering_cost
from kddaug_hf.comparing.verdict import outcome, paired_gain
from kddaug_hf.corpus.schema import ORIGINAL
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.corpus.targets import Prior
from kddaug_hf.progress import log
from kddaug_hf.report.comparison import SIDES, summarise
from kddaug_hf.settings.names import public_name
from kddaug_hf.settings.training import CompareSettings, StudentSettings, TrainSettings
from kddaug_hf.students.kinds import with_default_model
from kddaug_hf.teachers.kinds import load_teacher
from kddaug_hf.training.scoring import ScoredSplit

Sides = dict[str, ScoredSplit]  # Where `in_domain` and `out_of_distribution` are measured; one may be missing.
Run = dict[str, list[str]]  # One model's answers on each side.


class Comparison:
    """The two `sides` may be in different corpora, each of which then has students of its own."""

    def __init__(self, sides: Sides, configs: list[str], settings: CompareSettings) -> None:
        self.sides, self.configs, self.settings = sides, configs, settings
        self.seeds = range(settings.seed, settings.seed + settings.seeds)
        self.corpora = list(dict.fromkeys(scored.corpus for scored in sides.values()))
        self.students: dict[TrainSettings, dict[Corpus, ComparedStudents]] = defaultdict(dict)
        for model in settings.model or [None]:
            chosen = with_default_model(self.corpora[0], TrainSettings(**settings.only(StudentSettings), model=model))
            for corpus in self.corpora:
                splits = [scored for scored in sides.values() if scored.corpus is corpus]
                self.students[chosen][corpus] = ComparedStudents(corpus, splits, configs, chosen, settings.alone)

    @cached_property
    def references(self) -> list[tuple[str, dict[Corpus, str]]]:
        """The `untuned` models and the `teacher`s, each with what it is called in each corpus."""
        if not self.settings.teachers:
            return []
        found = []
        for chosen, by_corpus in self.students.items():
            if by_corpus[self.corpora[0]].kind.is_pretrained:
                found.append(("untuned", dict.fromkeys(self.corpora, str(chosen.model))))
        teachers = [teachers_at_hand(corpus, self.configs) for corpus in self.corpora]
        for names in zip(*teachers, strict=False):
            found.append(("teacher", dict(zip(self.corpora, names, strict=True))))
        return found

    def expected_seconds(self) -> float:
        seconds = 0.0
        for by_corpus in self.students.values():
            seconds += sum(students.expected_seconds(self.seeds) for students in by_corpus.values())
        for _, names in self.references:
            for scored in self.sides.values():
                seconds += sum(answering_cost(self._teacher(names, scored), scored.rows))
        return seconds

    def entries(self) -> list[dict[str, Any]]:
        """The rows of the table."""
        entries = []
        for chosen, by_corpus in self.students.items():
            entries += self._student_entries(chosen, by_corpus)
        for name, names in self.references:
            model = public_name(names[self.corpora[0]]).partition("@")[0]
            log.info("Scoring %s, as `%s`.", model, name)
            run = {side: best_answers(self._teacher(names, s).answer(s.rows)) for side, s in self.sides.items()}
            entries.append(self._entry(name, None if model == name else model, [run]))
        prior = {side: Prior(s.corpus.table()).guess(s.rows["question_type"]) for side, s in self.sides.items()}
        return [*entries, self._entry("prior", None, [prior])]

    def _teacher(self, names: dict[Corpus, str], scored: ScoredSplit) -> Any:
        return load_teacher(names[scored.corpus], scored.corpus, self.settings).teacher

    def _student_entries(
        self, chosen: TrainSettings, by_corpus: dict[Corpus, ComparedStudents]
    ) -> list[dict[str, Any]]:
        runs: dict[str, list[Run]] = defaultdict(list)
        for seed in self.seeds:
            answers: dict[Corpus, dict[str, Answers]] = {c: found.answers(seed) for c, found in by_corpus.items()}
            for name in answers[self.corpora[0]]:
                runs[name].append({side: answers[s.corpus][name][s.split] for side, s in self.sides.items()})
        model = _label(chosen)
        return [self._entry(name, model, found) | self._gain(name, runs) for name, found in runs.items()]

    def _entry(self, name: str, model: str | None, runs: list[Run]) -> dict[str, Any]:
        scores = [{side: self.sides[side].scores(run[side]) if side in run else None for side in SIDES} for run in runs]
        return {"name": name, "model": model, **summarise(scores)}

    def _gain(self, name: str, runs: dict[str, list[Run]]) -> dict[str, Any]:
        """Over the better of the two students without new rows, on the test split if there is one."""
        if name in (ORIGINAL, CONTROL):
            return {}
        side, scored = list(self.sides.items())[-1]
        row_scores = {
            student: np.mean([scored.row_scores(run[side]) for run in runs[student]], axis=0)
            for student in (name, CONTROL, ORIGINAL)
        }
        basis = max(CONTROL, ORIGINAL, key=lambda student: row_scores[student].mean())
        images, distinct = factorize(scored.kept["image_id"])
        gain = paired_gain(row_scores[name] - row_scores[basis], images)
        over = {"name": basis, "split": scored.split, "pictures": len(distinct)}
        return {"gain": gain, "gain_over": over, "outcome": outcome(gain, len(distinct))}


def _label(settings: TrainSettings) -> str:
    record = settings.record()
    return record["student"].rpartition(":")[2] if record["student"] else record["model"]
