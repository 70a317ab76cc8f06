"""Fitting a teacher to a corpus's labelled rows, and finding how good it is on pictures that it has not seen."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from kddaug_hf.arrays import factorize, image_mask
from kddaug_hf.corpus.pictures import PictureStore
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.digests import hashes
from kddaug_hf.hardware import processes
from kddaug_hf.models.answering import weighted_answers
from kddaug_hf.models.storage import StoredModel, require_model_folder, save_model
from kddaug_hf.progress import log
from kddaug_hf.settings.training import TrainSettings
from kddaug_hf.students.fitted import NEIGHBOURS, FittedStudent
from kddaug_hf.students.pretrained.student import PretrainedStudent
from kddaug_hf.teachers.base import Candidate
from kddaug_hf.teachers.fitted import among_choices, best_neighbour_weight, mix, see_untuned
from kddaug_hf.teachers.neighbours import fit_neighbours, known_answers
from kddaug_hf.training.run import train_on_rows
from kddaug_hf.training.seen_rows import SeenRows

_HELD_OUT = "held_out.json"
# The regression's time grows with the cube of this. With more rows, the tuned model gets more of the weight.
_MOST_NEIGHBOURS = 4000


class HeldOutAnswers(NamedTuple):
    """What a fitted teacher and its two parts answer to the rows with these ids, without having seen their pictures."""

    question_ids: list[str]
    mixed: list[list[Candidate]]
    tuned: list[list[Candidate]]
    neighbours: list[list[Candidate]]


def fit_teacher(
    corpus: Corpus,
    rows: pa.Table,
    held_out_images: Collection[str],
    out: Path,
    settings: TrainSettings,
    notes: dict[str, Any] | None = None,
) -> None:
    """Fit a teacher to `rows`, and save it in `out` with `notes` in its record. `settings.model` is a BLIP model.

    The model is tuned without the `held_out_images`. The neighbours use those too, since they can leave out one
    picture at a time. The rows of those images decide the weights, and `held_out_answers` gives their answers.
    """
    require_model_folder(out)
    rows = rows.filter([bool(label) for label in weighted_answers(rows)])
    is_held_out = image_mask(rows, list(held_out_images)).to_numpy()
    tuned_folder = corpus.work / "tuned-teacher"
    tuned = train_on_rows(corpus, rows.filter(~is_held_out), tuned_folder, settings)
    assert isinstance(tuned, PretrainedStudent)
    if processes().is_main_process:
        record = StoredModel(tuned_folder).record | (notes or {})
        _add_neighbours(tuned, corpus, rows, is_held_out, out, record)
    processes().wait_for_everyone()


def held_out_answers(folder: Path) -> HeldOutAnswers:
    """Those of the teacher that `fit_teacher` saved in `folder`."""
    stored = json.loads((folder / _HELD_OUT).read_bytes())
    question_ids = stored.pop("question_ids")
    parts = {name: [[Candidate(*found) for found in row] for row in answers] for name, answers in stored.items()}
    return HeldOutAnswers(question_ids, **parts)


def _add_neighbours(
    tuned: PretrainedStudent, corpus: Corpus, rows: pa.Table, is_held_out: np.ndarray, out: Path, record: dict[str, Any]
) -> None:
    pictures = PictureStore(corpus)
    chosen = _neighbour_rows(rows, is_held_out)
    known = rows.take(chosen)
    log.info("Fitting the neighbours to %s rows.", f"{len(known):,}")
    labels = weighted_answers(known)
    seen = see_untuned(tuned, pictures, known, known_answers(labels))
    neighbours, left_out = fit_neighbours(seen, labels, factorize(known["image_id"])[0])

    held_out = known.filter(is_held_out[chosen])
    by_neighbours = among_choices([left_out[row] for row in np.flatnonzero(is_held_out[chosen])], held_out)
    by_model = [dict(candidates) for candidates in tuned.answerer.answer(pictures, held_out)]
    weight = best_neighbour_weight(by_model, by_neighbours, [dict(label) for label in weighted_answers(held_out)])
    answers = HeldOutAnswers(
        question_ids=held_out["question_id"].to_pylist(),
        mixed=mix(by_model, by_neighbours, weight),
        tuned=mix(by_model, by_neighbours, 0),
        neighbours=mix(by_model, by_neighbours, 1),
    )

    def write_files(folder: Path) -> None:
        tuned.save(folder)
        neighbours.save(folder / NEIGHBOURS)
        SeenRows.of_training(corpus, rows, []).save(folder)
        (folder / _HELD_OUT).write_text(json.dumps(answers._asdict()), encoding="ascii")

    about = {"kind": FittedStudent.kind, "title": f"{record['title']} and neighbours", "neighbour_weight": weight}
    save_model(write_files, out, record | about)


def _neighbour_rows(rows: pa.Table, is_held_out: np.ndarray) -> np.ndarray:
    """The positions of the rows that are kept as neighbours. If some must go, a quarter of the rest are held out."""
    order = np.argsort(hashes(rows["image_id"].to_pylist()), kind="stable")
    held_out = order[is_held_out[order]]
    others = order[~is_held_out[order]]
    held_out = held_out[: max(_MOST_NEIGHBOURS // 4, _MOST_NEIGHBOURS - len(others))]
    return np.sort(np.concatenate([held_out, others[: _MOST_NEIGHBOURS - len(held_out)]]))
