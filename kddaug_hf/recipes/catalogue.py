"""The recipes, and which one a run gets. To add one, write its file and list it here."""

import pyarrow.compute as pc

from kddaug_hf.corpus.store import Corpus
from kddaug_hf.errors import KddaugError
from kddaug_hf.pipeline.plan import BY_SIMILARITY, Plan
from kddaug_hf.pipeline.recipe import Recipe
from kddaug_hf.recipes.balanced import BALANCED
from kddaug_hf.recipes.paper import BASIC, EXTRA
from kddaug_hf.recipes.similar import SIMILAR
from kddaug_hf.recipes.templates import TEMPLATES
from kddaug_hf.scenes.families import families_of
from kddaug_hf.settings.augmenting import AugmentSettings
from kddaug_hf.settings.base import flag

RECIPES = {recipe.name: recipe for recipe in (BALANCED, BASIC, EXTRA, TEMPLATES)}


def named_recipe(given: str | Recipe | None) -> Recipe | None:
    if not isinstance(given, str):
        return given
    if given not in RECIPES:
        raise KddaugError(f"--recipe must be one of {', '.join(RECIPES)}, not {given!r}.")
    return RECIPES[given]


def default_recipe(corpus: Corpus) -> Recipe:
    if "scenes" not in corpus.configs:
        return BALANCED
    if not corpus.has_training_rows:
        return TEMPLATES
    # Only a rendered world of shapes, such as CLEVR's, surely lists everything in its scenes.
    scenes = corpus.table("scenes").filter(pc.field("split") == "train")
    families = families_of(scenes, corpus.configs["scenes"]["complete"])
    return TEMPLATES if families.complete and families.noun == "shape" else BALANCED


def planned_recipe(recipe: Recipe, plan: Plan) -> Recipe:
    """`balanced` has other steps where the plan pairs by similar pictures."""
    return SIMILAR if recipe is BALANCED and plan.pairing == BY_SIMILARITY else recipe


def unused_options(recipe: Recipe) -> dict[str, str]:
    """The options that are for another of our recipes, each with that recipe's name."""
    if recipe not in (*RECIPES.values(), SIMILAR):
        return {}
    owners = {name: setting.metadata.get("recipe") for name, (setting, _) in AugmentSettings.options().items()}
    return {name: owner for name, owner in owners.items() if owner and owner != recipe.name}


def require_fitting_settings(recipe: Recipe, settings: AugmentSettings) -> None:
    """Refuse a setting that `recipe` would ignore."""
    values, defaults, pairs = settings.values(), AugmentSettings().values(), settings.pairs
    for name, owner in unused_options(recipe).items():
        if values[name] not in (defaults[name], 0):
            raise KddaugError(f"{flag(name)} is for --recipe {owner}, and this run's is {recipe.name}.")
    if recipe.scenes and (settings.labels.names_teachers or pairs.keep or pairs.keep_initial < 1):
        raise KddaugError(f"The {recipe.name} recipe answers from the scenes, so it takes no teacher or CLIP option.")
    if pairs.clip and pairs.keep is None and min(recipe.kept_share, pairs.keep_initial) == 1:
        raise KddaugError("--clip names the model for --keep or --keep-initial; give one of those too.")
