"""Making what `kddaug compare` needs, or finding it made: students, and subsets to train them on."""

from collections.abc import Iterator
from dataclasses import fields
from typing import Any

from kddaug_hf.accuracy import score_rows
from kddaug_hf.commands.augment import augment
from kddaug_hf.commands.subset import subset
from kddaug_hf.commands.train import train
from kddaug_hf.corpus.manifest import imported_configs
from kddaug_hf.corpus.schema import ORIGINAL
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.corpus.targets import Prior
from kddaug_hf.digests import digest
from kddaug_hf.errors import KddaugError
from kddaug_hf.hardware import compute_dtype, processes
from kddaug_hf.models.storage import StoredModel
from kddaug_hf.progress import log
from kddaug_hf.settings.augmenting import AugmentSettings
from kddaug_hf.settings.importing import ImportSettings
from kddaug_hf.settings.names import is_hub_id
from kddaug_hf.settings.training import TrainSettings
from kddaug_hf.students.kinds import named_kind
from kddaug_hf.training.run import VERSION

Scores = dict[str, dict[str, Any]]  # By split.


def students(corpus: Corpus, configs: list[str], options: dict[str, Any], alone: bool) -> Iterator[tuple[str, Scores]]:
    """Each student's name and scores: `original`, `control`, and one for each config, or two with `alone`."""
    trained = {config: _trained(corpus, options | {"augmented": config}) for config in configs}
    original, longest = _trained(corpus, options | {"schedule": None}), max(trained, key=lambda c: _steps(trained[c]))
    yield ORIGINAL, _scores(original)
    as_long = _steps(original) == _steps(trained[longest]) and len(trained[longest]["phases"]) == 1
    yield (
        "control",
        _scores(original if as_long else _trained(corpus, options | {"augmented": longest, "control": True})),
    )
    for config, record in trained.items():
        yield config, _scores(record)
        if alone:
            yield f"{config} alone", _scores(_trained(corpus, options | {"augmented": config, "schedule": "alone"}))


def _trained(corpus: Corpus, options: dict[str, Any]) -> dict[str, Any]:
    """The training record of the student with these `options`, which is kept in the work folder."""
    read = [
        name
        for name in (ORIGINAL, "images", "features", "grid", "objects", options.get("augmented"))
        if name in corpus.configs
    ]
    settings = TrainSettings(**options)
    source = named_kind(settings).source_revision(settings)
    inputs = [[corpus.configs[name]["splits"], corpus.configs[name].get("schedule")] for name in read]
    folder = corpus.work / "students" / digest(VERSION, inputs, options, source, compute_dtype(options["precision"]))
    if not StoredModel(folder).record:
        rows = "the control" if options.get("control") else options.get("augmented", ORIGINAL)
        alone = " alone" * (options["schedule"] == "alone")
        log.info("Student: %s, %s%s, seed %d.", options["student"] or options["model"], rows, alone, options["seed"])
        train(corpus.name, folder, **options | {"join": corpus.join})
    return StoredModel(folder).record


def _steps(record: dict[str, Any]) -> int:
    return sum(phase["steps"] for phase in record["phases"])


def _scores(record: dict[str, Any]) -> Scores:
    return {scores["split"]: scores for scores in record["scores"] if not scores["bias_branch"]}


def prior_scores(corpus: Corpus, split: str) -> dict[str, Any]:
    """The scores of each question type's likeliest training answer."""
    rows = corpus.table(ORIGINAL, split)
    return score_rows(Prior(corpus.table()).guess(rows["question_type"]), split, rows)


def augmented_subset(corpus: Corpus, share: float, configs: list[str], seed: int) -> Corpus:
    """A subset in the work folder. Its `configs` are made again, as recorded, so no other image informs them."""
    sources = [corpus.configs[name] for name in imported_configs(corpus.configs)]
    folder = corpus.work / "subsets" / digest(sources, share, seed, [corpus.configs[name] for name in configs])
    log.info("Taking %g%% of the training images.", 100 * share)
    with processes().main_process_first():
        subset(corpus.name, folder, share, seed=seed, join=corpus.join)
    usable = {f.name for f in fields(AugmentSettings)} - {f.name for f in fields(ImportSettings)} - {"join"}
    for config in [name for name in configs if name not in Corpus(folder).configs]:
        record = corpus.configs[config]
        options = {name: value for name, value in record["settings"].items() if name in usable}
        models = [*options.get("teacher", ()), *options.get("in_domain_teacher", ())]
        named = [options.get(f.name) for f in fields(AugmentSettings) if f.metadata.get("path")]
        if local := [name for name in [*models, *named] if name not in (None, "random") and not is_hub_id(name)]:
            raise KddaugError(
                f"`{config}` was made with {local[0]}, which is not on the Hub, so --shares cannot make it again. "
                "Use `kddaug subset`, `augment` and `compare` for each share."
            )
        augment(folder, **options | {"name": config, "seed": record["seed"]})
    return Corpus(folder)
