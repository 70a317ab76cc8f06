"""The card of a model."""

import re
from pathlib import Path
from typing import Any

from huggingface_hub import EvalResult
from huggingface_hub.repocard_data import eval_results_to_model_index

from kddaug_hf.cards.document import render_card
from kddaug_hf.text.answers import ANSWER_TYPES

_TITLES = {
    "engine": "Execution engine",
    "rubi": "UpDn with RUBi",
    "css+": "UpDn with LMH and CSS+",
    "updn": "UpDn",
    "lmh": "UpDn with LMH",
    "css": "UpDn with LMH and CSS",
}
_TASK = "visual-question-answering"


def model_card(
    record: dict[str, Any], local: Path, remote: Path | None = None, repo: str | None = None, version: str | None = None
) -> str:
    """The card for a model's training `record`, as `repo@version` or as a folder."""
    data, title = record["data"], record.get("student") or _TITLES[record["objective"]]
    results = [
        EvalResult(
            task_type=_TASK,
            dataset_type=re.sub(r"[^\w./-]", "-", data["name"], flags=re.ASCII),
            dataset_name=data["name"],
            dataset_config="original",
            dataset_split=scores["split"],
            dataset_revision=data.get("commit", scores["digest"]),
            metric_type="accuracy",
            metric_name=f"VQA accuracy ({kind})",
            metric_value=scores[kind],
        )
        for scores in record["scores"]
        for kind in ("overall", *ANSWER_TYPES)
        if scores[kind] is not None and not scores["bias_branch"]
    ]
    metadata = {
        "library_name": "transformers",
        "pipeline_tag": _TASK,
        "tags": ["kddaug"],
        **({"datasets": [data["name"]]} if "commit" in data else {}),
        **({"model-index": eval_results_to_model_index(repo or title, results)} if results else {}),
    }
    return render_card(
        "model.md.jinja",
        metadata,
        local,
        remote,
        title=title,
        repo=repo,
        version=version,
        **{"student": None, "detector": None} | record,
    )
