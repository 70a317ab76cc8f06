"""`kddaug compare`: students with and without each config, as the papers' tables."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from kddaug_hf.atomic import require_ours, update_folder
from kddaug_hf.commands.train import require_inputs
from kddaug_hf.comparison.students import Scores, prior_scores, students
from kddaug_hf.comparison.summary import SIDES, markdown, plot, summarise
from kddaug_hf.corpus.manifest import augmented_configs, is_outdated
from kddaug_hf.corpus.schema import COMPARISON, ORIGINAL
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.errors import KddaugError
from kddaug_hf.hardware import processes
from kddaug_hf.settings import CompareSettings, StudentSettings, TrainSettings

_RESULTS = "comparison.json"


def compare(corpus: str | Path, out: str | Path | None = None, **options: Any) -> dict[str, Any]:
    """Train and score the students, and save the table and its plot in `out`. `options` are `CompareSettings`.

    Returns the `students`, each with its mean accuracies and their `spread`, and the question-only `prior`.
    """
    settings = CompareSettings(**options)
    main = Corpus(corpus, settings.join)
    folder = Path(out or (main.folder / COMPARISON if main.is_writable else COMPARISON))
    require_ours(folder, _RESULTS, "comparison")
    sides = _sides(main, Corpus(settings.in_domain) if settings.in_domain else main)
    corpora = list(dict.fromkeys(place[0] for place in sides.values() if place))
    configs = _configs(corpora, settings)
    shared = settings.only(StudentSettings)
    models = settings.model or (TrainSettings().model,)
    for source in corpora:
        for model in models:
            require_inputs(source, TrainSettings(**shared, model=model))

    def by_side(scores: dict[Corpus, Scores]) -> dict[str, Any]:
        return {side: place and scores[place[0]][place[1]] for side, place in sides.items()}

    runs: dict[tuple[str, str], list[dict[str, Any]]] = defaultdict(list)
    for model in models:
        for seed in range(settings.seed, settings.seed + settings.seeds):
            chosen = shared | {"model": model, "seed": seed}
            scored = {
                c: dict(students(c, configs, chosen | ({} if c is main else {"join": None}), settings.alone))
                for c in corpora
            }
            for name in scored[corpora[0]]:
                runs[model, name].append(by_side({source: scored[source][name] for source in corpora}))
    priors: dict[Corpus, Scores] = {source: {} for source in corpora}
    for source, split in filter(None, sides.values()):
        priors[source] |= prior_scores(source, split)
    result = {
        "students": [{"name": name, "model": model, **summarise(found)} for (model, name), found in runs.items()],
        "prior": {"name": "prior", "model": None, **summarise([by_side(priors)])},
        "seeds": settings.seeds,
        "splits": {side: place and place[1] for side, place in sides.items()},
        "settings": settings.record(),
    }
    files = {_RESULTS: json.dumps(result, indent=1), "table.md": markdown(result), "plot.svg": plot(result)}
    if processes().is_main_process:
        with update_folder(folder) as stage:
            for name, text in files.items():
                (stage / name).write_text(text, encoding="utf-8")
    return result | {"written": [str(folder / name) for name in files]}


def _sides(main: Corpus, familiar: Corpus) -> dict[str, tuple[Corpus, str] | None]:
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


def _configs(corpora: list[Corpus], settings: CompareSettings) -> list[str]:
    last = corpora[-1].configs
    configs = list(settings.augmented) or [name for name in augmented_configs(last) if not is_outdated(last, name)]
    if not configs:
        raise KddaugError(f"{corpora[-1].name} has no augmented config to compare; `kddaug augment` makes one.")
    for corpus in corpora:
        for config in configs:
            corpus.require_augmented(config)
    return configs
