"""Giving a corpus the grids that the execution engine looks at."""

import pyarrow.compute as pc

from kddaug_hf.corpus.manifest import seen_by_models
from kddaug_hf.corpus.schema import ORIGINAL
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.errors import KddaugError, some
from kddaug_hf.pipeline.perception import add_configs, can_remake
from kddaug_hf.scenes.families import families_of
from kddaug_hf.settings.names import ATTRIBUTES, BACKBONE, PIXELS, is_hub_id
from kddaug_hf.transforms.grids import AttributeGrids, BackboneGrids, Grids, PixelGrids


def require_grid(corpus: Corpus, backbone: str | None, precision: str | None) -> None:
    """Make the `grid` config, unless it is there and is from `backbone`, or none is named."""
    made_by = corpus.configs.get("grid", {}).get("model", {})
    if made_by and can_remake(corpus, "grid", Grids):
        known = made_by["name"] in (PIXELS, ATTRIBUTES) or is_hub_id(made_by["name"])
        backbone, made_by = backbone or (made_by["name"] if known else None), {}
    elif "grid" in corpus.configs and not backbone:
        return
    grids: Grids
    if backbone == ATTRIBUTES:
        scenes = corpus.table("scenes").filter(pc.field("split") == "train")
        grids, source = AttributeGrids(scenes, families_of(scenes, complete=True)), "scenes"
    else:
        _require_pictures(corpus)
        grids, source = (
            PixelGrids() if backbone == PIXELS else BackboneGrids(backbone or BACKBONE, precision),
            "pictures",
        )
    if made_by.get("revision") != grids.record["revision"]:
        add_configs(
            corpus, "grid", grids, {"grid": {"model": grids.record, source: seen_by_models(corpus.configs)[source]}}
        )


def _require_pictures(corpus: Corpus) -> None:
    pictured = set(corpus.table("images", columns=["image_id"])[0].to_pylist() if "images" in corpus.configs else ())
    asked = corpus.table(ORIGINAL, next(iter(corpus.splits())), ["image_id"])[0].unique().to_pylist()
    if lacking := [image for image in asked if image not in pictured]:
        raise KddaugError(
            f"{corpus.name} has no picture for {len(lacking):,} images ({some(lacking, 3)}). Import them, leave those "
            f"images out with `kddaug subset --images 1 --pictured`, or use the scenes with --backbone {ATTRIBUTES}."
        )
