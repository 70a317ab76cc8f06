"""The teachers of a run: those that were named, or a pair trained here."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.corpus.features import FeatureStore
from kddaug_hf.digests import digest, lowest_share
from kddaug_hf.hardware import processes
from kddaug_hf.models.storage import load_model, model_digest, model_record, require_model_folder, save_model
from kddaug_hf.models.updn import UpDn
from kddaug_hf.progress import log
from kddaug_hf.recipes.training_set import TrainingSet
from kddaug_hf.settings import AugmentSettings, FitSettings, public_name
from kddaug_hf.training.phases import train_on_original, training_record

AUDIT_SHARE = 0.05
FOLDER = "teacher"


@dataclass
class Teacher:
    name: str
    model: UpDn
    in_domain: bool
    may_have_seen_audit: bool

    def record(self) -> dict[str, Any]:
        role = "pair" if self.model.bias_branch else "in-domain" if self.in_domain else "single"
        return {"role": f"teacher ({role})", "name": self.name, "revision": model_digest(self.model)}


def audit_images(data: TrainingSet) -> list[str]:
    """The training images that are kept from any teacher trained here. They do not depend on the run's seed."""
    return lowest_share(data.images, AUDIT_SHARE, seed=2**40)


def in_audit(data: TrainingSet) -> pa.ChunkedArray:
    return pc.is_in(data.rows["image_id"], pa.array(audit_images(data), pa.string()))


def named_teachers(data: TrainingSet, features: FeatureStore, settings: AugmentSettings) -> list[Teacher]:
    unseen = digest(audit_images(data))
    return [
        Teacher(public_name(name), load_model(name, features.size), marked, model_record(name).get("unseen") != unseen)
        for names, marked in ((settings.in_domain_teacher, True), (settings.teacher, False))
        for name in names
    ]


def trained_teacher(data: TrainingSet, features: FeatureStore, settings: AugmentSettings) -> Teacher:
    """An LMH-CSS model, saved in the corpus. With its bias branch and without, it is the paper's two teachers."""
    corpus, fit = data.corpus, FitSettings(**settings.only(FitSettings))
    folder = corpus.folder / FOLDER
    require_model_folder(folder)
    inputs = digest(
        [corpus.digest(config) for config in ("original", "features", "objects")], fit, corpus.object_names()
    )
    reusable = model_record(folder).get("inputs") == inputs
    processes().wait_for_everyone()
    if reusable:
        log.info("Reusing the teacher in %s.", folder)
    else:
        log.info("Training the LMH-CSS teacher pair.")
        model, phase = train_on_original(
            corpus, features, data.rows_with_nouns.filter(pc.invert(in_audit(data))), "css", fit
        )
        if processes().is_main_process:
            record = training_record(corpus, "css", fit, [phase], ["original"])
            save_model(model, folder, record | {"inputs": inputs, "unseen": digest(audit_images(data))})
        processes().wait_for_everyone()
    return Teacher(FOLDER, load_model(folder, features.size), in_domain=False, may_have_seen_audit=False)
