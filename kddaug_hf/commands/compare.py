"""`kddaug compare`: students with and without each config, as the papers' tables."""

from collections import defaultdict
from itertools import product
from pathlib import Path
from typing import Any

from kddaug_hf.atomic import require_ours, update_folder
from kddaug_hf.commands.compared_students import augmented_subset, prior_scores, students
from kddaug_hf.corpus.manifest import augmented_configs, is_outdated, record_bytes
from kddaug_hf.corpus.schema import COMPARISON, ORIGINAL
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.errors import KddaugError, some
from kddaug_hf.hardware import processes
from kddaug_hf.report.comparison import SIDES, markdown, plot, summarise
from kddaug_hf.settings.base import command
from kddaug_hf.settings.names import public_name
from kddaug_hf.settings.training import CompareSettings, StudentSettings, TrainSettings
from kddaug_hf.students.kinds import named_kind, with_default_model
from kddaug_hf.students.own import student_class
from kddaug_hf.training.schedules import with_schedule
from kddaug_hf.training.scoring import images_without

_RESULTS = "comparison.json"
Sides = dict[str, tuple[Corpus, str] | None]


@command(CompareSettings)
def compare(corpus: str | Path, out: str | Path | None = None, *, settings: CompareSettings) -> dict[str, Any]:
    """Train and score the students, and save the table and its plot in `out`.

    Returns the `students`, each with its mean accuracies and their `spread`, and the question-only `prior`.
    """
    main = Corpus(corpus, settings.join)
    folder = Path(out or (main.folder / COMPARISON if main.is_writable else COMPARISON))
    require_ours(folder, _RESULTS, "comparison")
    if settings.shares and settings.in_domain:
        raise KddaugError("--shares compares within one corpus; drop --in-domain.")
    sides = _sides(main, Corpus(settings.in_domain) if settings.in_domain else main)
    configs = _configs(sides, settings)
    if settings.shares:
        subsets = {
            share: augmented_subset(main, share, configs, settings.seed) for share in map(_share, settings.shares)
        }
        found = [
            s | {"share": share}
            for share, part in subsets.items()
            for s in _compare(_sides(part, part), configs, settings)
        ]
    else:
        found = _compare(sides, configs, settings)
    priors = {side: place and prior_scores(*place) for side, place in sides.items()}
    result = {
        "students": found,
        "prior": {"name": "prior", "model": None, **summarise([priors])},
        "seeds": settings.seeds,
        "splits": {side: place and place[1] for side, place in sides.items()},
        "settings": settings.record(),
    }
    files = {_RESULTS: record_bytes(result).decode(), "table.md": markdown(result), "plot.svg": plot(result)}
    if processes().is_main_process:
        with update_folder(folder) as stage:
            for name, text in files.items():
                (stage / name).write_text(text, encoding="utf-8")
    return result | {"written": [str(folder / name) for name in files]}


def _compare(sides: Sides, configs: list[str], settings: CompareSettings) -> list[dict[str, Any]]:
    corpora, shared = _corpora(sides), settings.only(StudentSettings)
    runs: dict[tuple[str, str], list[dict[str, Any]]] = defaultdict(list)
    models = settings.model or [with_default_model(corpora[0], TrainSettings(**shared)).model]
    own = settings.student and student_class(settings.student).__name__
    schedules = [settings.schedule, "alone"] if settings.alone else [settings.schedule]
    # Refuse now what would be refused an hour on.
    for corpus, model, config, schedule in product(corpora, models, configs, schedules):
        student = with_schedule(corpus, TrainSettings(**shared | {"schedule": schedule}, model=model, augmented=config))
        kind = named_kind(student)
        kind.prepare(corpus, student)
        for split in (place[1] for place in sides.values() if place and place[0] is corpus):
            if lacking := images_without(kind.needs, corpus, split):
                raise KddaugError(f"The corpus has no {kind.needs} for image {some(lacking)}.")
    for model in models:
        for seed in range(settings.seed, settings.seed + settings.seeds):
            options = shared | {"model": model, "seed": seed}
            scores = {corpus: dict(students(corpus, configs, options, settings.alone)) for corpus in corpora}
            for name in scores[corpora[0]]:
                runs[model, name].append(
                    {side: place and scores[place[0]][name][place[1]] for side, place in sides.items()}
                )
    return [
        {"name": name, "model": own or public_name(model), **summarise(found)} for (model, name), found in runs.items()
    ]


def _corpora(sides: Sides) -> list[Corpus]:
    return list(dict.fromkeys(place[0] for place in sides.values() if place))


def _share(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise KddaugError(f"--shares takes a number such as 0.05, and may be repeated; not {text!r}.") from None


def _sides(main: Corpus, familiar: Corpus) -> Sides:
    """Where each accuracy is measured: in domain on a validation split, and out of distribution on a test split."""

    def first(corpus: Corpus, *splits: str) -> tuple[Corpus, str] | None:
        present = (split for split in splits if split in corpus.splits())
        return next(((corpus, s) for s in present if not corpus.table(ORIGINAL, s, ["answer"])[0].null_count), None)

    if familiar is main:
        places = [first(main, "validation"), first(main, "test", "test_dev")]
    else:
        places = [first(familiar, "validation", "test"), first(main, "test", "validation")]
    if not any(places) or (familiar is not main and not all(places)):
        lacking = main if places[0] else familiar
        raise KddaugError(
            f"{lacking.name} has no validation or test split with answers; import it with --validation 0.1."
        )
    return dict(zip(SIDES, places, strict=True))


def _configs(sides: Sides, settings: CompareSettings) -> list[str]:
    corpora = _corpora(sides)
    last = corpora[-1].configs
    configs = list(settings.augmented) or [name for name in augmented_configs(last) if not is_outdated(last, name)]
    if not configs:
        raise KddaugError(f"{corpora[-1].name} has no augmented config to compare; `kddaug augment` makes one.")
    for corpus in corpora:
        for config in configs:
            corpus.require_augmented(config)
    return configs
