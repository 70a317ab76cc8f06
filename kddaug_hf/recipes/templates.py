"""The second paper's recipe: simple questions made from each scene's attributes."""

import time
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.corpus.schema import PER_IMAGE
from kddaug_hf.digests import digest
from kddaug_hf.errors import KddaugError
from kddaug_hf.pipeline.forecast import Forecast
from kddaug_hf.pipeline.perception import needs_detection
from kddaug_hf.pipeline.recipe import Recipe
from kddaug_hf.pipeline.run import Run
from kddaug_hf.pipeline.shards import Shards, map_shards
from kddaug_hf.recipes.steps import SAMPLE, SKIP_METHODS
from kddaug_hf.scenes.families import NAME, classify, families_of, read_families
from kddaug_hf.transforms import Templates

_SCENES_PER_SHARD, _FORECAST_SCENES = 2000, 1000


def make_rows(run: Run) -> Shards:
    scenes, templates, identity = _prepare(run)

    def read(shard: int) -> pa.Table:
        return scenes.slice(shard * _SCENES_PER_SHARD, _SCENES_PER_SHARD)

    folder = run.corpus.work / "pairs" / digest(templates.identity, identity)
    rows = map_shards(folder, -(-len(scenes) // _SCENES_PER_SHARD), read, "templates", templates)
    if not rows.rows and not rows.steps[0]["dropped"]:
        raise KddaugError(
            f"No object in the {len(scenes):,} training scenes has both a sure attribute and a sure description."
        )
    return rows


def forecast(run: Run) -> Forecast:
    """From a few scenes."""
    if "scenes" not in run.corpus.configs and needs_detection(run.corpus, "objects", run.settings.models):
        raise KddaugError(f"Templates need scenes, or objects with attributes, and {run.corpus.name} has neither.")
    scenes, templates, _ = _prepare(run)
    sample, started = scenes.slice(0, _FORECAST_SCENES), time.perf_counter()
    scale = len(scenes) / len(sample)
    made = Forecast(round(scale * len(templates(sample))), "exactly" if scale == 1 else "about", len(scenes))
    return made.with_step("templates", len(scenes), scale * (time.perf_counter() - started))


def _prepare(run: Run) -> tuple[pa.Table, Templates, str]:
    """The training scenes, their transform, and a name for them. Without scenes, detections stand in."""
    corpus, asked = run.corpus, list[tuple[str, str]]()
    if "scenes" in corpus.configs:
        scenes, record = corpus.table("scenes"), corpus.configs["scenes"]
        splits, scenes = scenes["split"].unique().to_pylist(), scenes.filter(pc.field("split") == "train")
        if not len(scenes):
            raise KddaugError(
                f"{corpus.name} has no training scenes. To train on its {splits[0]} scenes, give the source again "
                f"with --train-split {splits[0]}."
            )
        complete, identity = record["complete"], corpus.digest("scenes")
    else:
        scenes, complete = _detected_scenes(run), False
        identity = digest(run.detections.identity, read_families(run.settings.source.families))
    if corpus.has_training_rows:
        asked = list(zip(*corpus.table(columns=["image_id", "question"]).to_pydict().values(), strict=True))
    return scenes, Templates(families_of(scenes, complete), asked, **run.settings.templates.values()), identity


def _detected_scenes(run: Run) -> pa.Table:
    family_of, detections = read_families(run.settings.source.families), run.detections

    def thing(noun: str, attribute: str | None) -> dict[str, Any]:
        pairs = [(NAME, noun), *classify([attribute or ""], family_of)]
        return {"attributes": [{"family": family, "value": value} for family, value in pairs]}

    def things(image: str) -> Iterator[dict[str, Any]]:
        for noun, attributes in detections[image].items():
            # A box under the threshold may be another such object, of any colour.
            yield from (
                thing(noun, a) for a in [*attributes, *[None] * detections.has_low_score_box(image, noun)] if noun
            )

    rows = [{"image_id": image, "objects": list(things(image))} for image in detections.images]
    return pa.Table.from_pylist(rows, PER_IMAGE["scenes"].arrow_schema)


TEMPLATES = Recipe("templates", make_rows, [SKIP_METHODS, SAMPLE], forecast, schedule="joint", scenes=True)
