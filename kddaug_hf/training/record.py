"""What a model's folder and card say of how it was made."""

from typing import Any

from kddaug_hf.accuracy import best_answers
from kddaug_hf.corpus.schema import ORIGINAL
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.privacy.records import shareable_source
from kddaug_hf.settings.training import TrainSettings
from kddaug_hf.students.base import Student
from kddaug_hf.training.scoring import ScoredSplit, answered_splits, images_without
from kddaug_hf.training.seen_rows import SeenRows


def training_record(
    student: Student, corpus: Corpus, settings: TrainSettings, phases: list[dict[str, Any]]
) -> dict[str, Any]:
    configs = [ORIGINAL, None if settings.control else settings.augmented, student.needs]
    digests = {config: corpus.digest(config) for config in configs if config}
    source = shareable_source(corpus.manifest["source"])
    return {
        "kind": student.kind,
        **student.describe(corpus),
        "start": None,
        "settings": settings.record(),
        "data": {**corpus.location.record(), "digests": digests, "source": source},
        "phases": [{name: value for name, value in phase.items() if name != "resumed_from"} for phase in phases],
    }


def held_out_scores(student: Student, corpus: Corpus, settings: TrainSettings, seen: SeenRows) -> list[dict[str, Any]]:
    """Its scores on each split but the training split, if the corpus has that split's answers and images."""
    scores = []
    for split in answered_splits(corpus):
        if images_without(student.needs, corpus, split):
            continue
        scored = ScoredSplit(corpus, split, seen=seen.among(corpus, split))
        for variant in filter(None, [student, student.with_bias_branch()]):
            answers = best_answers(variant.teacher(corpus, settings).answer(scored.rows))
            about = {"bias_branch": variant is not student, "digest": corpus.digest(ORIGINAL, split)}
            scores.append(scored.scores(answers) | about)
    return scores
