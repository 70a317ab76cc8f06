"""The recipes, and which one a corpus gets by default."""

from collections.abc import Callable
from typing import NamedTuple

import pyarrow.compute as pc

from kddaug_hf.corpus.store import Corpus
from kddaug_hf.recipes import balanced, paper, templates
from kddaug_hf.recipes.run import Run
from kddaug_hf.scenes.families import families_of
from kddaug_hf.steps.shards import Shards


class Recipe(NamedTuple):
    """`schedule` is how `train` uses the rows. One that reads `scenes` needs no teacher."""

    name: str
    make_rows: Callable[[Run], Shards]
    schedule: str = "mixed"
    scenes: bool = False


RECIPES = {
    recipe.name: recipe
    for recipe in (
        Recipe("balanced", balanced.make_rows),
        Recipe("basic", paper.make_rows, "finetune"),
        Recipe("extra", paper.make_rows, "finetune"),
        Recipe("templates", templates.make_rows, "joint", scenes=True),
    )
}


def default_recipe(corpus: Corpus) -> Recipe:
    scenic = "scenes" in corpus.configs
    if scenic and corpus.has_training_rows:  # Only a rendered world of shapes, as CLEVR's, surely lists everything.
        scenes = corpus.table("scenes").filter(pc.field("split") == "train")
        families = families_of(scenes, corpus.configs["scenes"]["complete"])
        scenic = families.complete and families.noun == "shape"
    return RECIPES["templates" if scenic else "balanced"]
