"""What the steps of one `augment` share. Each part is made when a recipe first asks for it."""

import operator
from collections.abc import Callable
from functools import cached_property
from typing import Any

import pyarrow as pa

from kddaug_hf.corpus.store import Corpus
from kddaug_hf.digests import digest
from kddaug_hf.errors import KddaugError
from kddaug_hf.models.clip import Clip
from kddaug_hf.progress import log
from kddaug_hf.recipes.audit import audit
from kddaug_hf.recipes.method_choice import can_teach, compare_prior, compare_rules
from kddaug_hf.recipes.teacher_choice import TeacherPlan, choose_teachers, teacher_plan
from kddaug_hf.recipes.teachers import Appointed, in_audit, is_pretrained
from kddaug_hf.settings.augmenting import AugmentSettings
from kddaug_hf.settings.names import CLIP, TEACHER, is_hub_id
from kddaug_hf.steps.funnel import Funnel, why_empty
from kddaug_hf.steps.perception import require_detected, require_embedded
from kddaug_hf.steps.shards import Shards, map_shards
from kddaug_hf.steps.training_set import TrainingSet
from kddaug_hf.transforms import Detections, Label, Relevance, Rules, Sample
from kddaug_hf.transforms.base import Transform
from kddaug_hf.transforms.teacher_weights import fixed_weights

IMAGES_PER_SHARD = 500


class Run:
    """`models`, `decisions`, `findings` and the `steps` that came before any pair grow as the run goes."""

    def __init__(self, corpus: Corpus, settings: AugmentSettings) -> None:
        self.corpus, self.settings = corpus, settings
        self.models: list[dict[str, Any]] = []
        self.decisions: list[str] = []
        self.steps: list[dict[str, Any]] = []
        self.findings: dict[str, Any] | None = None
        self._teacher_barred = False

    @cached_property
    def data(self) -> TrainingSet:
        return TrainingSet(self.corpus)

    @cached_property
    def plan(self) -> TeacherPlan:
        return teacher_plan(self.data, self.settings)

    def check_models(self) -> None:
        """Fail now, not after the detector has run, if a model that is named cannot be had or does not fit."""
        settings, plan = self.settings, self.plan
        if plan.named and not plan.trains and ("features" in self.corpus.configs or plan.named == plan.pretrained):
            self.labeller(self.data.rows)
        elif plan.trains and not plan.named:
            fixed_weights(settings.teacher_weights, [True, False])
        elif not settings.names_teachers:
            is_pretrained(TEACHER)
        if min(settings.kept_share, settings.keep_initial) < 1:
            _ = self.relevance

    @cached_property
    def detections(self) -> Detections:
        self.steps += require_detected(self.corpus, "objects", self.settings)
        if made_by := self.corpus.configs["objects"].get("model"):
            self.models.append({"role": "detector", **made_by})
        if self.settings.object_threshold is None:
            object.__setattr__(self.settings, "object_threshold", self.corpus.configs["objects"].get("threshold", 0.8))
        return self.data.detections(self.settings.object_threshold, self.settings.attribute_threshold)

    @cached_property
    def relevance(self) -> Relevance:
        earlier = self.corpus.configs.get("embeddings", {}).get("model", {}).get("name", "")
        clip = Clip(self.settings.clip or (earlier if is_hub_id(earlier) else CLIP), self.settings.precision)
        self.steps += require_embedded(self.corpus, clip)
        self.models.append({"role": "CLIP", **clip.record})
        return Relevance(self.corpus.table("embeddings"), clip.texts)

    @cached_property
    def teachers(self) -> list[Appointed]:
        teachers, why = choose_teachers(self.data, self.settings, self.plan)
        self.models += [member.record for member in teachers]
        self.decide(why)
        return teachers

    @property
    def sees_pictures(self) -> bool:
        return any(member.sees_pictures for member in self.teachers)

    @cached_property
    def images_per_shard(self) -> int:
        """A shard is labelled in one go, which is slow for a teacher that looks at pictures."""
        return 50 if self.plan.pretrained else IMAGES_PER_SHARD

    def image_shards(self) -> list[pa.Table]:
        images, size = pa.table({"image_id": self.data.images}), self.images_per_shard
        return [images.slice(start, size) for start in range(0, len(images), size)]

    def map_images(self, step: str, transform: Transform) -> Shards:
        """What `transform` makes of the training images, a table with their `image_id`."""
        images = self.image_shards()
        folder = self.corpus.work / "images" / digest(transform.identity, self.data.images, len(images))
        return map_shards(folder, len(images), images.__getitem__, step, transform)

    def clip_filter(self) -> dict[str, Any]:
        """`Compose`'s keywords for --keep."""
        return {"relevance": self.relevance, "keep": self.settings.kept_share} if self.settings.kept_share < 1 else {}

    def decide(self, sentence: str) -> None:
        log.info("%s", sentence)
        self.decisions.append(sentence)

    def count_nouns(self, funnel: Funnel, rules: Rules) -> None:
        nounless = sum(not row["nouns"] for row in rules.records(self.data.rows_with_nouns))
        dropped = {"the question has no nouns": nounless}
        funnel.count("nouns", len(self.data.rows) - nounless, dropped, self.data.tagging_seconds)

    def labeller(self, rows: pa.Table, **how: Any) -> Label:
        """`how` are `Label`'s keywords on initial answers."""
        return Label(
            [member.teacher for member in self.teachers],
            rows,
            in_domain=[member.in_domain for member in self.teachers],
            weights=self.settings.teacher_weights if self.teachers else "dynamic",
            max_labels=self.settings.max_labels,
            **how,
        )

    def better_rules(self, kind: type[Rules], detections: Detections) -> list[str]:
        """The methods whose rule is used: those that the audit favours, unless the user said all or none."""
        if not self.teachers or self.settings.initial_answers is not None:
            return list(kind.methods) if self.settings.initial_answers is not False else []
        pretrained = all(member.sees_pictures for member in self.teachers)
        scores = compare_rules(self.data, lambda rows: kind(rows, detections), self.labeller, pretrained)
        if self.sees_pictures:  # Such a teacher is always asked, and `Screen` keeps the rows on which both agree.
            scores.pop("exist", None)
        better = self._verdict(scores, operator.gt, "Rules answer", "Rules do not answer", "the teacher's")
        return better + ["absent"] * ("exist" in better)

    def taught_methods(self, rules: Rules) -> list[str] | None:
        """The methods that a pair trained by default may label. Other teachers label all, which is None."""
        if self.settings.names_teachers or self.sees_pictures:
            return None if self.teachers else []
        self._teacher_barred = True
        scores = compare_prior(self.data, rules, self.labeller)
        return self._verdict(scores, can_teach, "The teacher may label", "The teacher is too weak for", "the prior's")

    def _verdict(
        self,
        scores: dict[str, tuple[float, float]],
        wins: Callable[[float, float], bool],
        yes: str,
        no: str,
        rival: str,
    ) -> list[str]:
        chosen = [method for method, pair in scores.items() if wins(*pair)]
        for verdict, methods in ((yes, chosen), (no, [method for method in scores if method not in chosen])):
            if listed := [f"{m} ({scores[m][0]:.0f}% against {scores[m][1]:.0f}%)" for m in methods]:
                self.decide(f"{verdict} these, by expected accuracy against {rival}: {', '.join(listed)}.")
        return chosen

    def label(self, pairs: Shards, fit: Callable[[pa.Table], Rules], **how: Any) -> Shards:
        """Audit the labelling path, then run it on `pairs`."""
        self.findings = audit(
            self.data.rows_with_nouns, in_audit(self.data), fit, lambda rows: self.labeller(rows, **how)
        )
        self.findings["teacher_may_have_seen"] = any(member.may_have_seen_audit for member in self.teachers)
        label = self.labeller(self.data.rows, **how)

        def prepare() -> None:
            log.info("Labelling %s pairs.", f"{pairs.rows:,}")
            label.remember(
                {question for rows in pairs.tables(["question"]) for question in rows[0].unique().to_pylist()}
            )

        return self.require_rows(pairs.map("label", label, prepare))

    def sample(self, rows: Shards) -> Shards:
        if not self.settings.max_rows:
            return rows
        return rows.map("sample", Sample(rows.tables(list(Sample.columns)), self.settings.max_rows, self.settings.seed))

    def require_rows(self, shards: Shards) -> Shards:
        if not shards.rows:
            hint = ["A teacher that you name, or --train-teacher, labels whatever its audit."] * self._teacher_barred
            raise KddaugError(" ".join([why_empty(self.steps + shards.steps), *self.decisions[1:], *hint]))
        return shards
