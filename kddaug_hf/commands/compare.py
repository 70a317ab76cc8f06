"""`kddaug compare`: students with and without each config, and whether its rows help."""

from pathlib import Path
from typing import Any

from kddaug_hf.atomic import require_ours, update_folder
from kddaug_hf.commands.augment import augment
from kddaug_hf.commands.corpus_argument import open_corpus
from kddaug_hf.comparing.comparison import Comparison, Sides
from kddaug_hf.comparing.subsets import augmented_subset
from kddaug_hf.comparing.timing import duration_text
from kddaug_hf.comparing.verdict import verdict
from kddaug_hf.corpus.manifest import current_configs, record_bytes
from kddaug_hf.corpus.schema import COMPARISON
from kddaug_hf.corpus.store import Corpus, is_corpus
from kddaug_hf.errors import KddaugError
from kddaug_hf.hardware import processes
from kddaug_hf.progress import log
from kddaug_hf.report.comparison import SIDES, label, markdown, plot
from kddaug_hf.settings.base import command
from kddaug_hf.settings.training import CompareSettings, FitSettings
from kddaug_hf.training.scoring import ScoredSplit, answered_splits

_RESULTS = "comparison.json"


@command(CompareSettings)
def compare(corpus: str | Path, out: str | Path | None = None, *, settings: CompareSettings) -> dict[str, Any]:
    """Train and score the students, and save the table and its plot in `out`. A source is augmented first.

    Returns the `students`, each with its mean accuracies, their `spread` and any `gain`, and the `verdict`.
    """
    if settings.shares and settings.in_domain:
        raise KddaugError("--shares compares within one corpus; drop --in-domain.")
    shares = [_share(text) for text in settings.shares]
    main, is_source = open_corpus(corpus, settings.join), not is_corpus(corpus)
    familiar = open_corpus(settings.in_domain) if settings.in_domain else main
    folder = Path(out or (main.folder / COMPARISON if main.is_writable and not is_source else COMPARISON))
    require_ours(folder, _RESULTS, "comparison")
    places = _places(main, familiar, settings.validation_only)
    if is_source and not current_configs(main.configs):
        log.info("Making new rows first, as `kddaug augment` does.")
        augment(main.folder, **settings.only(FitSettings), detector=settings.detector)
        main.reload()
    configs = _configs([corpus for corpus, _ in places.values()], settings)

    comparisons: dict[float | None, Comparison] = {}
    for share in shares:
        part = augmented_subset(main, share, configs, settings.seed)
        comparisons[share] = Comparison(_sides(_places(part, part, settings.validation_only)), configs, settings)
    if not shares:
        comparisons[None] = Comparison(_sides(places), configs, settings)
    seconds = sum(comparison.expected_seconds() for comparison in comparisons.values())
    log.info("This comparison will take %s.", duration_text(seconds))

    students = []
    for part_share, comparison in comparisons.items():
        students += [entry | ({"share": part_share} if shares else {}) for entry in comparison.entries()]
    sides = comparison.sides
    result = {
        "students": students,
        "prior": students[-1],
        "verdict": verdict({label(student): student for student in students if "gain" in student}),
        "seeds": settings.seeds,
        "splits": {side: sides[side].split if side in sides else None for side in SIDES},
        "left_out": {side: scored.left_out for side, scored in sides.items()},
        "settings": settings.record(),
    }
    files = {_RESULTS: record_bytes(result).decode(), "table.md": markdown(result), "plot.svg": plot(result)}
    if processes().is_main_process:
        with update_folder(folder) as stage:
            for name, text in files.items():
                (stage / name).write_text(text, encoding="utf-8")
    return result | {"expected_seconds": round(seconds), "written": [str(folder / name) for name in files]}


def _share(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise KddaugError(f"--shares takes a number such as 0.05, and may be repeated; not {text!r}.") from None


def _places(main: Corpus, familiar: Corpus, validation_only: bool) -> dict[str, tuple[Corpus, str]]:
    """Where each accuracy is measured: in domain on a validation split, and out of distribution on a test split."""
    if familiar is main:
        choices = [(main, ["validation"]), (main, ["test", "test_dev"])]
    else:
        choices = [(familiar, ["validation", "test"]), (main, ["test", "validation"])]
    places = {}
    for side, (corpus, splits) in zip(SIDES, choices, strict=True):
        usable = [split for split in answered_splits(corpus) if split == "validation" or not validation_only]
        if found := [split for split in splits if split in usable]:
            places[side] = corpus, found[0]
        elif familiar is not main:
            raise _nothing_to_score(corpus, validation_only)
    if not places:
        raise _nothing_to_score(main, validation_only)
    return places


def _nothing_to_score(corpus: Corpus, validation_only: bool) -> KddaugError:
    splits = "validation" if validation_only else "validation or test"
    return KddaugError(
        f"{corpus.name} has no {splits} split with answers to score students on. Hold some pictures out with "
        "`kddaug augment SOURCE --out CORPUS --validation 0.2`, then compare that corpus."
    )


def _sides(places: dict[str, tuple[Corpus, str]]) -> Sides:
    sides = {side: ScoredSplit(corpus, split) for side, (corpus, split) in places.items()}
    for scored in sides.values():
        if not len(scored.kept):
            raise KddaugError(
                f"Every {scored.split} row of {scored.corpus.name} is also a new row; none can be scored."
            )
    return sides


def _configs(corpora: list[Corpus], settings: CompareSettings) -> list[str]:
    configs = list(settings.augmented) or current_configs(corpora[-1].configs)
    if not configs:
        raise KddaugError(f"{corpora[-1].name} has no augmented config to compare; `kddaug augment` makes one.")
    for corpus in corpora:
        for config in configs:
            corpus.require_augmented(config)
    return configs
