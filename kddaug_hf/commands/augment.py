"""`kddaug augment`: whatever is missing, then a new config of labelled pairs."""

from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pyarrow.compute as pc

from kddaug_hf.arrays import count_values
from kddaug_hf.atomic import require_ours, require_replaceable, scratch_near
from kddaug_hf.commands.import_corpus import import_corpus, import_losses
from kddaug_hf.commands.report import write_report
from kddaug_hf.corpus.manifest import MANIFEST, seen_by_models
from kddaug_hf.corpus.schema import ORIGINAL
from kddaug_hf.corpus.store import Corpus, is_corpus
from kddaug_hf.corpus.writer import copy_source, require_config_name, update_corpus
from kddaug_hf.errors import KddaugError
from kddaug_hf.hardware import processes
from kddaug_hf.progress import log
from kddaug_hf.recipes.catalogue import RECIPES, Recipe, default_recipe
from kddaug_hf.recipes.estimate import estimate
from kddaug_hf.recipes.run import Run
from kddaug_hf.report.page import REPORT, SIGNATURE
from kddaug_hf.settings.augmenting import AugmentSettings
from kddaug_hf.settings.base import flag
from kddaug_hf.settings.importing import ImportSettings
from kddaug_hf.settings.names import is_hub_id
from kddaug_hf.steps.perception import needs_detection
from kddaug_hf.steps.shards import Shards


def augment(source: str | Path, out: str | Path | None = None, **options: Any) -> dict[str, Any]:
    """Add a config of new rows to the corpus `source`, or to `out`. `options` are `AugmentSettings`.

    `recipe` may also be a `Recipe` of your own. Returns the config's name, its rows, the audit and its decisions,
    and what each step kept and dropped.
    """
    own = options.pop("recipe") if isinstance(options.get("recipe"), Recipe) else None
    settings = AugmentSettings(**options)
    if settings.dry_run:
        if own:
            raise KddaugError("A dry run can estimate only the recipes that come with this package.")
        return _dry_run(source, out, settings)
    with processes().main_process_first():  # The other processes find this work done.
        corpus = _corpus(source, out, settings)
    recipe = _choose_recipe(corpus, settings, own)
    name = settings.name or recipe.name
    require_config_name(corpus, name, "--name", kind="recipe")
    require_replaceable(corpus.folder / REPORT, SIGNATURE)

    run = Run(corpus, settings)
    if not recipe.scenes:
        run.check_models()
    rows = recipe.make_rows(run)
    steps = run.steps + rows.steps
    if processes().is_main_process:
        record = {
            "recipe": settings.recipe,
            "schedule": recipe.schedule,
            "seed": settings.seed,
            "settings": settings.record(),
            "models": run.models,
            "made_from": corpus.configs.get(ORIGINAL, {}).get("identity"),
            "scenes": seen_by_models(corpus.configs).get("scenes") if recipe.scenes else None,
            "audit": run.findings,
            "decisions": run.decisions,
            "steps": [{key: value for key, value in step.items() if key != "seconds"} for step in steps],
        }
        _write_config(corpus, name, record, rows)
        write_report(corpus.folder)
    processes().wait_for_everyone()
    return {
        "corpus": str(corpus.folder),
        "report": str(corpus.folder / REPORT),
        "config": name,
        "rows": rows.rows,
        "counts": Corpus(corpus.folder).configs[name]["counts"],
        "audit": run.findings,
        "decisions": run.decisions,
        "steps": steps,
        **import_losses(corpus),
    }


def _choose_recipe(corpus: Corpus, settings: AugmentSettings, own: Recipe | None = None) -> Recipe:
    """Settle the recipe in `settings`, once it is sure that they fit it."""
    recipe = own or (RECIPES[settings.recipe] if settings.recipe else default_recipe(corpus))
    object.__setattr__(settings, "recipe", recipe.name)
    if not own:
        settings.require_own_recipe()
    if recipe.scenes and (settings.names_teachers or settings.keep or settings.keep_initial < 1):
        raise KddaugError(f"The {recipe.name} recipe answers from the scenes, so it takes no teacher or CLIP option.")
    return recipe


def _dry_run(source: str | Path, out: str | Path | None, settings: AugmentSettings) -> dict[str, Any]:
    if out is not None:
        require_ours(Path(out), MANIFEST, "corpus")
    with ExitStack() as stack:
        if is_corpus(source):
            corpus = Corpus(source, settings.join)
        else:
            corpus = _corpus(source, stack.enter_context(scratch_near(Path(out) if out else None)), settings)
        name = _choose_recipe(corpus, settings).name
        return {"config": settings.name or name} | estimate(Run(corpus, settings)) | import_losses(corpus)


def _corpus(source: str | Path, out: str | Path | None, settings: AugmentSettings) -> Corpus:
    """The corpus to add to, imported or copied first if need be."""
    importing = settings.only(ImportSettings)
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
            log.info("All the rows are for training. To score a student later, add --validation 0.1 now.")
        return Corpus(out)
    if given := [flag(name) for name, value in importing.items() if value and name not in ("seed", "families")]:
        raise KddaugError(f"{', '.join(given)} can only apply to source files, and {source} is a corpus already.")
    corpus = Corpus(source, settings.join)
    if out is None and (settings.join or not corpus.is_writable):
        raise KddaugError(f"New rows cannot be added to {source} itself; give --out, a folder for the new corpus.")
    if "scenes" not in corpus.configs:
        needs_detection(corpus, "objects", settings)
    return corpus if out is None else copy_source(corpus, Path(out))


def _write_config(corpus: Corpus, name: str, record: dict[str, Any], shards: Shards) -> None:
    counts, examples = Counter[str](), dict[str, Any]()
    with update_corpus(corpus.folder) as update:
        update.replace(name, **record)
        for rows in shards.tables():
            counts.update(count_values(rows["method"]))
            for method in counts.keys() - examples.keys():
                examples[method] = (
                    rows.select(["question", "answer"]).filter(pc.equal(rows["method"], method))[:1].to_pylist()[0]
                )
            update.split(name).append(rows)
        update.manifest["configs"][name] |= {
            "counts": dict(counts.most_common()),
            "examples": dict(sorted(examples.items())),
        }
