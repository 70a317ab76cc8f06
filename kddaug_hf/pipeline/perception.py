"""Adding what a model finds in the pictures to a corpus, once: objects, features and embeddings."""

import shutil
from collections.abc import Collection
from typing import Any

import pyarrow as pa

from kddaug_hf.corpus.manifest import augmented_configs, seen_by_models
from kddaug_hf.corpus.pictures import PictureStore
from kddaug_hf.corpus.schema import NO_OBJECTS, PER_IMAGE
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.corpus.writer import update_corpus
from kddaug_hf.digests import digest
from kddaug_hf.errors import KddaugError
from kddaug_hf.hardware import processes
from kddaug_hf.models.clip import Clip
from kddaug_hf.models.detector import Detector
from kddaug_hf.models.pretrained import current_revision
from kddaug_hf.pipeline.shards import map_shards
from kddaug_hf.pipeline.training_set import TrainingSet
from kddaug_hf.progress import log
from kddaug_hf.settings.common import DetectSettings
from kddaug_hf.settings.names import DETECTOR, is_hub_id
from kddaug_hf.transforms.base import Transform
from kddaug_hf.transforms.detect import PRESENT, Detect
from kddaug_hf.transforms.embed import Embed

_PICTURES_PER_SHARD = 50


def needs_detection(corpus: Corpus, config: str, settings: DetectSettings) -> bool:
    """Whether `config`, `objects` or `features`, is missing, or is from other nouns, another detector or version.

    Features are also needed of the unlabelled pictures that new rows ask about.
    """
    if config not in corpus.configs:
        if "images" not in corpus.configs and config == "objects" and config not in corpus.manifest.get("withheld", ()):
            raise KddaugError(f"{corpus.name}: {NO_OBJECTS}")
        corpus.require("images" if "images" in corpus.configs else config)
        return True
    made_by = corpus.configs[config].get("model")
    if made_by and (can_remake(corpus, config, Detect) or corpus.configs[config].get("borrowed")):
        return True
    if made_by and config == "features" and lacks_features(corpus):
        return True
    return bool(made_by and settings.detector and made_by["revision"] != current_revision(settings.detector))


def lacks_features(corpus: Corpus) -> bool:
    """Whether new rows ask about an unlabelled picture that the `features` config does not have."""
    asked = _asked_unlabelled(corpus)
    return bool(asked) and not asked.issubset(corpus.table("features", columns=["image_id"])[0].to_pylist())


def _asked_unlabelled(corpus: Corpus) -> set[str]:
    """The unlabelled pictures that the augmented configs ask about."""
    unlabelled, asked = set(corpus.unlabelled_images()), set[str]()
    for config in augmented_configs(corpus.configs) if unlabelled else ():
        if corpus.is_intact(config):  # An edited one may be about to be made again.
            asked.update(corpus.table(config, columns=["image_id"])[0].unique().to_pylist())
    return asked & unlabelled


def can_remake(corpus: Corpus, config: str, kind: type[Transform]) -> bool:
    """Whether `config` is from another version of the step, and the corpus has what it takes to make it again."""
    has_source = "images" in corpus.configs or "scenes" in corpus.configs[config]
    return corpus.configs[config].get("version", 1) != kind.version and corpus.is_writable and has_source


def require_detected(corpus: Corpus, config: str, settings: DetectSettings) -> list[dict[str, Any]]:
    """Give `corpus` its `objects` or `features`, from the training questions' nouns. Returns the step's account."""
    if not needs_detection(corpus, config, settings):
        return []
    earlier = corpus.configs.get(config, {}).get("model", {}).get("name", "")
    detector = Detector(
        settings.detector or (earlier if is_hub_id(earlier) else DETECTOR),
        TrainingSet(corpus).detector_nouns(),
        settings.precision,
    )
    return add_regions(corpus, detector, ("objects", "features"))


def add_regions(corpus: Corpus, detector: Detector, configs: Collection[str]) -> list[dict[str, Any]]:
    """Run `detector` for these `configs`. One that came from the source stays as it is."""
    made = [name for name in configs if name not in corpus.configs or "model" in corpus.configs[name]]
    record: dict[str, Any] = {"model": detector.record, "vocabulary": detector.nouns, **seen_by_models(corpus.configs)}
    unlabelled = _asked_unlabelled(corpus) if "features" in made else set()
    if not unlabelled:
        record.pop("unlabelled_pictures", None)
    if "objects" not in configs:
        del record["training_rows"]
        record["borrowed"] = True  # Its nouns are another corpus's, so the features serve only that one's models.
    extra = {"objects": {"threshold": PRESENT, "aligned": "features" in made}}
    records = {name: record | extra.get(name, {}) for name in made}
    return add_configs(corpus, "detect", Detect(detector), records, unlabelled)


def require_embedded(corpus: Corpus, clip: Clip) -> list[dict[str, Any]]:
    """Give `corpus` its `embeddings` from `clip`, of all pictures. If it has them, it needs no pixels."""
    earlier = corpus.configs.get("embeddings", {})
    made_by = earlier.get("model", {})
    seen = {key: name for key, name in seen_by_models(corpus.configs).items() if key.endswith("pictures")}
    is_whole = "unlabelled_pictures" in earlier or "unlabelled_pictures" not in seen
    if made_by.get("revision") == clip.record["revision"] and is_whole and not can_remake(corpus, "embeddings", Embed):
        return []
    if "images" not in corpus.configs:
        has = f"; its embeddings are from {made_by['name']}" if made_by else ""
        raise KddaugError(f"{clip.record['name']} needs the pictures, and {corpus.name} has none{has}.")
    records = {"embeddings": {"model": clip.record, **seen}}
    return add_configs(corpus, "embed", Embed(clip), records, corpus.unlabelled_images())


def add_configs(
    corpus: Corpus,
    step: str,
    transform: Transform,
    records: dict[str, dict[str, Any]],
    unlabelled: Collection[str] = (),
) -> list[dict[str, Any]]:
    """Run `transform` on the scenes, or on the labelled pictures and these `unlabelled` ones.

    Its columns are stored as the configs that `records` describe.
    """
    if not corpus.is_writable or corpus.configs != corpus.manifest["configs"]:
        raise KddaugError(
            f"{corpus.name} lacks {' and '.join(records)}, and cannot be changed. `kddaug augment` with --out makes "
            "a copy that has them."
        )
    if transform.reads == PER_IMAGE["scenes"]:
        scenes = corpus.table("scenes")
        count, source, rows_of = len(scenes), corpus.digest("scenes"), scenes.slice
    else:
        pictures = PictureStore(corpus)
        skipped = set(corpus.unlabelled_images()).difference(unlabelled)
        images = [image for image in pictures.images if image not in skipped]
        count, source = len(images), digest(pictures.digest, sorted(skipped))
        log.info("Looking at %s pictures with %s.", f"{count:,}", next(iter(records.values()))["model"]["name"])

        def rows_of(start: int, size: int) -> pa.Table:
            return pictures.table(images[start : start + size])

    folder, size = corpus.work / step / digest(transform.identity, source), _PICTURES_PER_SHARD
    shards = map_shards(folder, -(-count // size), lambda shard: rows_of(shard * size, size), step, transform)
    if processes().is_main_process:
        with update_corpus(corpus.folder) as update:
            corpus.require_same_source(update.manifest["configs"])
            for config, record in records.items():
                update.replace(config, **record, version=transform.version)
                for rows in shards.tables(list(PER_IMAGE[config])):
                    update.split(config).append(rows)
    processes().wait_for_everyone()
    if processes().is_main_process:
        shutil.rmtree(folder, ignore_errors=True)  # The corpus has these rows now.
    corpus.reload()
    return shards.steps
