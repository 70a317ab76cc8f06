"""`kddaug train`: a student, on original rows and perhaps augmented ones."""

from pathlib import Path
from typing import Any

from kddaug_hf.corpus.features import FeatureStore
from kddaug_hf.corpus.manifest import augmented_configs
from kddaug_hf.corpus.schema import ORIGINAL
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.errors import KddaugError
from kddaug_hf.hardware import processes
from kddaug_hf.models.storage import StoredModel, require_model_folder, require_same_detector, save_model
from kddaug_hf.models.word_vectors import chosen_source
from kddaug_hf.recipes.perception import require_detected
from kddaug_hf.recipes.training_set import TrainingSet
from kddaug_hf.settings import TrainSettings
from kddaug_hf.training.defaults import finetune_phase, first_phase
from kddaug_hf.training.phases import train_on_augmented, train_on_original
from kddaug_hf.training.record import training_record
from kddaug_hf.training.vocabularies import new_model


def train(corpus: str | Path, out: str | Path, **options: Any) -> dict[str, Any]:
    """Train a model and save it in the folder `out`. `options` are `TrainSettings`.

    A run that was interrupted continues from its checkpoint. Returns the rows and seconds of each phase.
    """
    settings, out = TrainSettings(**options), Path(out)
    require_model_folder(out)
    source = Corpus(corpus, settings.join)
    schedule, data = _schedule(source, settings), TrainingSet(source)
    needs_nouns = settings.model == "css" and not settings.init
    for config in ("features", "objects") if needs_nouns else ("features",):
        require_detected(source, config, settings)
    features, rows = FeatureStore(source), data.rows_with_nouns if needs_nouns else data.rows

    phases, start = [], None
    settings.word_vectors = None if settings.init else chosen_source(settings.word_vectors)
    if settings.init:
        stored, settings.hidden_size = StoredModel(settings.init), None
        require_same_detector(stored, source.configs["features"])
        model = stored.load(features.size)
        start = stored.describe(model)
    elif schedule == "joint":
        model = new_model(rows, features.size, settings, bias_branch=False)
    else:
        model, summary = train_on_original(source, features, rows, settings.model, settings)
        phases.append(summary)
    if settings.augmented:
        configs = [settings.augmented] if schedule == "finetune" else [ORIGINAL, settings.augmented]
        count = sum(source.require(config)["rows"] for config in configs)
        phase = (
            first_phase(settings, count, "augmented")
            if schedule == "joint"
            else finetune_phase(settings, len(rows), count)
        )
        model, summary = train_on_augmented(source, features, model, configs, phase, settings)
        phases.append(summary)

    if processes().is_main_process:
        objective = "updn" if start else settings.model
        save_model(
            model, out, training_record(model, source, features, objective, settings, phases, settings.augmented, start)
        )
    processes().wait_for_everyone()
    return {"model": str(out), "phases": phases}


def _schedule(corpus: Corpus, settings: TrainSettings) -> str | None:
    """How the augmented rows are used, once it is sure that they can be."""
    if not settings.augmented:
        if settings.init or settings.schedule:
            raise KddaugError("--init and --schedule say how to train on augmented rows; name those with --augmented.")
        return None
    known = augmented_configs(corpus.configs)
    if settings.augmented not in known:
        cure = f"it has {', '.join(known)}" if known else "`kddaug augment` makes one"
        raise KddaugError(f"{corpus.name} has no augmented config `{settings.augmented}`; {cure}.")
    corpus.require_current(settings.augmented)
    schedule = settings.schedule or corpus.configs[settings.augmented]["schedule"]
    if schedule == "joint" and settings.model != "updn":
        raise KddaugError(
            "The joint schedule has one phase, with the plain loss; use --model updn or another --schedule."
        )
    return schedule
