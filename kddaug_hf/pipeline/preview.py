"""A run for a few rows works on a sample of the pictures, so that no model has to look at them all.

The sample is a small corpus of its own, in the work folder. What a run detects or trains is stored there, and so is
never taken for the whole corpus's.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow as pa

from kddaug_hf.arrays import image_mask
from kddaug_hf.corpus.manifest import seen_by_models
from kddaug_hf.corpus.schema import ORIGINAL, PER_IMAGE, REVIEWS, training_identity
from kddaug_hf.corpus.store import Corpus, is_corpus
from kddaug_hf.corpus.writer import CorpusUpdate, update_corpus
from kddaug_hf.digests import digest, lowest_share
from kddaug_hf.hardware import processes
from kddaug_hf.models.storage import StoredModel
from kddaug_hf.pipeline.perception import needs_detection
from kddaug_hf.pipeline.plan import BY_OBJECTS, BY_SIMILARITY, Plan
from kddaug_hf.pipeline.training_set import TrainingSet
from kddaug_hf.settings.augmenting import AugmentSettings
from kddaug_hf.teachers.kinds import kind_of
from kddaug_hf.training.seen_rows import require_unseen
from kddaug_hf.work_files import in_use

MOST_ROWS = 1000  # More rows than this are wanted for training, which needs the best teacher.
FEWEST_PICTURES = 150
_LEAST_SAVING = 2  # A sample is taken only if the whole run would look at over this many times its pictures.
_AUDIT_SHARE = 0.2
_SEED = 2**42  # It is not the run's, so that a preview with another seed finds its teacher trained.


def planned_preview(corpus: Corpus, plan: Plan, settings: AugmentSettings, doublings: int = 0) -> Plan:
    """`plan`, as a preview if it is for a few rows, and its models would otherwise look at many pictures.

    `doublings` is the number of smaller samples that gave too few rows.
    """
    wanted = settings.max_rows
    if not wanted or wanted > MOST_ROWS or "images" not in corpus.configs or not corpus.has_training_rows:
        return plan
    data = TrainingSet(corpus)
    size = max(wanted, FEWEST_PICTURES) * 2**doublings
    if _pictures_looked_at(data, plan, settings) <= _LEAST_SAVING * size:
        return plan
    size = min(size, len(data.images))
    reason = (
        f"This is a preview: its questions and its audit come from {size:,} of the {len(data.images):,} training "
        "pictures alone, and so does any teacher that it trains. A full run has more to go on, and its rows will "
        f"differ. For one, leave out --max-rows, or give more than {MOST_ROWS:,}."
    )
    return replace(plan, preview_pictures=size, preview_reason=reason)


def _pictures_looked_at(data: TrainingSet, plan: Plan, settings: AugmentSettings) -> int:
    """How many pictures the models of `plan` look at, however few rows are wanted."""
    corpus = data.corpus
    pictures = corpus.require("images")["rows"]
    if plan.uses_clip and "embeddings" not in corpus.configs:
        return pictures
    needs = {teacher.needs for teacher in plan.teachers}
    detected = {"objects"} if plan.pairing == BY_OBJECTS else set()
    if plan.trains_pair or "features" in needs:
        detected.add("features")
    if any(needs_detection(corpus, config, settings.models) for config in detected):
        return pictures - corpus.configs["images"].get("unlabelled", 0)
    if plan.pairing == BY_SIMILARITY:
        return len(data.images)
    is_tuned = plan.trains_pair or not all(teacher.is_untuned for teacher in plan.teachers)
    if "images" in needs and (plan.audit_chooses or is_tuned):
        return len(data.audit_images)
    return 0


def preview_data(corpus: Corpus, plan: Plan) -> TrainingSet:
    """The sample for a `plan` that is a preview.

    It audits on some of the whole corpus's audit images, since a teacher of the whole corpus has seen all others.
    """
    assert plan.preview_pictures
    for teacher in plan.teachers:
        if kind_of(teacher.name).is_saved_model:  # The sample has no held-out rows to check it against.
            require_unseen(StoredModel(teacher.name), corpus)
    whole = TrainingSet(corpus)
    labelled = _labelled_sample(whole, plan.preview_pictures)
    unlabelled = corpus.unlabelled_images() if plan.pairing == BY_SIMILARITY else []
    unlabelled = _some(unlabelled, min(MOST_ROWS, round(len(unlabelled) * len(labelled) / len(whole.images))))

    sources = {name: corpus.configs[name] for name in (ORIGINAL, REVIEWS, *PER_IMAGE) if name in corpus.configs}
    folder = in_use(corpus.work / "previews" / digest(sources, labelled, unlabelled))
    with processes().main_process_first():
        if not is_corpus(folder):
            _write_sample(corpus, folder, whole.rows.filter(image_mask(whole.rows, labelled)), unlabelled)
    sample = Corpus(folder)
    sample.work = corpus.work  # The teachers' answers then serve the full run too.
    return TrainingSet(sample, whole.audit_images)


def _labelled_sample(whole: TrainingSet, size: int) -> list[str]:
    if size == len(whole.images):
        return whole.images
    audited = _some(whole.audit_images, round(_AUDIT_SHARE * size))
    others = sorted(set(whole.images).difference(whole.audit_images))
    return audited + _some(others, size - len(audited))


def _some(images: list[str], count: int) -> list[str]:
    return lowest_share(images, count / len(images), _SEED) if images else []


def _write_sample(corpus: Corpus, folder: Path, rows: pa.Table, unlabelled: list[str]) -> None:
    labelled = rows["image_id"].unique().to_pylist()
    named = partial(digest, corpus.digest("images"))
    pictures: dict[str, object] = {"identity": named(labelled)}
    if unlabelled:
        pictures |= {"unlabelled": len(unlabelled), "unlabelled_identity": named(unlabelled)}
    with update_corpus(folder) as update:
        update.manifest["source"] = corpus.manifest["source"]
        update.replace(ORIGINAL, identity=training_identity(rows))
        update.split(ORIGINAL).append(rows)
        _copy_rows(corpus, update, "images", labelled + unlabelled, pictures)
        ours = seen_by_models(update.manifest["configs"])
        for config in PER_IMAGE:
            if config in corpus.configs and config not in ("images", "scenes"):
                # What a model found in the whole corpus holds for the sample too.
                record = {key: ours.get(key, value) for key, value in corpus.configs[config].items()}
                _copy_rows(corpus, update, config, labelled + unlabelled, record | {"splits": {}})
        if REVIEWS in corpus.configs:
            update.copy(corpus, REVIEWS, copied=True)


def _copy_rows(corpus: Corpus, update: CorpusUpdate, config: str, images: list[str], record: dict[str, object]) -> None:
    update.replace(config, **record)
    writer = update.split(config)
    for rows in corpus.batches(config, images=images):
        writer.append(rows)
