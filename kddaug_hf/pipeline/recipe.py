"""A recipe is a list of steps. This runs one, or forecasts it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from kddaug_hf.digests import lowest_share
from kddaug_hf.errors import KddaugError
from kddaug_hf.pipeline.forecast import Forecast
from kddaug_hf.pipeline.plan import Labelling
from kddaug_hf.pipeline.run import Run
from kddaug_hf.pipeline.shards import Shards

_PREVIEW_SURPLUS = 2


@dataclass(frozen=True)
class Step:
    """`apply` maps rows to rows, in runs for which it is `needed`. `forecast` gives its effect to a dry run."""

    apply: Callable[[Run, Shards], Shards]
    needed: Callable[[Run], bool] = lambda run: True
    forecast: Callable[[Run, Forecast], Forecast] = lambda run, before: before


@dataclass(frozen=True)
class Recipe:
    """Makes a config: `make_rows` gives the first rows, and then the `steps` run in order.

    Args:
        name: The name of the config, unless the run gives another.
        make_rows: Gives the first rows, usually unlabelled pairs.
        steps: What is then done to them.
        forecast: What `make_rows` would give. A dry run needs it.
        decide: Plans who answers which pairs. By default, teachers mix in every initial answer.
        budget: The most rows that all the images may get, for a recipe that labels more pairs than it keeps.
            --max-rows then takes only as many images as it needs.
        kept_share: The default for --keep.
        schedule: How `train` uses the rows by default.
        scenes: Whether it answers from scenes, and so takes no teacher.
    """

    name: str
    make_rows: Callable[[Run], Shards]
    steps: Sequence[Step] = ()
    forecast: Callable[[Run], Forecast] | None = None
    decide: Callable[[Run], Labelling] | None = None
    budget: Callable[[Run], int] | None = None
    kept_share: float = 1.0
    schedule: str = "mixed"
    scenes: bool = False


def run_recipe(recipe: Recipe, run: Run) -> Shards:
    """The recipe's rows. A run for a few rows starts on a few images, and doubles them until it has enough."""
    wanted, share = run.settings.max_rows or 0, _first_share(recipe, run)
    while share < 1:
        run.pair_only(lowest_share(run.pairable_images, share, run.settings.seed))
        if (rows := _run_steps(recipe, run)).rows >= wanted:
            return rows
        share *= 2
        run.pair_only(run.pairable_images)
    rows = _run_steps(recipe, run)
    if not rows.rows:
        raise run.no_rows(rows.steps)
    return rows


def forecast_recipe(recipe: Recipe, run: Run) -> Forecast:
    if recipe.forecast is None:
        raise KddaugError(f"The recipe `{recipe.name}` has no `forecast`, so a dry run cannot estimate it.")
    if (share := _first_share(recipe, run)) < 1:
        run.pair_only(lowest_share(run.pairable_images, share, run.settings.seed))
    forecast = recipe.forecast(run)
    for step in recipe.steps:
        if step.needed(run):
            forecast = step.forecast(run, forecast)
    return forecast


def _first_share(recipe: Recipe, run: Run) -> float:
    if not recipe.budget or not run.settings.max_rows:
        return 1
    images = len(run.pairable_images)
    return math.ceil(images * _PREVIEW_SURPLUS * run.settings.max_rows / recipe.budget(run)) / images


def _run_steps(recipe: Recipe, run: Run) -> Shards:
    rows = recipe.make_rows(run)
    for step in recipe.steps:
        if rows.rows and step.needed(run):
            rows = step.apply(run, rows)
    return rows
