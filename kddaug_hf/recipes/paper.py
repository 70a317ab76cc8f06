"""The paper's recipes: `basic` (yes/no, colour, number and "what" questions, and paraphrases) and `extra` (all)."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.arrays import image_mask
from kddaug_hf.corpus.pictures import PictureStore
from kddaug_hf.digests import lowest_share
from kddaug_hf.limits import ROW_BYTES, require_space
from kddaug_hf.models.detector import Detector
from kddaug_hf.pipeline.forecast import Forecast, preparation
from kddaug_hf.pipeline.funnel import Funnel
from kddaug_hf.pipeline.method_choice import better_rules
from kddaug_hf.pipeline.perception import needs_detection
from kddaug_hf.pipeline.plan import Labelling
from kddaug_hf.pipeline.recipe import Recipe
from kddaug_hf.pipeline.run import Run
from kddaug_hf.pipeline.shards import Shards
from kddaug_hf.progress import bar, log
from kddaug_hf.recipes.steps import LABEL, RANK, SAMPLE, SKIP_METHODS, by_image, clip_filter, count_nouns
from kddaug_hf.settings.names import DETECTOR, public_name
from kddaug_hf.text.lexicon import Lexicon
from kddaug_hf.transforms import (
    Compose,
    Detect,
    Detections,
    InitialAnswers,
    MostRelevant,
    Nouns,
    Paraphrases,
    Rules,
    SentenceEncoder,
    select_questions,
)
from kddaug_hf.transforms.base import Tally

# The first is the recipe's own. Raise it, or a transform's, when the same input would give other pairs.
VERSIONS = (6, Compose.version, InitialAnswers.version, Paraphrases.version)
_FORECAST_PICTURES = 16


def make_pairs(run: Run) -> Shards:
    """The pairs with their initial answers, grouped by image."""
    settings, detections, encoder = run.settings.pairs, run.detections, None
    if run.plan.recipe == "basic" and settings.paraphrases:
        encoder = SentenceEncoder(settings.paraphrase_model)
        name = public_name(settings.paraphrase_model)
        run.use_model("paraphrases", {"name": name, "revision": encoder.revision})
    inputs = [VERSIONS, run.data.nouns_identity, detections.identity, encoder and encoder.revision]
    return run.cached_pairs(inputs, partial(_pairs, run, encoder))


def _questions(run: Run, rows: pa.Table, rules: Rules) -> tuple[pa.Table, Tally]:
    settings = run.settings.pairs
    return select_questions(rows, rules, settings.seed, settings.allow_sensitive, every_type=run.plan.recipe == "extra")


def _pairs(run: Run, encoder: SentenceEncoder | None, funnel: Funnel) -> Iterator[pa.Table]:
    settings, rows = run.settings.pairs, run.data.rows_with_nouns
    is_basic = run.plan.recipe == "basic"
    with funnel.timing("questions"):
        rules = Rules(rows, run.detections)
        count_nouns(run, rules, funnel)
        questions, tally = _questions(run, rows, rules)
        funnel.count("questions", tally.kept, tally.dropped)
    with funnel.timing("compose"):
        compose = Compose(questions, rows, rules, is_basic, settings.allow_sensitive, **clip_filter(run))
        expected = round(run.plan.kept_share * compose.count())
        require_space(run.corpus.work, expected * ROW_BYTES, f"Making {expected:,} rows (--keep makes fewer)")
    initial_answers = InitialAnswers(rules, optional=() if is_basic else rules.methods)
    paraphrases, most_relevant = None, None
    if encoder:
        log.info("Finding paraphrases.")
        with funnel.timing("paraphrases"):
            limits = (settings.paraphrases, settings.paraphrase_threshold, settings.allow_sensitive)
            paraphrases = Paraphrases(rows, encoder, *limits)
            if run.plan.kept_share < 1:
                most_relevant = MostRelevant(paraphrases(rows), run.relevance, run.plan.kept_share)

    log.info("Pairing %s questions with %s images.", f"{len(questions):,}", f"{len(run.images):,}")
    for images in bar("Pairing", run.image_shards()):
        pairs = funnel.map("initial answers", initial_answers, funnel.map("compose", compose, images))
        if paraphrases:
            reworded = funnel.map("paraphrases", paraphrases, rows.filter(image_mask(rows, images[0].to_pylist())))
            if most_relevant:
                reworded = funnel.map("filter paraphrases", most_relevant, reworded)
            with funnel.timing("merge"):
                composed = pc.is_in(reworded["question_id"], pairs["question_id"].combine_chunks())
                new = reworded.filter(pc.invert(composed))
                pairs = by_image(images, [pairs, new])
            funnel.count("merge", len(pairs), {"a paraphrase repeats a composed pair": len(reworded) - len(new)})
        yield pairs


def decide(run: Run) -> Labelling:
    """The paper mixes in every initial answer. Where the audit chose the teacher, it also chooses the rules."""
    settings, fit = run.settings.labels, partial(Rules, detections=run.detections)
    if settings.rules_only:
        return Labelling(fit, rule_methods=(*Rules.methods, "paraphrase"))
    if not run.plan.audit_chooses:
        return Labelling(fit, mixed_methods=settings.initial_answers is not False)
    methods, reasons = better_rules(run, Rules, run.detections)
    if settings.initial_answers is not False:
        methods += ("paraphrase",)
    if run.sees_pictures:
        return Labelling(fit, rule_methods=methods, reasons=reasons)
    return Labelling(fit, mixed_methods=methods, reasons=reasons)


def forecast(run: Run) -> Forecast:
    """Pairs are cheap, so they are made where the objects are known. Otherwise a few pictures stand for all."""
    before, detects = preparation(run), needs_detection(run.corpus, "objects", run.settings.models)
    if not detects and run.plan.kept_share == 1 and not run.settings.labels.rules_only:
        return replace(before, rows=make_pairs(run).rows)
    rows, detections = _detect_a_few(run) if detects else (run.data.rows_with_nouns, run.detections)
    rules = Rules(rows, detections)
    compose = Compose(_questions(run, rows, rules)[0], rows, rules, swap_colors=run.plan.recipe == "basic")
    pairs = compose.count() * len(run.images) / len(detections.images)
    return replace(before, rows=round(run.plan.kept_share * pairs), rows_are="about")


def _detect_a_few(run: Run) -> tuple[pa.Table, Detections]:
    """The training rows with their nouns, and what the detector finds in a few pictures."""
    settings = run.settings.models
    images = lowest_share(run.images, min(1, _FORECAST_PICTURES / len(run.images)), run.settings.seed)
    detector = Detector(settings.detector or DETECTOR, run.data.detector_nouns(), settings.precision)
    lexicon, objects = Lexicon(detector.nouns), Detect(detector)(PictureStore(run.corpus).table(images))
    return Nouns(lexicon)(run.data.rows), Detections(objects, images, lexicon, run.plan.object_threshold)


# Teachers answer every pair, so the sample comes first. Rules alone answer only some, so it then comes last.
_STEPS = [
    SKIP_METHODS,
    RANK,
    replace(SAMPLE, needed=lambda run: not run.settings.labels.rules_only),
    LABEL,
    replace(SAMPLE, needed=lambda run: run.settings.labels.rules_only),
]
BASIC = Recipe("basic", make_pairs, _STEPS, forecast, decide, schedule="finetune")
EXTRA = replace(BASIC, name="extra", kept_share=0.1)
