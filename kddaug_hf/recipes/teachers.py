"""The teachers of a run: those that were named, a pair trained here, or the pretrained default."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from transformers import AutoConfig

from kddaug_hf.arrays import image_mask
from kddaug_hf.corpus.pictures import PictureStore
from kddaug_hf.digests import digest, lowest_share
from kddaug_hf.errors import KddaugError
from kddaug_hf.hardware import processes
from kddaug_hf.hub.location import split_pinned
from kddaug_hf.models.picture_teachers import PictureTeacher, picture_teacher
from kddaug_hf.models.predictor import Predictor
from kddaug_hf.models.pretrained import load_part
from kddaug_hf.models.storage import StoredModel, require_model_folder
from kddaug_hf.progress import log
from kddaug_hf.settings.augmenting import AugmentSettings
from kddaug_hf.settings.common import DetectSettings
from kddaug_hf.settings.names import is_hub_id
from kddaug_hf.settings.training import FitSettings, ModelSettings, TrainSettings
from kddaug_hf.steps.perception import require_detected
from kddaug_hf.steps.training_set import TrainingSet
from kddaug_hf.students.kinds import open_teacher
from kddaug_hf.students.updn.word_vectors import chosen_source, source_revision
from kddaug_hf.training.run import VERSION, train_on_rows
from kddaug_hf.transforms.label import Teacher

AUDIT_SHARE = 0.05
FOLDER = "teacher"


@dataclass
class Appointed:
    """A `teacher` with its place in a run, and its `record` for the manifest."""

    teacher: Teacher
    record: dict[str, Any]
    in_domain: bool = False
    may_have_seen_audit: bool = True

    @property
    def sees_pictures(self) -> bool:
        return isinstance(self.teacher, PictureTeacher)


def audit_images(data: TrainingSet) -> list[str]:
    """The training images that are kept from any teacher trained here. They do not depend on the run's seed."""
    return lowest_share(data.images, AUDIT_SHARE, seed=2**40)


def in_audit(data: TrainingSet) -> pa.ChunkedArray:
    return image_mask(data.rows, audit_images(data))


def is_pretrained(name: str | Teacher) -> bool:
    """Whether `name` is a model that looks at pictures, rather than one of ours that reads features."""
    if not isinstance(name, str) or not (is_hub_id(name) or (Path(name) / "config.json").is_file()):
        return False
    ours = load_part(
        AutoConfig, name, "Check its name, or train a teacher on your data with --train-teacher."
    ).model_type.startswith("kddaug")
    if ours and is_hub_id(name) and not split_pinned(name):
        raise KddaugError(f"Name one of the versions of {name}, as in {name}@v1.0.")
    return not ours


def appoint(name: str | Teacher, data: TrainingSet, settings: AugmentSettings, in_domain: bool = False) -> Appointed:
    role = "in-domain teacher" if in_domain else "teacher"
    if not isinstance(name, str):
        record = {"role": role, "name": type(name).__name__, "revision": digest(name.identity)}
        return Appointed(name, record, in_domain)
    if is_pretrained(name):
        pictures = PictureStore(data.corpus)
        pictures.require(data.images)
        teacher = picture_teacher(name, pictures, settings.precision)
        return Appointed(teacher, {"role": f"pretrained {role}", **teacher.record}, in_domain)
    stored = StoredModel(name)
    teacher = open_teacher(stored, data.corpus, ModelSettings(**settings.only(DetectSettings)))
    if not isinstance(teacher, Predictor):
        raise KddaugError(f"{name} cannot teach: a teacher is an UpDn model, or a pretrained VQA model.")
    return Appointed(
        teacher,
        {"role": "teacher pair" if teacher.has_bias_branch else role, **stored.describe()},
        in_domain,
        stored.record.get("unseen") != digest(audit_images(data)),
    )


def train_teacher(data: TrainingSet, settings: AugmentSettings) -> Appointed:
    """An LMH-CSS model, saved in the corpus. With its bias branch and without, it is the paper's two teachers."""
    object.__setattr__(settings, "word_vectors", chosen_source(settings.word_vectors))
    corpus, fit = data.corpus, FitSettings(**settings.only(FitSettings))
    folder = corpus.folder / FOLDER
    require_model_folder(folder)
    require_detected(corpus, "features", settings)
    inputs = digest(
        [corpus.digest(config) for config in ("original", "features", "objects")],
        fit,
        corpus.object_names(),
        source_revision(settings.word_vectors),
        data.nouns_identity,
        VERSION,
    )
    earlier = StoredModel(folder).record
    if earlier and "inputs" not in earlier:
        raise KddaugError(f"{folder} holds a model of your own; name it with --teacher, or move it away.")
    reusable = earlier.get("inputs") == inputs
    processes().wait_for_everyone()
    if reusable:
        log.info("Reusing the teacher in %s.", folder)
    else:
        log.info("Training the LMH-CSS teacher pair.")
        if earlier and processes().is_main_process:  # It may have taken hours, and configs name it.
            kept = shutil.copytree(folder, f"{folder}-{digest(earlier)[:8]}", dirs_exist_ok=True)
            log.info("The earlier teacher, which had other settings or data, is now in %s.", kept)
        rows = data.rows.filter(pc.invert(in_audit(data)))
        notes = {"inputs": inputs, "unseen": digest(audit_images(data))}
        train_on_rows(corpus, rows, folder, TrainSettings(**fit.values(), model="css"), notes, score=True)
    if StoredModel(folder).record.get("inputs") != inputs:
        raise KddaugError(f"Another run replaced the teacher in {folder} meanwhile; run this command again.")
    return appoint(str(folder.resolve()), data, settings)
