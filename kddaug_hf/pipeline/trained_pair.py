"""Training KDDAug's two teachers: one LMH-CSS model, with its bias branch and without."""

import shutil
from pathlib import Path

from kddaug_hf.digests import digest
from kddaug_hf.errors import KddaugError
from kddaug_hf.hardware import processes
from kddaug_hf.models.storage import StoredModel, require_model_folder
from kddaug_hf.progress import log
from kddaug_hf.settings.augmenting import AugmentSettings
from kddaug_hf.settings.training import TrainSettings
from kddaug_hf.steps.perception import require_detected
from kddaug_hf.steps.training_set import TrainingSet
from kddaug_hf.students.updn.word_vectors import chosen_source, source_revision
from kddaug_hf.training.run import VERSION, train_on_rows

FOLDER = "teacher"


def train_pair(data: TrainingSet, settings: AugmentSettings) -> Path:
    """The corpus's teacher folder, with a model trained on all but the audit's images. One that fits is reused."""
    corpus, folder = data.corpus, data.corpus.folder / FOLDER
    require_model_folder(folder)
    require_detected(corpus, "features", settings.models)
    inputs = digest(
        [corpus.digest(config) for config in ("original", "features", "objects")],
        settings.fit,
        corpus.object_names(),
        source_revision(chosen_source(settings.fit.word_vectors)),
        data.nouns_identity,
        data.audit_images,
        VERSION,
    )
    earlier = StoredModel(folder).record
    if earlier and "inputs" not in earlier:
        raise KddaugError(f"{folder} holds a model of your own; name it with --teacher, or move it away.")
    processes().wait_for_everyone()
    if earlier.get("inputs") == inputs:
        log.info("Reusing the teacher in %s.", folder)
        return folder

    if earlier and processes().is_main_process:  # It may have taken hours, and configs name it.
        kept = shutil.copytree(folder, f"{folder}-{digest(earlier)[:8]}", dirs_exist_ok=True)
        log.info("The earlier teacher, which had other settings or data, is now in %s.", kept)
    log.info("Training the LMH-CSS teacher pair.")
    rows = data.rows.filter(~data.in_audit)
    notes = {"inputs": inputs, "unseen": digest(data.audit_images)}
    train_on_rows(corpus, rows, folder, TrainSettings(**settings.fit.values(), model="css"), notes, score=True)
    if StoredModel(folder).record.get("inputs") != inputs:
        raise KddaugError(f"Another run replaced the teacher in {folder} meanwhile; run this command again.")
    return folder
