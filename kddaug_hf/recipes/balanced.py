"""The default recipe: every kind of question, labelled by whichever knows better, with its answers evened out."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.limits import ROW_BYTES, require_space
from kddaug_hf.pipeline.forecast import Forecast, asking, preparation
from kddaug_hf.pipeline.funnel import Funnel
from kddaug_hf.pipeline.method_choice import better_rules, teachable_methods
from kddaug_hf.pipeline.plan import Labelling
from kddaug_hf.pipeline.recipe import Recipe, Step
from kddaug_hf.pipeline.run import Run
from kddaug_hf.pipeline.shards import Shards
from kddaug_hf.progress import bar, log
from kddaug_hf.recipes.steps import (
    LABEL,
    RANK,
    SAMPLE,
    SCREEN,
    SKIP_METHODS,
    budget,
    by_image,
    clip_filter,
    count_nouns,
)
from kddaug_hf.transforms import (
    Absent,
    Agreement,
    Balance,
    Compose,
    Detections,
    InitialAnswers,
    NounCheck,
    Shortlist,
    WiderRules,
    absent_questions,
    method_shares,
    questions_with_variants,
)

# The first is the recipe's own. Raise it, or a transform's, when the same input would give other pairs.
VERSIONS = (7, Compose.version, InitialAnswers.version)
_IMAGE_CAP, _QUESTION_CAP = 3, 1000
_NOUNS_CHECKED, _LABELLED_PER_KEPT = 12, 2  # What a dry run expects, for each image and for each row.


def _rows_per_image(run: Run) -> float:
    return budget(run) / len(run.data.images)


class _Material:
    """What pairs are made from: the `rules`, fitted on the training rows and these `detections`, and the questions."""

    def __init__(self, run: Run, detections: Detections) -> None:
        self._run = run
        self.rules = WiderRules(run.data.rows_with_nouns, detections)
        self.funnel = Funnel()  # It has the account of the `questions`, once they are chosen.

    @cached_property
    def questions(self) -> pa.Table:
        rows = self._run.data.rows_with_nouns
        settings = self._run.settings.pairs
        count_nouns(self._run, self.rules, self.funnel)
        with self.funnel.timing("questions"):
            questions, tally = questions_with_variants(rows, self.rules, settings.seed, settings.allow_sensitive)
        self.funnel.count("questions", tally.kept, tally.dropped)
        return questions

    @cached_property
    def shares(self) -> Mapping[str, float]:
        return method_shares(row["method"] for row in self.rules.records(self._run.data.rows_with_nouns))


@dataclass(frozen=True, kw_only=True)
class _BalancedLabelling(Labelling):
    """With the `material` that it was decided on, which the later steps use too."""

    material: _Material


def decide(run: Run) -> Labelling:
    """A rule answers where it beats the teacher, and a pair that was trained by default only where it is good."""
    material = _Material(run, run.detections)
    if not len(material.questions):  # No teacher is trained for nothing.
        raise run.no_rows(material.funnel.steps())
    if run.sees_pictures and _checks_nouns(run):
        material = _Material(run, _confirmed_detections(run, material.questions))
    detections = material.rules.detections
    min_confidence = run.settings.labels.min_confidence
    if min_confidence is None:
        min_confidence = _default_min_confidence(run)
    rule_methods, rule_reasons = better_rules(run, WiderRules, detections, min_confidence)
    teacher_methods, teacher_reasons = teachable_methods(run, material.rules)
    return _BalancedLabelling(
        partial(WiderRules, detections=detections),
        rule_methods=rule_methods,
        mixed_methods=False,
        teacher_methods=teacher_methods,
        min_confidence=min_confidence,
        reasons=rule_reasons + teacher_reasons,
        material=material,
    )


def _default_min_confidence(run: Run) -> float:
    """Plain pictures get a pretrained student, which knows more than a detector and a pair trained on its features."""
    if run.sees_pictures:
        return 0.35
    was_detected_here = "model" in run.corpus.configs.get("features", {})
    return 0.7 if was_detected_here and run.teachers and not run.settings.labels.names_teachers else 0.3


def _material(run: Run) -> _Material:
    assert isinstance(run.labelling, _BalancedLabelling)
    return run.labelling.material


def _checks_nouns(run: Run) -> bool:
    return not run.corpus.configs.get("objects", {}).get("annotated")


def _confirmed_detections(run: Run, questions: pa.Table) -> Detections:
    """The detections, without those that a teacher who sees the pictures does not confirm."""
    log.info("Asking the teacher whether the detected objects are there.")
    nouns = set(pc.list_flatten(questions["nouns"]).unique().to_pylist())
    teachers = [chosen.teacher for chosen in run.teachers if chosen.sees_pictures]
    check = NounCheck(run.detections, nouns, teachers, run.data.rows)
    confirmed = run.map_images("noun check", check)
    run.count_early(confirmed.steps)
    return check.confirmed(confirmed.tables(), run.images)


def make_pairs(run: Run) -> Shards:
    most = round(min(_rows_per_image(run), len(run.data.rows)) * len(run.images))
    require_space(run.corpus.work, 3 * most * ROW_BYTES, f"Making up to {most:,} rows (--growth makes fewer)")
    rules = _material(run).rules
    inputs = [VERSIONS, rules.identity, _rows_per_image(run), run.labelling.rule_methods, run.labelling.teacher_methods]
    return run.cached_pairs(inputs, partial(_pairs, run))


def _pairs(run: Run, funnel: Funnel) -> Iterator[pa.Table]:
    rows = run.data.rows_with_nouns
    seed = run.settings.seed
    rule_methods = run.labelling.rule_methods
    material = _material(run)
    rules = material.rules
    questions = material.questions
    funnel.extend(material.funnel)
    shares = material.shares
    if run.labelling.teacher_methods is not None:
        shares = {method: share for method, share in shares.items() if method in run.labelling.teacher_methods}
    shortlist = partial(Shortlist, rows=rows, rules=rules, budget=_rows_per_image(run), shares=shares, seed=seed)
    with funnel.timing("compose"):
        chosen = shortlist(questions, rule_methods=rule_methods)
        compose = Compose(questions, rows, rules, swap_colors=False, shortlist=chosen, **clip_filter(run))
    with funnel.timing("absent"):
        plain = absent_questions(questions, rules)
        chosen = shortlist(plain, rule_methods=["exist", "number", "yes/no"] if "absent" in rule_methods else [])
        absent = Absent(plain, rows, rules, chosen, seed=seed)
    initial_answers = InitialAnswers(rules, optional=set(rules.methods) - {*rule_methods, "absent"})
    agreement = Agreement(rules.detections)

    log.info("Pairing %s questions with %s images.", f"{len(questions):,}", f"{len(run.images):,}")
    for images in bar("Pairing", run.image_shards()):
        pairs = by_image(images, [funnel.map("compose", compose, images), funnel.map("absent", absent, images)])
        yield funnel.map("agreement", agreement, funnel.map("initial answers", initial_answers, pairs))


def _balance(run: Run, rows: Shards) -> Shards:
    shares = dict(_material(run).shares)
    if run.sees_pictures and "exist" in shares:  # Both the detector and the teacher vouch for these rows.
        shares["exist"] *= 2
    balance = Balance(
        rows.tables(list(Balance.columns)),
        run.data.rows_with_nouns,
        round(_rows_per_image(run) * len(run.images)),
        shares,
        per_image=math.ceil(_IMAGE_CAP * _rows_per_image(run)),
        per_question=_QUESTION_CAP,
        seed=run.settings.seed,
    )
    return rows.map("balance", balance)


def forecast(run: Run) -> Forecast:
    before = preparation(run)
    if run.plan.picture_teachers and _checks_nouns(run):
        before = asking(run, before, "noun check", _NOUNS_CHECKED * len(run.images))
    pairs = round(_LABELLED_PER_KEPT * _rows_per_image(run) * len(run.images))
    return replace(before, rows=pairs, rows_are="at most")


BALANCE = Step(_balance, forecast=lambda run, before: replace(before, rows=before.rows // _LABELLED_PER_KEPT))
BALANCED = Recipe(
    "balanced", make_pairs, [SKIP_METHODS, RANK, LABEL, SCREEN, BALANCE, SAMPLE], forecast, decide, budget
)
