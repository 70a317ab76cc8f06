"""The steps that several recipes share."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.corpus.targets import labels_of
from kddaug_hf.pipeline.forecast import Forecast, asking
from kddaug_hf.pipeline.funnel import Funnel
from kddaug_hf.pipeline.recipe import Step
from kddaug_hf.pipeline.run import Run
from kddaug_hf.pipeline.shards import Shards
from kddaug_hf.reviews.verdicts import reviewer_rows
from kddaug_hf.transforms import RankInitialAnswers, Rules, Screen, SkipMethods


def budget(run: Run) -> int:
    """The most new rows that `balanced` makes for all the images."""
    return max(round(run.settings.pairs.growth * len(run.data.rows)), run.settings.max_rows or 0, 1)


def _screen(run: Run, rows: Shards) -> Shards:
    known_answers = labels_of(run.data.rows) + labels_of(reviewer_rows(run.corpus))
    return rows.map("screen", Screen(run.labelling.min_confidence or 0, known_answers))


def _rank(run: Run, pairs: Shards) -> Shards:
    return pairs.map("rank", RankInitialAnswers(pairs.tables(), run.relevance, run.plan.kept_initial_share))


def _forecast_sample(run: Run, before: Forecast) -> Forecast:
    return replace(before, rows=min(before.rows, run.settings.max_rows or before.rows))


def _skip_methods(run: Run, pairs: Shards) -> Shards:
    return pairs.map("skip methods", SkipMethods(run.settings.pairs.skip_method))


SKIP_METHODS = Step(
    _skip_methods,
    needed=lambda run: bool(run.settings.pairs.skip_method),
    forecast=lambda run, before: replace(before, rows_are="at most"),
)
RANK = Step(_rank, needed=lambda run: run.plan.kept_initial_share < 1)
LABEL = Step(Run.label, forecast=lambda run, before: asking(run, before, "label", before.rows))
SCREEN = Step(_screen)
SAMPLE = Step(Run.sample, forecast=_forecast_sample)


def count_nouns(run: Run, rules: Rules, funnel: Funnel) -> None:
    nounless = sum(not row["nouns"] for row in rules.records(run.data.rows_with_nouns))
    dropped = {"the question has no nouns": nounless}
    funnel.count("nouns", len(run.data.rows) - nounless, dropped, run.data.tagging_seconds)


def clip_filter(run: Run) -> dict[str, Any]:
    """`Compose`'s keywords for --keep."""
    return {"relevance": run.relevance, "keep": run.plan.kept_share} if run.plan.kept_share < 1 else {}


def by_image(images: pa.Table, tables: list[pa.Table]) -> pa.Table:
    """The rows of `tables` together, in the order of `images`."""
    rows = pa.concat_tables(tables)
    return rows.take(np.argsort(pc.index_in(rows["image_id"], images[0].combine_chunks()).to_numpy(), kind="stable"))
