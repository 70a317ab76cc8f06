"""The paper's `basic` pairs: yes/no, colour, number and "what" questions, and paraphrases."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.arrays import list_lengths
from kddaug_hf.progress import bar, log
from kddaug_hf.recipes.funnel import Funnel
from kddaug_hf.recipes.training_set import TrainingSet
from kddaug_hf.settings import PairSettings
from kddaug_hf.transforms import (
    Compose,
    Detections,
    InitialAnswers,
    Paraphrases,
    Rules,
    SentenceEncoder,
    select_questions,
)

SCHEDULE = "finetune"
# The first is the recipe's own. Raise it, or a transform's, when the same input would give other pairs.
VERSIONS = (1, Compose.version, InitialAnswers.version, Paraphrases.version)
_IMAGES_PER_SHARD = 500


def basic_pairs(
    data: TrainingSet, detections: Detections, encoder: SentenceEncoder | None, settings: PairSettings, funnel: Funnel
) -> Iterator[pa.Table]:
    """The pairs with their initial answers, grouped by image, a few hundred images at a time."""
    with funnel.timing("nouns"):
        rows = data.rows_with_nouns
        nounless = int((list_lengths(rows["nouns"]) == 0).sum())
        funnel.count("nouns", len(rows) - nounless, {"the question has no nouns": nounless})
    with funnel.timing("questions"):
        rules = Rules(rows, detections)
        questions, tally = select_questions(
            rows, rules, settings.seed, settings.yes_no_questions, settings.allow_sensitive
        )
        funnel.count("questions", tally.kept, tally.dropped)
    with funnel.timing("compose"):
        compose = Compose(questions, rows, rules, allow_sensitive=settings.allow_sensitive)
    initial_answers, paraphrases = InitialAnswers(rules), None
    if encoder:
        log.info("Finding paraphrases.")
        with funnel.timing("paraphrases"):
            limits = (settings.paraphrases, settings.paraphrase_threshold, settings.allow_sensitive)
            paraphrases = Paraphrases(rows, encoder, *limits)

    log.info("Pairing %s questions with %s images.", f"{len(questions):,}", f"{len(data.images):,}")
    for start in bar("Pairing", range(0, len(data.images), _IMAGES_PER_SHARD)):
        images = pa.array(data.images[start : start + _IMAGES_PER_SHARD])
        pairs = funnel.map("compose", compose, pa.table({"image_id": images}))
        pairs = funnel.map("initial answers", initial_answers, pairs)
        if paraphrases:
            reworded = funnel.map("paraphrases", paraphrases, rows.filter(pc.is_in(rows["image_id"], images)))
            with funnel.timing("merge"):
                new = reworded.filter(
                    pc.invert(pc.is_in(reworded["question_id"], pairs["question_id"].combine_chunks()))
                )
                pairs = pa.concat_tables([pairs, new])
                pairs = pairs.take(np.argsort(pc.index_in(pairs["image_id"], images).to_numpy(), kind="stable"))
            funnel.count("merge", len(pairs), {"a paraphrase repeats a composed pair": len(reworded) - len(new)})
        yield pairs
