"""What a model's folder and card say of how it was made."""

from typing import Any

from kddaug_hf.accuracy import score_rows
from kddaug_hf.corpus.features import FeatureStore
from kddaug_hf.corpus.schema import ORIGINAL
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.models.own_student import OwnStudent
from kddaug_hf.models.predictor import predictor_for
from kddaug_hf.models.storage import Student
from kddaug_hf.settings.training import FitSettings


def training_record(
    model: Student,
    corpus: Corpus,
    features: FeatureStore,
    objective: str,
    settings: FitSettings,
    phases: list[dict[str, Any]],
    augmented: str | None = None,
    start: dict[str, str] | None = None,
) -> dict[str, Any]:
    """The finished model's settings and data, and its scores on the splits that it was not trained on."""
    predictor, scores = predictor_for(model, features, settings.precision), []
    for split in (name for name in corpus.splits() if name != "train"):
        rows = corpus.table(ORIGINAL, split)
        if not rows["answer"].null_count and all(image in features for image in rows["image_id"].unique().to_pylist()):
            for biased in (False, True) if predictor.has_bias_branch else (False,):
                scores.append(
                    score_rows(predictor.predict(rows, biased), split, rows)
                    | {"bias_branch": biased, "digest": corpus.digest(ORIGINAL, split)}
                )
    digests = {config: corpus.digest(config) for config in (ORIGINAL, augmented, features.config) if config}
    made = corpus.configs[features.config]
    return {
        "detector": made["model"] | {"nouns": made.get("vocabulary")} if "model" in made else None,
        "objective": objective,
        "student": type(model.model).__name__ if isinstance(model, OwnStudent) else None,
        "start": start,
        "sizes": {
            "feature_size": model.config.feature_size,
            "hidden_size": model.config.hidden_size,
            "answers": len(model.config.answers),
            "parameters": sum(weights.numel() for weights in model.parameters()),
            "bias_branch": predictor.has_bias_branch,
        },
        "settings": settings.record(),
        "data": {**corpus.location.record(), "digests": digests, "source": corpus.manifest["source"]},
        "phases": [{name: value for name, value in phase.items() if name != "resumed_from"} for phase in phases],
        "scores": scores,
    }
