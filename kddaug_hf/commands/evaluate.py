"""`kddaug evaluate`: a model's accuracy on a split."""

from pathlib import Path
from typing import Any

from kddaug_hf.commands.score import corpus_split, require_answers, score_rows
from kddaug_hf.corpus.features import FeatureStore
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.errors import KddaugError
from kddaug_hf.models.predictor import Predictor
from kddaug_hf.models.storage import load_model
from kddaug_hf.settings import EvaluateSettings


def evaluate(model: str | Path, corpus: str | Path, **options: Any) -> dict[str, Any]:
    """Accuracy in percent, overall and by answer type. `options` are `EvaluateSettings`."""
    settings, source = EvaluateSettings(**options), Corpus(corpus)
    split, rows = corpus_split(source, settings.split)
    require_answers(split, rows)
    features = FeatureStore(source)
    predictor = Predictor(load_model(model, features.size), features, settings.precision)
    if settings.bias_branch and not predictor.has_bias_branch:
        raise KddaugError(f"{model} has no bias branch; only `--model lmh` and `--model css` train one.")
    return score_rows(predictor.predict(rows, in_domain=settings.bias_branch), split, rows, settings.official)
