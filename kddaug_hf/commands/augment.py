"""`kddaug augment`: import and detect if needed, then add a config of new rows."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

from kddaug_hf.atomic import require_ours, require_replaceable, scratch_near
from kddaug_hf.commands.add_unlabelled import add_unlabelled
from kddaug_hf.commands.import_corpus import import_corpus, import_losses
from kddaug_hf.commands.report import write_report
from kddaug_hf.corpus.manifest import MANIFEST, seen_by_models
from kddaug_hf.corpus.schema import ORIGINAL
from kddaug_hf.corpus.store import Corpus, is_corpus
from kddaug_hf.corpus.writer import copy_source, require_config_name, update_corpus
from kddaug_hf.errors import KddaugError
from kddaug_hf.hardware import processes
from kddaug_hf.pipeline.perception import needs_detection
from kddaug_hf.pipeline.plan import BY_SIMILARITY, make_plan
from kddaug_hf.pipeline.preview import planned_preview
from kddaug_hf.pipeline.recipe import Recipe, forecast_recipe, run_recipe
from kddaug_hf.pipeline.run import Run
from kddaug_hf.pipeline.shards import Shards
from kddaug_hf.progress import log
from kddaug_hf.recipes.catalogue import (
    default_recipe,
    named_recipe,
    planned_recipe,
    require_fitting_settings,
    unused_options,
)
from kddaug_hf.report.page import REPORT, SIGNATURE
from kddaug_hf.reviews.applying import write_reviewed
from kddaug_hf.settings.augmenting import AugmentSettings
from kddaug_hf.settings.base import command, flag
from kddaug_hf.settings.names import is_hub_id
from kddaug_hf.teachers.kinds import kind_of
from kddaug_hf.work_files import pruning

_FOR_A_CORPUS = ("seed", "families", "unlabelled")


@command(AugmentSettings)
def augment(source: str | Path, out: str | Path | None = None, *, settings: AugmentSettings) -> dict[str, Any]:
    """Add a config of new rows to the corpus `source`, or to `out`.

    `recipe` may also be a `Recipe` of your own, and a teacher an object. Returns the config's name, its rows,
    the audit and its decisions, and what each step kept and dropped.
    """
    recipe = named_recipe(settings.recipe)
    if settings.dry_run:
        return _dry_run(source, out, recipe, settings)
    with processes().main_process_first():  # The other processes find this work done.
        corpus = _corpus(source, out, settings)
    recipe = recipe or default_recipe(corpus)
    name = settings.name or recipe.name
    require_config_name(corpus, name, "--name", kind="recipe")
    require_replaceable(corpus.folder / REPORT, SIGNATURE)

    with pruning(corpus.work, f"config {name}"):
        recipe, run, rows = _make_rows(corpus, recipe, settings)
        steps = [*run.early_steps.values(), *rows.steps]
        if processes().is_main_process:
            _write_config(corpus, name, _record(corpus, run, recipe, steps), rows)
            write_report(corpus.folder)
        processes().wait_for_everyone()
    written = Corpus(corpus.folder).configs[name]
    review_steps = [step | {"seconds": 0.0} for step in written["steps"][len(steps) :]]
    return {
        "corpus": str(corpus.folder),
        "report": str(corpus.folder / REPORT),
        "config": name,
        "rows": written["splits"]["train"]["rows"],
        "counts": written["counts"],
        "splits": list(corpus.splits()) if ORIGINAL in corpus.configs else [],
        **{key: run.record[key] for key in ("plan", "audit", "decisions")},
        "steps": steps + review_steps,
        **import_losses(corpus),
    }


def _make_rows(corpus: Corpus, recipe: Recipe, settings: AugmentSettings) -> tuple[Recipe, Run, Shards]:
    """The recipe as planned, its run and its rows. A preview's sample is doubled until it gives enough rows."""
    doublings = 0
    while True:
        planned, run = _new_run(corpus, recipe, settings, doublings)
        run.check_teachers()
        if run.plan.uses_clip:
            _ = run.relevance  # A CLIP model that cannot be had must fail before the detector runs.
        rows = run_recipe(planned, run)
        if not run.plan.preview_pictures or rows.rows >= (settings.max_rows or 0):
            return planned, run, rows
        log.info("The sample gave only %s rows, so one of twice the size is taken.", f"{rows.rows:,}")
        doublings += 1


def _new_run(corpus: Corpus, recipe: Recipe, settings: AugmentSettings, doublings: int = 0) -> tuple[Recipe, Run]:
    require_fitting_settings(recipe, settings)
    plan = make_plan(corpus, settings, recipe.name, recipe.kept_share, labels=not recipe.scenes)
    if not (recipe.scenes and "scenes" in corpus.configs):  # Such a run looks at no picture.
        plan = planned_preview(corpus, plan, settings, doublings)
    recipe = planned_recipe(recipe, plan)
    return recipe, Run(corpus, settings, plan, recipe.decide)


def _record(corpus: Corpus, run: Run, recipe: Recipe, steps: list[dict[str, Any]]) -> dict[str, Any]:
    """What the manifest says of the new config. Where the plan filled in a setting, its value is recorded."""
    configs = corpus.configs
    planned = dict(run.record["plan"])
    if run.plan.pairing == BY_SIMILARITY:
        del planned["object_threshold"]  # As a setting, it would make a rerun pair by objects.
    unused = {"dry_run", *unused_options(recipe)}
    return {
        "recipe": recipe.name,
        "schedule": recipe.schedule,
        "seed": run.settings.seed,
        "settings": {key: planned.get(key, value) for key, value in run.settings.record().items() if key not in unused},
        "made_from": configs.get(ORIGINAL, {}).get("identity"),
        "scenes": seen_by_models(configs).get("scenes") if recipe.scenes else None,
        **run.record,
        "steps": [{key: value for key, value in step.items() if key != "seconds"} for step in steps],
    }


def _dry_run(
    source: str | Path, out: str | Path | None, recipe: Recipe | None, settings: AugmentSettings
) -> dict[str, Any]:
    if out is not None:
        require_ours(Path(out), MANIFEST, "corpus")
    with ExitStack() as stack:
        if is_corpus(source) and not settings.source.unlabelled:
            corpus = Corpus(source, settings.join)
        else:  # Pictures are imported or added in a temporary folder.
            corpus = _corpus(source, stack.enter_context(scratch_near(Path(out) if out else None)), settings)
        recipe = recipe or default_recipe(corpus)
        recipe, run = _new_run(corpus, recipe, settings)
        if not run.plan.audit_chooses:  # The default teacher is not downloaded for a dry run.
            run.check_teachers()
        forecast = forecast_recipe(recipe, run)
        reasons = (run.plan.teacher_reason, run.plan.pairing_reason, run.plan.preview_reason)
        return {
            "dry_run": True,
            "config": settings.name or recipe.name,
            "plan": run.plan.record(),
            "decisions": [reason for reason in reasons if reason],
            "original_rows": run.corpus.require(ORIGINAL)["rows"] if corpus.has_training_rows else 0,
            "images": forecast.images,
            "rows": forecast.rows,
            "rows_are": forecast.rows_are,
            "requests": forecast.asked * sum(kind_of(teacher.name).sends_requests for teacher in run.plan.teachers),
            "steps": list(forecast.steps),
            "seconds": round(sum(step["seconds"] for step in forecast.steps), 1),
            **import_losses(corpus),
        }


def _corpus(source: str | Path, out: str | Path | None, settings: AugmentSettings) -> Corpus:
    """The corpus to add to, imported or copied first if need be."""
    importing = settings.source.values()
    if not is_corpus(source):
        if settings.join:
            raise KddaugError(f"--join completes a corpus, and {source} is not one.")
        if out is None:
            known = Path(source).exists() or is_hub_id(source)
            raise KddaugError(
                f"{source} {'is not a corpus; give --out, a folder for one' if known else 'does not exist'}."
            )
        imported = import_corpus(source, out, need_objects=True, **importing)
        if list(imported["configs"].get(ORIGINAL, ())) == ["train"]:
            log.warning(
                "This source has only training rows, so `kddaug compare` will have nothing to score on. "
                "To hold some pictures out, stop now and add --validation 0.2."
            )
        return Corpus(out)
    if given := [flag(name) for name, value in importing.items() if value and name not in _FOR_A_CORPUS]:
        raise KddaugError(
            f"{', '.join(given)} can only apply to source files, and {source} is a corpus already. "
            f"Run `kddaug augment SOURCE --out {source}` with that option, on the files that it was made from."
        )
    corpus = Corpus(source, settings.join)
    if out is None and (settings.join or not corpus.is_writable):
        raise KddaugError(f"New rows cannot be added to {source} itself; give --out, a folder for the new corpus.")
    if "scenes" not in corpus.configs:
        needs_detection(corpus, "objects", settings.models)
    return add_unlabelled(corpus if out is None else copy_source(corpus, Path(out)), settings.source.unlabelled)


def _write_config(corpus: Corpus, name: str, record: dict[str, Any], shards: Shards) -> None:
    with update_corpus(corpus.folder) as update:
        update.replace(name, **record)
        write_reviewed(update, name, shards.tables)
