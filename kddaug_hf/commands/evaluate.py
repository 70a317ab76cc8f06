"""`kddaug evaluate`: a model's accuracy on a split."""

from pathlib import Path
from typing import Any

from kddaug_hf.accuracy import score_rows
from kddaug_hf.atomic import require_replaceable
from kddaug_hf.commands.score import corpus_split, require_answers
from kddaug_hf.corpus.features import FeatureStore
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.errors import KddaugError
from kddaug_hf.exports.vqa import PREDICTIONS_SIGNATURE, write_predictions
from kddaug_hf.models.detector import recorded_detector
from kddaug_hf.models.predictor import predictor_for
from kddaug_hf.models.storage import StoredModel, require_fit
from kddaug_hf.settings.base import command
from kddaug_hf.settings.names import ATTRIBUTES, PIXELS, is_hub_id
from kddaug_hf.settings.training import EvaluateSettings
from kddaug_hf.steps.grids import require_grid
from kddaug_hf.steps.perception import add_regions


@command(EvaluateSettings)
def evaluate(model: str | Path, corpus: str | Path, *, settings: EvaluateSettings) -> dict[str, Any]:
    """Accuracy in percent, overall and by answer type.

    With `predictions`, the split need not have answers; its accuracies are then None.
    """
    source = Corpus(corpus, settings.join)
    wanted = settings.split or ("test" if settings.predictions and "test" in source.splits() else None)
    split, rows = corpus_split(source, wanted)
    if settings.predictions:
        require_replaceable(Path(settings.predictions), PREDICTIONS_SIGNATURE)
    else:
        require_answers(split, rows)
    stored = StoredModel(model)
    student, made_by = stored.load(student=settings.student), stored.record.get("detector")
    if student.store == "grid":
        recorded = made_by["name"] if made_by and "grid" not in source.configs else None
        if recorded and not settings.detector and recorded not in (PIXELS, ATTRIBUTES) and not is_hub_id(recorded):
            raise KddaugError(f"{model} looks through a backbone in a folder named {recorded}; give it as --detector.")
        require_grid(source, settings.detector or recorded, settings.precision)
    elif made_by and "images" in source.configs and _lacks_features(source, made_by["nouns"]):
        add_regions(source, recorded_detector(made_by, settings.detector, settings.precision), ["features"])
    features = FeatureStore(source, student.store)
    require_fit(stored, student, features.size, source.configs[student.store])
    predictor = predictor_for(student, features, settings.precision)
    if settings.bias_branch and not predictor.has_bias_branch:
        raise KddaugError(f"{model} has no bias branch; only `--model lmh` and `--model css` train one.")
    answers = predictor.predict(rows, in_domain=settings.bias_branch)
    if settings.predictions:
        write_predictions(Path(settings.predictions), rows, answers)
    return score_rows(answers, split, rows, settings.official) | {"predictions": settings.predictions}


def _lacks_features(corpus: Corpus, nouns: list[str]) -> bool:
    """Whether it has none, or only those that were made to evaluate a model with other `nouns`."""
    record = corpus.configs.get("features")
    return not record or (record.get("borrowed", False) and record["vocabulary"] != nouns)
