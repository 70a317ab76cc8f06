"""What a model's folder and card say of how it was made."""

from typing import Any

from kddaug_hf.accuracy import best_answers, score_rows
from kddaug_hf.corpus.schema import ORIGINAL
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.settings.training import TrainSettings
from kddaug_hf.students.base import Student


def training_record(
    student: Student, corpus: Corpus, settings: TrainSettings, phases: list[dict[str, Any]]
) -> dict[str, Any]:
    configs = [ORIGINAL, None if settings.control else settings.augmented, student.needs]
    digests = {config: corpus.digest(config) for config in configs if config}
    return {
        "kind": student.kind,
        **student.describe(corpus),
        "start": None,
        "settings": settings.record(),
        "data": {**corpus.location.record(), "digests": digests, "source": corpus.manifest["source"]},
        "phases": [{name: value for name, value in phase.items() if name != "resumed_from"} for phase in phases],
    }


def held_out_scores(student: Student, corpus: Corpus, settings: TrainSettings) -> list[dict[str, Any]]:
    """Its scores on each split but the training split, if the corpus has that split's answers and images."""
    scores = []
    for split in corpus.splits():
        rows = corpus.table(ORIGINAL, split)
        if split == "train" or rows["answer"].null_count or images_without(student.needs, corpus, split):
            continue
        for variant in filter(None, [student, student.with_bias_branch()]):
            answers = best_answers(variant.teacher(corpus, settings).answer(rows))
            about = {"bias_branch": variant is not student, "digest": corpus.digest(ORIGINAL, split)}
            scores.append(score_rows(answers, split, rows) | about)
    return scores


def images_without(config: str, corpus: Corpus, split: str) -> list[str]:
    """The images of `split` that have no row in `config`."""
    asked = corpus.table(ORIGINAL, split, ["image_id"])["image_id"].to_pylist()
    return sorted(set(asked).difference(corpus.table(config, columns=["image_id"])["image_id"].to_pylist()))
