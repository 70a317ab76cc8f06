"""The paper's recipes: `basic` (yes/no, colour, number and "what" questions, and paraphrases) and `extra` (all)."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.arrays import image_mask
from kddaug_hf.digests import digest
from kddaug_hf.limits import ROW_BYTES, require_space
from kddaug_hf.progress import bar, log
from kddaug_hf.recipes.run import Run
from kddaug_hf.settings.augmenting import PairSettings
from kddaug_hf.settings.names import public_name
from kddaug_hf.steps.funnel import Funnel
from kddaug_hf.steps.shards import Shards, make_shards
from kddaug_hf.transforms import (
    Compose,
    InitialAnswers,
    Paraphrases,
    RankInitialAnswers,
    Rules,
    SentenceEncoder,
    select_every_question,
    select_questions,
)
from kddaug_hf.transforms.base import Tally

# The first is the recipe's own. Raise it, or a transform's, when the same input would give other pairs.
VERSIONS = (4, Compose.version, InitialAnswers.version, Paraphrases.version)


def make_rows(run: Run) -> Shards:
    settings, detections = run.settings, run.detections
    pairs = run.require_rows(make_pairs(run))
    if settings.keep_initial < 1:
        pairs = pairs.map("rank", RankInitialAnswers(pairs.tables(), run.relevance, settings.keep_initial))
    if settings.rules_only:
        labelled = run.label(pairs, partial(Rules, detections=detections), trusted=[*Rules.methods, "paraphrase"])
        return run.sample(labelled)
    return run.label(run.sample(pairs), partial(Rules, detections=detections), **_initial_answers(run))


def _initial_answers(run: Run) -> dict[str, Any]:
    """The paper mixes them all in. Where the teacher was the audit's choice, so are they."""
    if run.settings.names_teachers or run.plan.must_train:
        return {"use_initial_answers": run.settings.initial_answers is not False}
    methods = run.better_rules(Rules, run.detections) + ["paraphrase"] * (run.settings.initial_answers is not False)
    return {"trusted": methods} if run.sees_pictures else {"use_initial_answers": methods}


def make_pairs(run: Run) -> Shards:
    """The pairs with their initial answers, grouped by image."""
    settings, detections, encoder = run.settings, run.detections, None
    if settings.recipe == "basic" and settings.paraphrases:
        encoder = SentenceEncoder(settings.paraphrase_model)
        name = public_name(settings.paraphrase_model)
        run.models.append({"role": "paraphrases", "name": name, "revision": encoder.revision})
    inputs = [run.data.nouns_identity, detections.identity, settings.only(PairSettings), run.images_per_shard]
    models = [encoder and encoder.revision, settings.kept_share < 1 and run.relevance.identity]
    return make_shards(run.corpus.work / "pairs" / digest(VERSIONS, inputs, models), partial(_pairs, run, encoder))


def questions_of(rows: pa.Table, rules: Rules, settings: PairSettings) -> tuple[pa.Table, Tally]:
    if settings.recipe == "extra":
        return select_every_question(rows, rules, settings.allow_sensitive)
    return select_questions(rows, rules, settings.seed, settings.allow_sensitive)


def _pairs(run: Run, encoder: SentenceEncoder | None, funnel: Funnel) -> Iterator[pa.Table]:
    settings, is_basic = run.settings, run.settings.recipe == "basic"
    rows = run.data.rows_with_nouns
    with funnel.timing("questions"):
        rules = Rules(rows, run.detections)
        run.count_nouns(funnel, rules)
        questions, tally = questions_of(rows, rules, settings)
        funnel.count("questions", tally.kept, tally.dropped)
    with funnel.timing("compose"):
        compose = Compose(questions, rows, rules, is_basic, settings.allow_sensitive, **run.clip_filter())
        expected = round(settings.kept_share * compose.count())
        require_space(run.corpus.work, expected * ROW_BYTES, f"Making {expected:,} rows (--keep makes fewer)")
    initial_answers, paraphrases = InitialAnswers(rules, optional=() if is_basic else rules.methods), None
    if encoder:
        log.info("Finding paraphrases.")
        with funnel.timing("paraphrases"):
            limits = (settings.paraphrases, settings.paraphrase_threshold, settings.allow_sensitive)
            paraphrases = Paraphrases(rows, encoder, *limits)

    log.info("Pairing %s questions with %s images.", f"{len(questions):,}", f"{len(run.data.images):,}")
    for images in bar("Pairing", run.image_shards()):
        pairs = funnel.map("initial answers", initial_answers, funnel.map("compose", compose, images))
        if paraphrases:
            reworded = funnel.map("paraphrases", paraphrases, rows.filter(image_mask(rows, images[0].to_pylist())))
            with funnel.timing("merge"):
                new = reworded.filter(
                    pc.invert(pc.is_in(reworded["question_id"], pairs["question_id"].combine_chunks()))
                )
                pairs = by_image(images, [pairs, new])
            funnel.count("merge", len(pairs), {"a paraphrase repeats a composed pair": len(reworded) - len(new)})
        yield pairs


def by_image(images: pa.Table, tables: list[pa.Table]) -> pa.Table:
    """The rows of `tables` together, in the order of `images`."""
    rows = pa.concat_tables(tables)
    return rows.take(np.argsort(pc.index_in(rows["image_id"], images[0].combine_chunks()).to_numpy(), kind="stable"))
