"""The default recipe: every kind of question, labelled by whichever knows better, with its answers evened out."""

import math
from collections.abc import Iterator
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.digests import digest
from kddaug_hf.errors import KddaugError
from kddaug_hf.limits import ROW_BYTES, require_space
from kddaug_hf.progress import bar, log
from kddaug_hf.recipes.paper import by_image
from kddaug_hf.recipes.run import Run
from kddaug_hf.settings.augmenting import PairSettings
from kddaug_hf.steps.funnel import Funnel, why_empty
from kddaug_hf.steps.shards import Shards, make_shards
from kddaug_hf.transforms import (
    Absent,
    Agreement,
    Balance,
    Compose,
    Detections,
    InitialAnswers,
    NounCheck,
    RankInitialAnswers,
    Screen,
    Shortlist,
    WiderRules,
    absent_questions,
    method_shares,
    questions_with_variants,
)

# The first is the recipe's own. Raise it, or a transform's, when the same input would give other pairs.
VERSIONS = (5, Compose.version, InitialAnswers.version)
_IMAGE_CAP, _QUESTION_CAP = 3, 1000


def budget(run: Run) -> int:
    return max(round(run.settings.growth * len(run.data.rows)), run.settings.max_rows or 0)


def make_rows(run: Run) -> Shards:
    settings, detections, rows = run.settings, run.detections, run.data.rows_with_nouns
    rules = WiderRules(rows, detections)
    most = min(budget(run), len(rows) * len(run.data.images))
    require_space(run.corpus.work, 3 * most * ROW_BYTES, f"Making up to {most:,} rows (--growth makes fewer)")
    questions = _questions(run, rules, early := Funnel())
    if not len(questions):
        raise KddaugError(why_empty(early.steps()))
    if run.sees_pictures and not run.corpus.configs["objects"].get("annotated"):
        detections = _check_nouns(run, set(pc.list_flatten(questions["nouns"]).unique().to_pylist()))
        rules = WiderRules(rows, detections)
    ruled = run.better_rules(WiderRules, detections)
    shares, per_image = method_shares(row["method"] for row in rules.records(rows)), budget(run) / len(run.data.images)

    taught = run.taught_methods(rules)
    asked = {method: share for method, share in shares.items() if taught is None or method in taught}
    inputs = [rules.identity, settings.only(PairSettings), ruled, per_image, run.images_per_shard, taught]
    folder = run.corpus.work / "pairs" / digest(VERSIONS, inputs, settings.kept_share < 1 and run.relevance.identity)
    pairs = run.require_rows(make_shards(folder, partial(_pairs, run, rules, ruled, per_image, asked)))
    if settings.keep_initial < 1:
        pairs = pairs.map("rank", RankInitialAnswers(pairs.tables(), run.relevance, settings.keep_initial))
    labelled = run.label(pairs, partial(WiderRules, detections=detections), trusted=ruled, use_initial_answers=False)
    if settings.min_confidence is None:
        object.__setattr__(settings, "min_confidence", 0.35 if run.sees_pictures else 0.3)
    if run.sees_pictures and "exist" in shares:  # Both the detector and the teacher vouch for these rows.
        shares = shares | {"exist": 2 * shares["exist"]}
    screened = run.require_rows(labelled.map("screen", Screen(settings.min_confidence)))
    caps = math.ceil(_IMAGE_CAP * per_image), _QUESTION_CAP
    balance = Balance(screened.tables(list(Balance.columns)), rows, budget(run), shares, *caps, settings.seed)
    return run.sample(screened.map("balance", balance))


def _questions(run: Run, rules: WiderRules, funnel: Funnel) -> pa.Table:
    rows = run.data.rows_with_nouns
    run.count_nouns(funnel, rules)
    with funnel.timing("questions"):
        questions, tally = questions_with_variants(rows, rules, run.settings.seed, run.settings.allow_sensitive)
    funnel.count("questions", tally.kept, tally.dropped)
    return questions


def _check_nouns(run: Run, nouns: set[str]) -> Detections:
    """The detections of `nouns` that the teachers who see the pictures confirm."""
    log.info("Asking the teacher whether the detected objects are there.")
    seeing = [member.teacher for member in run.teachers if member.sees_pictures]
    check = NounCheck(run.detections, nouns, seeing, run.data.rows)
    confirmed = run.map_images("noun check", check)
    run.steps += confirmed.steps
    return check.confirmed(confirmed.tables())


def _pairs(
    run: Run, rules: WiderRules, ruled: list[str], per_image: float, shares: dict[str, float], funnel: Funnel
) -> Iterator[pa.Table]:
    settings, rows, questions = run.settings, run.data.rows_with_nouns, _questions(run, rules, funnel)
    shortlist = partial(
        Shortlist,
        rows=rows,
        rules=rules,
        budget=per_image,
        shares=shares,
        seed=settings.seed,
    )
    with funnel.timing("compose"):
        compose = Compose(
            questions, rows, rules, False, shortlist=shortlist(questions, ruled=ruled), **run.clip_filter()
        )
    with funnel.timing("absent"):
        plain = absent_questions(questions, rules)
        few = shortlist(plain, ruled=["exist", "number", "yes/no"] if "absent" in ruled else [])
        absent = Absent(plain, rows, rules, few, seed=settings.seed)
    initial_answers = InitialAnswers(rules, optional=set(rules.methods) - {*ruled, "absent"})
    agreement = Agreement(rules.detections)

    log.info("Pairing %s questions with %s images.", f"{len(questions):,}", f"{len(run.data.images):,}")
    for images in bar("Pairing", run.image_shards()):
        pairs = by_image(images, [funnel.map("compose", compose, images), funnel.map("absent", absent, images)])
        yield funnel.map("agreement", agreement, funnel.map("initial answers", initial_answers, pairs))
