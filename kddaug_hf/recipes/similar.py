"""The `balanced` recipe for plain pictures of any kind: each is asked what people asked of pictures like it."""

import math
from dataclasses import replace
from typing import Any

from kddaug_hf.corpus.pictures import PictureStore
from kddaug_hf.errors import KddaugError
from kddaug_hf.hardware import processes
from kddaug_hf.limits import ROW_BYTES, require_space
from kddaug_hf.models.networks import load_network
from kddaug_hf.models.picture_vectors import picture_vectors
from kddaug_hf.models.pretrained import describe
from kddaug_hf.pipeline.forecast import Forecast, preparation
from kddaug_hf.pipeline.plan import Labelling
from kddaug_hf.pipeline.recipe import Recipe, Step
from kddaug_hf.pipeline.run import Run
from kddaug_hf.pipeline.shards import Shards
from kddaug_hf.recipes.steps import LABEL, SAMPLE, SCREEN, SKIP_METHODS, budget
from kddaug_hf.settings.names import TEACHER
from kddaug_hf.teachers.kinds import load_teacher
from kddaug_hf.transforms import Premises, Sample, SimilarQuestions
from kddaug_hf.transforms.similar import can_move

# Unsure labels teach something only if the teacher is better than the student. Otherwise they do harm.
_MIN_CONFIDENCE, _MIN_CONFIDENCE_WITHOUT_LEAD = 0.3, 0.5
_FEWEST_PER_PICTURE = 4


def _pairs_per_picture(run: Run) -> int:
    return max(_FEWEST_PER_PICTURE, math.ceil(budget(run) / len(run.pairable_images)))


def decide(run: Run) -> Labelling:
    """No rule answers these pairs. A default teacher that is known not to beat the student makes no rows unasked."""
    if not can_move(run.data.rows, run.settings.pairs.allow_sensitive).true_count:
        raise KddaugError(
            "Every question has choices or a context, or is sensitive, so none can be asked of another picture. "
            "Train on the original rows with `kddaug train`."
        )
    floor = run.settings.labels.min_confidence
    if (
        floor is None
        and not run.plan.preview_pictures
        and any(chosen.beats_student is False for chosen in run.teachers)
    ):
        raise KddaugError(
            f"No new rows were written. {run.record['decisions'][0]} Train on the original rows with `kddaug train`, "
            "or name a stronger --teacher. To make the rows anyway, for example to review them, give "
            f"--min-confidence {_MIN_CONFIDENCE_WITHOUT_LEAD}; the teacher is kept, and is not fitted again."
        )
    if floor is None:
        has_lead = any(chosen.beats_student for chosen in run.teachers)
        floor = _MIN_CONFIDENCE if has_lead else _MIN_CONFIDENCE_WITHOUT_LEAD
    return Labelling(None, mixed_methods=False, min_confidence=floor)


def make_pairs(run: Run) -> Shards:
    _ = run.labelling  # A teacher that is too weak stops the run before the other pictures are encoded.
    per_picture = _pairs_per_picture(run)
    most = per_picture * len(run.images)
    require_space(run.corpus.work, 3 * most * ROW_BYTES, f"Making up to {most:,} rows (--growth makes fewer)")
    pictures = PictureStore(run.corpus)
    pictures.require(run.data.images)
    needed = {*run.data.images, *run.images}
    images = [image for image in pictures.images if image in needed]
    network: Any = load_network(TEACHER, run.settings.models.precision)
    with processes().main_process_first():  # The other processes find the pictures encoded.
        vectors = picture_vectors(network, pictures, images)
    run.use_model("similar pictures", describe(TEACHER))
    settings = run.settings.pairs
    similar = SimilarQuestions(run.data.rows, vectors, per_picture, settings.seed, settings.allow_sensitive)
    return run.map_images("similar questions", similar)


def _keep_to_growth(run: Run, rows: Shards) -> Shards:
    most = Sample(rows.tables(list(Sample.columns)), budget(run), run.settings.seed, reason="over --growth")
    return rows.map("growth", most)


def _check_premises(run: Run, pairs: Shards) -> Shards:
    """A teacher answers "What is on the bench?" where there is no bench, so BLIP is first asked if there is one."""
    viewer: Any = load_teacher(TEACHER, run.corpus, run.settings.models).teacher
    premises = Premises(viewer, run.data.rows)
    with processes().main_process_first():  # The other processes find the answers cached.
        trial = premises.trial()
    found = (
        f"for {trial.rows} of your questions, BLIP finds the thing asked about in {trial.own:.0%} of the right "
        f"pictures, and in {trial.other:.0%} of the wrong ones"
    )
    if not trial.passed:
        run.note("premises", [f"New pairs are not checked for whether the picture shows what they ask about: {found}."])
        return pairs
    run.note("premises", [f"Pairs about something that their picture lacks are dropped: {found}."])
    return pairs.map("premises", premises)


def forecast(run: Run) -> Forecast:
    return replace(preparation(run), rows=_pairs_per_picture(run) * len(run.images), rows_are="at most")


GROWTH = Step(_keep_to_growth, forecast=lambda run, before: replace(before, rows=min(before.rows, budget(run))))
PREMISES = Step(_check_premises)
SIMILAR = Recipe(
    "balanced", make_pairs, [SKIP_METHODS, GROWTH, PREMISES, LABEL, SCREEN, SAMPLE], forecast, decide, budget
)
