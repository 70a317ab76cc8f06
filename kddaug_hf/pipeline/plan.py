"""What a run will do, and why. Nothing here changes once it is made."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import pyarrow as pa

from kddaug_hf.corpus.manifest import imported_configs
from kddaug_hf.corpus.pictures import PictureStore
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.errors import KddaugError
from kddaug_hf.readers.vqa_content import vqa_evidence_of
from kddaug_hf.settings.augmenting import AugmentSettings, LabelSettings
from kddaug_hf.settings.base import flag
from kddaug_hf.settings.names import TEACHER
from kddaug_hf.teachers.kinds import kind_of
from kddaug_hf.transforms import Rules
from kddaug_hf.transforms.detect import PRESENT

BY_OBJECTS, BY_SIMILARITY = "objects", "similar"
IMAGES_PER_SHARD = 500
_PICTURES_PER_SHARD = 50  # A shard is labelled in one go, which is slow for a teacher that looks at pictures.
_PAPER_OBJECT_THRESHOLD = 0.8
_ON_OBJECTS = (
    *("detector", "object_threshold", "attribute_threshold", "keep", "keep_initial", "initial_answers"),
    *("hidden_size", "word_vectors", "min_answer_count"),
)


@dataclass(frozen=True)
class PlannedTeacher:
    """A teacher that is not loaded yet. `name` may be a teacher object. `needs` is the config that it looks at."""

    name: Any
    kind: str
    needs: str | None
    in_domain: bool = False
    is_untuned: bool = False


@dataclass(frozen=True)
class Plan:
    """What is decided before any model runs, which is all that a dry run knows.

    With `audit_chooses`, the one of `teachers` is the pretrained default, and a trained pair may replace it.
    A `fitted_model` is tuned on the rows, and is then the only teacher. A preview works on only `preview_pictures`
    of the training pictures.
    """

    recipe: str
    pairing: str
    pairing_reason: str
    teachers: tuple[PlannedTeacher, ...]
    fitted_model: str | None
    trains_pair: bool
    audit_chooses: bool
    teacher_reason: str
    object_threshold: float
    kept_share: float
    kept_initial_share: float
    images_per_shard: int
    preview_pictures: int | None = None
    preview_reason: str = ""

    @property
    def uses_clip(self) -> bool:
        return min(self.kept_share, self.kept_initial_share) < 1

    @property
    def picture_teachers(self) -> int:
        return 1 if self.fitted_model else sum(teacher.needs == "images" for teacher in self.teachers)

    def record(self) -> dict[str, Any]:
        """For the manifest, which names the teachers among its models."""
        return {
            name: value for name, value in vars(self).items() if name != "teachers" and not name.endswith("_reason")
        }


@dataclass(frozen=True)
class Labelling:
    """The rest of the plan: who answers which pairs. The audit decides it, once the teachers are loaded.

    A rule's answer is the whole label for the `rule_methods`, and replaces the in-domain teachers' for the
    `mixed_methods` (True for all). Teachers are given pairs of the `teacher_methods` (None for all).
    """

    fit_rules: Callable[[pa.Table], Rules] | None
    _: KW_ONLY
    rule_methods: tuple[str, ...] = ()
    mixed_methods: bool | tuple[str, ...] = True
    teacher_methods: tuple[str, ...] | None = None
    min_confidence: float | None = None
    reasons: tuple[str, ...] = ()

    def record(self) -> dict[str, Any]:
        recorded = ("rule_methods", "mixed_methods", "teacher_methods", "min_confidence")
        return {name: getattr(self, name) for name in recorded}


def make_plan(corpus: Corpus, settings: AugmentSettings, recipe: str, kept_share: float, labels: bool) -> Plan:
    """`kept_share` is the recipe's default for --keep. A recipe that `labels` nothing gets no teacher."""
    teachers, trains_pair, reason = _plan_teachers(corpus, settings.labels) if labels else ((), False, "")
    pairing, pairing_reason = _plan_pairing(corpus, settings, recipe, teachers, trains_pair)
    fitted_model = None
    if pairing == BY_SIMILARITY and not settings.labels.names_teachers:
        teachers, fitted_model = (), TEACHER
        reason = f"The teacher will be {TEACHER}, tuned on your rows."
    threshold = settings.pairs.object_threshold
    if threshold is None:
        found = corpus.configs.get("objects", {"threshold": PRESENT})
        threshold = found.get("threshold", _PAPER_OBJECT_THRESHOLD)
    looks_at_pictures = fitted_model or any(teacher.needs == "images" for teacher in teachers)
    return Plan(
        recipe=recipe,
        pairing=pairing,
        pairing_reason=pairing_reason,
        teachers=teachers,
        fitted_model=fitted_model,
        trains_pair=trains_pair,
        audit_chooses=bool(teachers) and not settings.labels.names_teachers,
        teacher_reason=reason,
        object_threshold=threshold,
        kept_share=settings.pairs.keep or kept_share,
        kept_initial_share=settings.pairs.keep_initial,
        images_per_shard=_PICTURES_PER_SHARD if looks_at_pictures else IMAGES_PER_SHARD,
    )


def _plan_pairing(
    corpus: Corpus, settings: AugmentSettings, recipe: str, teachers: tuple[PlannedTeacher, ...], trains_pair: bool
) -> tuple[str, str]:
    """Whether questions go to pictures with the same objects, or to pictures that look alike, and why."""
    obstacle = None
    if recipe != "balanced":
        obstacle = f"the recipe is {recipe}"
    elif trains_pair or not teachers or any(teacher.needs != "images" for teacher in teachers):
        obstacle = "not every teacher looks at pictures"
    elif given := _options_on_objects(settings):
        obstacle = f"{given[0]} was given"
    if obstacle and settings.pairs.pairing == BY_SIMILARITY:
        raise KddaugError(f"--pairing {BY_SIMILARITY} does not fit this run, since {obstacle}.")

    has_unlabelled = bool(corpus.unlabelled_images())
    if not obstacle and settings.pairs.pairing == BY_OBJECTS:
        obstacle = "--pairing says so"
    elif not obstacle and not has_unlabelled and not settings.pairs.pairing:
        if not {"objects", "features"}.isdisjoint(imported_configs(corpus.configs)):
            return BY_OBJECTS, "Pairs are made from objects, since the source describes its pictures' regions."
        if vqa_evidence_of(corpus):
            return BY_OBJECTS, "Pairs are made from objects, since the detector knows such everyday photos."
    if not obstacle:
        return BY_SIMILARITY, "Each picture is asked what people asked of pictures like it."
    if has_unlabelled:
        return BY_OBJECTS, f"The unlabelled pictures get no questions: pairs are made from objects, since {obstacle}."
    return BY_OBJECTS, ""


def _options_on_objects(settings: AugmentSettings) -> list[str]:
    """The options that were given, among those that mean nothing without detected objects and region features."""
    values, defaults = settings.values(), AugmentSettings().values()
    return [flag(name) for name in _ON_OBJECTS if values[name] != defaults[name]]


def _plan_teachers(corpus: Corpus, settings: LabelSettings) -> tuple[tuple[PlannedTeacher, ...], bool, str]:
    """The teachers to load, whether a pair is trained, and why."""
    if settings.rules_only:
        return (), False, "No teacher is used: the rules label alone, as was asked."
    named = tuple(plan_teacher(name, in_domain=True) for name in settings.in_domain_teacher)
    named += tuple(plan_teacher(name) for name in settings.teacher)
    if settings.train_teacher and named:
        return named, True, "A teacher pair is trained on the data, as was asked, beside the teachers that were named."
    if settings.train_teacher:
        return (), True, "A teacher pair is trained on the data, as was asked."
    if named:
        return named, False, "The teachers were named."
    if obstacle := _why_not_pretrained(corpus):
        return (), True, f"A teacher pair is trained on the data, since {obstacle}."
    reason = f"{TEACHER} teaches, unless a pair trained on the data scores higher in the audit."
    return (PlannedTeacher(TEACHER, "pretrained", "images", is_untuned=True),), False, reason


def plan_teacher(name: Any, in_domain: bool = False) -> PlannedTeacher:
    kind = kind_of(name)
    return PlannedTeacher(name, kind.name, kind.needs(name), in_domain, kind.is_untuned)


def _why_not_pretrained(corpus: Corpus) -> str | None:
    if evidence := vqa_evidence_of(corpus):
        return f"the data seems to be VQA's own ({evidence}), on which the pretrained teacher was trained"
    if "images" not in corpus.configs:
        return "the corpus has no pictures for a pretrained one to look at"
    # Imported features serve every image; those of a detector would need the missing pictures too.
    if "features" in imported_configs(corpus.configs):
        pictures = PictureStore(corpus)
        if not all(image in pictures for image in corpus.table(columns=["image_id"])[0].unique().to_pylist()):
            return "some images have no picture for a pretrained one to look at"
    return None
