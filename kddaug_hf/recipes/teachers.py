"""The teachers of a run: those that were named, or a pair trained here."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.corpus.features import FeatureStore
from kddaug_hf.digests import digest, lowest_share
from kddaug_hf.errors import KddaugError
from kddaug_hf.hardware import processes
from kddaug_hf.models.storage import StoredModel, require_model_folder, save_model
from kddaug_hf.models.word_vectors import chosen_source, source_revision
from kddaug_hf.progress import log
from kddaug_hf.recipes.training_set import TrainingSet
from kddaug_hf.settings import AugmentSettings, FitSettings
from kddaug_hf.training.phases import VERSION, train_on_original
from kddaug_hf.training.record import training_record

AUDIT_SHARE = 0.05
FOLDER = "teacher"


class Teacher:
    def __init__(self, name: str | Path, data: TrainingSet, features: FeatureStore, in_domain: bool = False) -> None:
        stored = StoredModel(name)
        self.model, self.in_domain = stored.load(features.size), in_domain
        role = "teacher pair" if self.model.bias_branch else "in-domain teacher" if in_domain else "teacher"
        self.record = {"role": role, **stored.describe(self.model)}
        self.may_have_seen_audit = stored.record.get("unseen") != digest(audit_images(data))


def audit_images(data: TrainingSet) -> list[str]:
    """The training images that are kept from any teacher trained here. They do not depend on the run's seed."""
    return lowest_share(data.images, AUDIT_SHARE, seed=2**40)


def in_audit(data: TrainingSet) -> pa.ChunkedArray:
    return pc.is_in(data.rows["image_id"], pa.array(audit_images(data), pa.string()))


def named_teachers(data: TrainingSet, features: FeatureStore, settings: AugmentSettings) -> list[Teacher]:
    marked = [Teacher(name, data, features, in_domain=True) for name in settings.in_domain_teacher]
    return marked + [Teacher(name, data, features) for name in settings.teacher]


def trained_teacher(data: TrainingSet, features: FeatureStore, settings: AugmentSettings) -> Teacher:
    """An LMH-CSS model, saved in the corpus. With its bias branch and without, it is the paper's two teachers."""
    settings.word_vectors = chosen_source(settings.word_vectors)
    corpus, fit = data.corpus, FitSettings(**settings.only(FitSettings))
    folder = corpus.folder / FOLDER
    require_model_folder(folder)
    inputs = digest(
        [corpus.digest(config) for config in ("original", "features", "objects")],
        fit,
        corpus.object_names(),
        source_revision(settings.word_vectors),
        data.nouns_identity,
        VERSION,
    )
    earlier = StoredModel(folder).record
    if earlier and "inputs" not in earlier:
        raise KddaugError(f"{folder} holds a model of your own; name it with --teacher, or move it away.")
    reusable = earlier.get("inputs") == inputs
    processes().wait_for_everyone()
    if reusable:
        log.info("Reusing the teacher in %s.", folder)
    else:
        log.info("Training the LMH-CSS teacher pair%s.", f", in place of the one in {folder}" if earlier else "")
        model, phase = train_on_original(
            corpus, features, data.rows_with_nouns.filter(pc.invert(in_audit(data))), "css", fit
        )
        if processes().is_main_process:
            record = training_record(model, corpus, features, "css", fit, [phase])
            save_model(model, folder, record | {"inputs": inputs, "unseen": digest(audit_images(data))})
        processes().wait_for_everyone()
    return Teacher(folder, data, features)
