"""`kddaug train`: a student, on original rows and perhaps augmented ones."""

from pathlib import Path
from typing import Any

from kddaug_hf.corpus.features import FeatureStore
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.errors import KddaugError
from kddaug_hf.hardware import processes
from kddaug_hf.models.storage import StoredModel, require_model_folder, require_same_detector, save_model
from kddaug_hf.models.word_vectors import chosen_source
from kddaug_hf.recipes.perception import require_detected
from kddaug_hf.recipes.training_set import TrainingSet
from kddaug_hf.settings import TrainSettings
from kddaug_hf.training.defaults import augmented_phase
from kddaug_hf.training.phases import train_on_augmented, train_on_original
from kddaug_hf.training.record import training_record
from kddaug_hf.training.vocabularies import new_student

_FROM_SCRATCH = ("joint", "alone")


def train(corpus: str | Path, out: str | Path, **options: Any) -> dict[str, Any]:
    """Train a model and save it in the folder `out`. `options` are `TrainSettings`; `student` may also be a class.

    A run that was interrupted continues from its checkpoint. Returns the rows and seconds of each phase.
    """
    settings, out = TrainSettings(**options), Path(out)
    require_model_folder(out)
    source = Corpus(corpus, settings.join)
    schedule, data = _schedule(source, settings), TrainingSet(source)
    features = require_inputs(source, settings)
    rows = data.rows_with_nouns if settings.needs_objects else data.rows

    phases, start = [], None
    settings.word_vectors = None if settings.init or settings.student else chosen_source(settings.word_vectors)
    if settings.init:
        stored, settings.hidden_size = StoredModel(settings.init), None
        require_same_detector(stored, source.configs["features"])
        model = stored.load(features.size, settings.student)
        start = stored.describe(model)
    else:
        model = new_student(source, rows, features, settings)
        if schedule not in _FROM_SCRATCH:
            phases.append(train_on_original(source, features, model, rows, settings.model, settings))
    if schedule:
        configs, phase = augmented_phase(source, schedule, settings)
        model, summary = train_on_augmented(source, features, model, configs, phase, settings)
        phases.append(summary)

    if processes().is_main_process:
        objective, augmented = "updn" if start else settings.model, None if settings.control else settings.augmented
        save_model(model, out, training_record(model, source, features, objective, settings, phases, augmented, start))
    processes().wait_for_everyone()
    return {"model": str(out), "phases": phases}


def require_inputs(corpus: Corpus, settings: TrainSettings) -> FeatureStore:
    """The features that the student reads, made from the pictures first if need be."""
    for config in ("features", "objects") if settings.needs_objects else ("features",):
        require_detected(corpus, config, settings)
    return FeatureStore(corpus)


def _schedule(corpus: Corpus, settings: TrainSettings) -> str | None:
    """How the augmented rows are used, once it is sure that they can be."""
    if not settings.augmented:
        if settings.init or settings.schedule or settings.control:
            raise KddaugError("--init, --schedule and --control are about augmented rows; name those with --augmented.")
        return None
    corpus.require_augmented(settings.augmented)
    schedule = settings.schedule or corpus.configs[settings.augmented]["schedule"]
    if schedule in _FROM_SCRATCH and settings.model != "updn":
        raise KddaugError(
            f"The {schedule} schedule has one phase, with the plain loss; use --model updn or another --schedule."
        )
    return schedule
