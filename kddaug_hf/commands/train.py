"""`kddaug train`: a student, on original rows and perhaps augmented ones."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from kddaug_hf.corpus.features import FeatureStore
from kddaug_hf.corpus.schema import ORIGINAL
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.errors import KddaugError
from kddaug_hf.hardware import processes
from kddaug_hf.models.storage import StoredModel, require_fit, require_model_folder, save_model
from kddaug_hf.models.word_vectors import chosen_source
from kddaug_hf.settings.base import command
from kddaug_hf.settings.training import TrainSettings
from kddaug_hf.steps.grids import require_grid
from kddaug_hf.steps.perception import require_detected
from kddaug_hf.steps.training_set import TrainingSet
from kddaug_hf.training.defaults import FROM_SCRATCH, augmented_phase
from kddaug_hf.training.new_models import new_student
from kddaug_hf.training.phases import train_on_augmented, train_on_original
from kddaug_hf.training.record import training_record


@command(TrainSettings)
def train(corpus: str | Path, out: str | Path, *, settings: TrainSettings) -> dict[str, Any]:
    """Train a model and save it in the folder `out`. `student` may also be a class.

    A run that was interrupted continues from its checkpoint. Returns the rows and seconds of each phase.
    """
    out = Path(out)
    require_model_folder(out)
    source = Corpus(corpus, settings.join)
    settings = replace(settings, model=chosen_model(source, settings))
    schedule, data = chosen_schedule(source, settings), TrainingSet(source)
    features = require_inputs(source, settings)
    rows = data.rows_with_nouns if settings.needs_objects else data.rows

    phases, start = [], None
    word_vectors = (
        None
        if settings.init or settings.student or settings.model == "engine"
        else chosen_source(settings.word_vectors)
    )
    settings = replace(settings, word_vectors=word_vectors)
    if settings.init:
        stored = StoredModel(settings.init)
        settings = replace(settings, hidden_size=None)
        model = stored.load(settings.student)
        if model.store != features.config:
            raise KddaugError(
                f"--init {settings.init} is not a model of the kind that --model {settings.model} trains."
            )
        require_fit(stored, model, features.size, source.configs[features.config])
        start = stored.describe(model)
    else:
        model = new_student(source, rows, features, settings)
        if schedule not in FROM_SCRATCH:
            phases.append(train_on_original(source, features, model, rows, settings.model, settings))
    if schedule:
        configs, phase = augmented_phase(source, schedule, settings, model)
        if settings.control and not settings.init:  # It keeps its objective, or it would only unlearn it.
            summary = train_on_original(source, features, model, rows, settings.model, settings, phase)
        else:
            model, summary = train_on_augmented(source, features, model, configs, phase, settings)
        phases.append(summary)

    if processes().is_main_process:
        objective, augmented = (
            "updn" if start and settings.model != "engine" else settings.model,
            None if settings.control else settings.augmented,
        )
        save_model(model, out, training_record(model, source, features, objective, settings, phases, augmented, start))
    processes().wait_for_everyone()
    return {"model": str(out), "phases": phases}


def chosen_model(corpus: Corpus, settings: TrainSettings) -> str:
    """The model that was named; else the engine where there are programs and no region features, and otherwise UpDn."""
    corpus.require(ORIGINAL)
    has_programs = not next(corpus.batches(columns=["program"], rows=1024))[0].null_count
    if settings.model == "engine" and not has_programs:
        raise KddaugError(f"The engine runs programs, and the questions of {corpus.name} have none.")
    return settings.model or (
        "engine" if has_programs and not settings.student and "features" not in corpus.configs else "updn"
    )


def require_inputs(corpus: Corpus, settings: TrainSettings) -> FeatureStore:
    """The features that the student reads, made from the pictures first if need be."""
    if settings.model == "engine":
        require_grid(corpus, settings.backbone, settings.precision)
        return FeatureStore(corpus, "grid")
    for config in ("features", "objects") if settings.needs_objects else ("features",):
        require_detected(corpus, config, settings)
    return FeatureStore(corpus)


def chosen_schedule(corpus: Corpus, settings: TrainSettings) -> str | None:
    """How the augmented rows are used, once it is sure that they can be."""
    if not settings.augmented:
        if settings.init or settings.schedule or settings.control:
            raise KddaugError("--init, --schedule and --control are about augmented rows; name those with --augmented.")
        return None
    corpus.require_augmented(settings.augmented)
    schedule = settings.schedule or corpus.configs[settings.augmented]["schedule"]
    if schedule in FROM_SCRATCH and settings.model not in ("updn", "engine"):
        raise KddaugError(
            f"The {schedule} schedule has one phase, with the plain loss; use --model updn or another --schedule."
        )
    return schedule
