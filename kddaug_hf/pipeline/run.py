"""What a recipe's steps are given: the plan, the data and the models, and the means to cache and count their work."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa

from kddaug_hf.corpus.store import Corpus
from kddaug_hf.digests import digest
from kddaug_hf.errors import KddaugError
from kddaug_hf.models.clip import Clip
from kddaug_hf.pipeline.audit import audit
from kddaug_hf.pipeline.funnel import Funnel, why_empty
from kddaug_hf.pipeline.perception import require_detected, require_embedded
from kddaug_hf.pipeline.plan import BY_SIMILARITY, Labelling, Plan
from kddaug_hf.pipeline.preview import preview_data
from kddaug_hf.pipeline.shards import Shards, make_shards, map_shards
from kddaug_hf.pipeline.teacher_choice import ChosenTeacher, audit_folds, choose_teachers, load_planned
from kddaug_hf.pipeline.training_set import TrainingSet
from kddaug_hf.progress import log
from kddaug_hf.settings.augmenting import AugmentSettings
from kddaug_hf.settings.names import CLIP, is_hub_id
from kddaug_hf.transforms import Detections, Label, Relevance, Rules, Sample
from kddaug_hf.transforms.base import Transform
from kddaug_hf.transforms.teacher_weights import fixed_weights

_FEWEST_CALIBRATED = 20


class Run:
    """One run of a recipe. Models are loaded when a step first asks for them.

    In a preview, `corpus` and `data` are a sample of the corpus that was given.
    `record` collects what the manifest says of the run, and `early_steps` the work that comes before any pair.
    `decide` is the recipe's way to plan the labelling; by default every initial answer is used, as in the paper.
    """

    def __init__(
        self, corpus: Corpus, settings: AugmentSettings, plan: Plan, decide: Callable[[Run], Labelling] | None = None
    ) -> None:
        self.corpus = corpus
        self.settings = settings
        self.plan = plan
        self._decide = decide
        self.record: dict[str, Any] = {"plan": plan.record(), "models": [], "decisions": [], "audit": None}
        self._reasons: dict[str, list[str]] = {"teachers": [], "labelling": [], "pairing": []}
        self.note("pairing", [plan.pairing_reason] if plan.pairing_reason else [])
        if plan.preview_pictures:
            self.note("preview", [plan.preview_reason])
            self.data = preview_data(corpus, plan)
            self.corpus = self.data.corpus
        self.early_steps: dict[str, dict[str, Any]] = {}

    @cached_property
    def data(self) -> TrainingSet:
        return TrainingSet(self.corpus)

    @cached_property
    def images(self) -> list[str]:
        """The images that get new pairs."""
        return self.pairable_images

    @cached_property
    def pairable_images(self) -> list[str]:
        if self.plan.pairing == BY_SIMILARITY:
            return [*self.data.images, *self.corpus.unlabelled_images()]
        return self.data.images

    @cached_property
    def detections(self) -> Detections:
        self.count_early(require_detected(self.corpus, "objects", self.settings.models))
        if made_by := self.corpus.configs["objects"].get("model"):
            self.use_model("detector", made_by)
        return self.data.detections(self.plan.object_threshold, self.settings.pairs.attribute_threshold)

    @cached_property
    def relevance(self) -> Relevance:
        earlier = self.corpus.configs.get("embeddings", {}).get("model", {}).get("name", "")
        name = self.settings.pairs.clip or (earlier if is_hub_id(earlier) else CLIP)
        clip = Clip(name, self.settings.models.precision)
        self.count_early(require_embedded(self.corpus, clip))
        self.use_model("CLIP", clip.record)
        return Relevance(self.corpus.table("embeddings"), clip.texts)

    @cached_property
    def _planned_teachers(self) -> list[ChosenTeacher]:
        return [load_planned(planned, self.data, self.settings) for planned in self.plan.teachers]

    @cached_property
    def teachers(self) -> list[ChosenTeacher]:
        teachers, reason = choose_teachers(self._planned_teachers, self.plan, self.data, self.settings)
        self.record["models"] += [chosen.record for chosen in teachers]
        self.note("teachers", [reason])
        return teachers

    @property
    def sees_pictures(self) -> bool:
        return any(chosen.sees_pictures for chosen in self.teachers)

    @property
    def audit_folds(self) -> list[np.ndarray]:
        return audit_folds(self.teachers, self.data, self.settings)

    @cached_property
    def labelling(self) -> Labelling:
        labelling = self._decide(self) if self._decide else Labelling(lambda rows: Rules(rows, self.detections))
        self.record["plan"] |= labelling.record()
        self.note("labelling", list(labelling.reasons))
        return labelling

    def pair_only(self, images: list[str]) -> None:
        """Give new pairs to these images alone. What the teachers confirm in them is then planned anew."""
        self.images = images
        vars(self).pop("labelling", None)

    def check_teachers(self) -> None:
        """Fail now, not after the detector has run, if a teacher cannot be loaded or the weights do not fit."""
        plan = self.plan
        if "features" not in self.corpus.configs and any(planned.needs == "features" for planned in plan.teachers):
            return
        if self._planned_teachers and not plan.trains_pair and not plan.audit_chooses:
            self.labeller(self.data.rows)
        elif plan.trains_pair and not plan.teachers:
            fixed_weights(self.settings.labels.teacher_weights, [True, False])

    def image_shards(self) -> list[pa.Table]:
        images, size = pa.table({"image_id": self.images}), self.plan.images_per_shard
        return [images.slice(start, size) for start in range(0, len(images), size)]

    def map_images(self, step: str, transform: Transform) -> Shards:
        """What `transform` makes of the images, which it gets as a table with their `image_id`."""
        images = self.image_shards()
        folder = self.corpus.work / "images" / digest(transform.identity, self.images, len(images))
        return map_shards(folder, len(images), images.__getitem__, step, transform)

    def cached_pairs(self, inputs: object, make: Callable[[Funnel], Iterator[pa.Table]]) -> Shards:
        """The tables that `make` yields for `image_shards`. They are made again only if the `inputs` change."""
        clip = self.plan.kept_share < 1 and self.relevance.identity
        key = digest(inputs, self.plan.record(), self.settings.pairs, self.images, clip)
        return make_shards(self.corpus.work / "pairs" / key, make)

    def labeller(self, rows: pa.Table, labelling: Labelling | None = None, auditing: bool = True) -> Label:
        """The teachers' `Label` transform, fitted on `rows`: for the audit's rows, or else for new pairs."""
        return Label(
            [chosen.audited if auditing else chosen.teacher for chosen in self.teachers],
            rows,
            in_domain=[chosen.in_domain for chosen in self.teachers],
            weights=self.settings.labels.teacher_weights if self.teachers else "dynamic",
            use_initial_answers=labelling.mixed_methods if labelling else True,
            trusted=labelling.rule_methods if labelling else (),
            max_labels=self.settings.labels.max_labels,
        )

    def label(self, pairs: Shards, fit: Callable[[pa.Table], Rules] | None = None) -> Shards:
        """Audit the labelling, run it on `pairs`, and calibrate its confidence. `fit` fits the rules on some rows."""
        labeller, fit = partial(self.labeller, labelling=self.labelling), fit or self.labelling.fit_rules
        audited = audit(self.data.rows_with_nouns if fit else self.data.rows, self.audit_folds, fit, labeller)
        may_have_seen = any(chosen.may_have_seen_audit for chosen in self.teachers)
        self.record["audit"] = audited.summary() | {"teacher_may_have_seen": may_have_seen}
        # On rows that it has learnt by heart, a teacher is right far more often than on new pairs.
        learnt_them = any(chosen.learnt_audit for chosen in self.teachers)
        is_enough = len(audited.scores) >= _FEWEST_CALIBRATED
        self.record["calibrated"] = is_enough and not learnt_them
        label = labeller(self.data.rows, auditing=False)

        def prepare() -> None:
            log.info("Labelling %s pairs.", f"{pairs.rows:,}")
            label.remember({text for rows in pairs.tables(["question"]) for text in rows[0].unique().to_pylist()})

        labelled = pairs.map("label", label, prepare)
        return labelled.map("calibrate", audited.calibrate(teachers=not learnt_them)) if is_enough else labelled

    def sample(self, rows: Shards) -> Shards:
        """At most --max-rows of `rows`."""
        if not self.settings.max_rows:
            return rows
        return rows.map("sample", Sample(rows.tables(list(Sample.columns)), self.settings.max_rows, self.settings.seed))

    def no_rows(self, steps: list[dict[str, Any]]) -> KddaugError:
        """The error for a run whose `steps` left no row."""
        sentences = [why_empty([*self.early_steps.values(), *steps]), *self._reasons["labelling"]]
        if self.record["plan"].get("teacher_methods") is not None and self.teachers:
            sentences.append("A teacher that you name, or --train-teacher, labels whatever its audit.")
        return KddaugError(" ".join([*sentences, *self._reasons.get("preview", ())]))

    def use_model(self, role: str, record: dict[str, Any]) -> None:
        """Name a model, by its `name` and `revision`, in the config's record."""
        if {"role": role, **record} not in self.record["models"]:
            self.record["models"].append({"role": role, **record})

    def count_early(self, steps: list[dict[str, Any]]) -> None:
        self.early_steps |= {step["name"]: step for step in steps}

    def note(self, topic: str, reasons: list[str]) -> None:
        self._reasons[topic] = reasons
        self.record["decisions"] = [reason for given in self._reasons.values() for reason in given]
        for reason in reasons:
            log.info("%s", reason)
