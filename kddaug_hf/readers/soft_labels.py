"""From people's answers to soft labels."""

import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.arrays import count_values
from kddaug_hf.corpus.schema import MAX_LABELS, with_columns
from kddaug_hf.text.answers import commonest_spellings, normalize, soft_labels, trim


def add_soft_labels(splits: dict[str, pa.Table]) -> dict[str, pa.Table]:
    """Fill `labels` and `scores`, and spell each answer as most people did, in the training split if it is there."""
    spellings = {
        name: commonest_spellings(count_values(pc.list_flatten(t["human_answers"]))) for name, t in splits.items()
    }
    return {
        name: pa.concat_tables(
            _label(rows.slice(start, 20_000), spellings[name] | spellings.get("train", {}))
            for start in range(0, len(rows), 20_000)
        )
        for name, rows in splits.items()
    }


def _label(rows: pa.Table, spelling: dict[str, str]) -> pa.Table:
    if rows["answer"].null_count:
        return rows
    answers, labels, scores = [], [], []
    for best, given in zip(rows["answer"].to_pylist(), rows["human_answers"].to_pylist(), strict=True):
        soft, form = soft_labels(given, best), normalize(best)
        answers.append(spelling[form] if form and form in spelling else trim(best))
        labels.append([spelling[label] for label in soft][:MAX_LABELS])
        scores.append(list(soft.values())[:MAX_LABELS])
    return with_columns(rows, answer=answers, labels=labels, scores=scores)
