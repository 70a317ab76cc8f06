"""The card of a model."""

import re
from pathlib import Path
from typing import Any

from huggingface_hub import EvalResult
from huggingface_hub.repocard_data import eval_results_to_model_index

from kddaug_hf.cards.document import render_card
from kddaug_hf.text.answers import ANSWER_TYPES

_TASK = "visual-question-answering"


def model_card(
    record: dict[str, Any], local: Path, remote: Path | None = None, repo: str | None = None, version: str | None = None
) -> str:
    """The card for a model's training `record`, as `repo@version` or as a folder."""
    record = record if "kind" in record else _with_kind(record)
    data, title = record["data"], record["title"]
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
        "tags": ["kddaug"],
        **({"datasets": [data["name"]]} if "commit" in data else {}),
        **({"model-index": eval_results_to_model_index(repo or title, results)} if results else {}),
        **record.get("card_metadata", {}),
    }
    return render_card("model_of_kind.md.jinja", metadata, local, remote, repo=repo, version=version, **record)


def _with_kind(record: dict[str, Any]) -> dict[str, Any]:
    """A version 1 record, with what later ones add."""
    kind = "own" if record.get("student") else "engine" if record["objective"] == "engine" else "updn"
    return {"kind": kind, "title": record.get("student") or record["objective"], "detector": None, **record}
