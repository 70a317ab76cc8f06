"""`kddaug review`: write the page in which new rows are reviewed, or apply the decisions that come back."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from kddaug_hf.atomic import atomic_file, require_replaceable
from kddaug_hf.commands.report import write_report
from kddaug_hf.corpus.manifest import augmented_configs, is_outdated
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.corpus.writer import update_corpus
from kddaug_hf.errors import KddaugError, some
from kddaug_hf.progress import log
from kddaug_hf.report import page as report
from kddaug_hf.reviews.applying import store_decisions
from kddaug_hf.reviews.decisions import Action, Decision, read_decisions
from kddaug_hf.reviews.matching import decisions_in
from kddaug_hf.reviews.merging import conflicts, merged, overruled
from kddaug_hf.reviews.page import PAGE, SIGNATURE, render_review_page
from kddaug_hf.reviews.page_file import read_page_file
from kddaug_hf.reviews.returned import ReturnedFile, typed_name
from kddaug_hf.reviews.selection import select
from kddaug_hf.reviews.sheet_file import read_sheet_file
from kddaug_hf.reviews.verdicts import Verdicts
from kddaug_hf.settings.base import command
from kddaug_hf.settings.reviewing import ReviewSettings


@command(ReviewSettings)
def review(
    corpus: str | Path, decisions: str | Path | None = None, out: str | Path | None = None, *, settings: ReviewSettings
) -> dict[str, Any]:
    """Write the review page to `out` or, given the `decisions` that it saved or an edited CSV export, apply them.

    The page is by default `review.html` in the corpus or, for one that cannot be written, in the current folder.
    Applying returns how many `decisions` of each kind were new, how many were `taken_back`, the `conflicts` between
    reviewers, and each config's `review` record.

        kddaug_hf.review("corpus")
        kddaug_hf.review("corpus", "balanced-decisions.json", reviewer="Ana", reviewer_kind="person")
    """
    source = Corpus(corpus, settings.join)
    if not augmented_configs(source.configs):
        raise KddaugError(f"{corpus} has no new rows to review; `kddaug augment` makes them.")
    if decisions is None and not settings.undo:
        return _write_page(source, out, settings)
    if out is not None:
        raise KddaugError("--out names the review page. Decisions are applied to the corpus itself.")
    if settings.join or not source.is_writable:
        raise KddaugError(
            f"Decisions cannot be stored in {corpus} itself. Apply them to the folder that it was pushed from, or to "
            "a copy that `kddaug augment CORPUS --out FOLDER` makes."
        )
    return _apply(source, None if decisions is None else Path(decisions), settings)


def _write_page(corpus: Corpus, out: str | Path | None, settings: ReviewSettings) -> dict[str, Any]:
    if settings.reviewer or settings.reviewer_kind:
        raise KddaugError("--reviewer and --reviewer-kind go with a file of decisions; the page asks for both itself.")
    config = settings.augmented or augmented_configs(corpus.configs)[-1]
    corpus.require_augmented(config)
    path = Path(out or (corpus.folder / PAGE if corpus.is_writable else PAGE))
    require_replaceable(path, SIGNATURE)
    verdicts = Verdicts(corpus)
    selection = select(corpus, config, verdicts, settings)
    if not selection.items:
        raise KddaugError(
            f"`{config}` in {corpus.name} has no row left for a page: each is reviewed, or has no picture."
        )
    if "images" not in corpus.configs:
        log.warning("%s has no pictures, so the page can show only questions and answers.", corpus.name)
    with atomic_file(path) as temporary:
        temporary.write_text(render_review_page(corpus, config, selection, verdicts), encoding="utf-8")
    parts = Counter(str(item.part) for item in selection.items)
    return {"corpus": corpus.name, "config": config, "written": [str(path)], "parts": dict(parts)}


def _apply(corpus: Corpus, path: Path | None, settings: ReviewSettings) -> dict[str, Any]:
    file = None if path is None else _read_file(path, corpus, settings)
    require_replaceable(corpus.folder / report.REPORT, report.SIGNATURE)
    with update_corpus(corpus.folder) as update:
        corpus.reload()  # Another run may have changed it while this one waited for the lock.
        stored = read_decisions(corpus)
        new = [] if file is None else decisions_in(file, corpus, stored)
        if settings.undo:
            decisions = _without(stored, new, file, settings)
            new = []
        else:
            decisions = merged(stored, new)
        verdicts = store_decisions(update, corpus, decisions)
    corpus.reload()
    configs = augmented_configs(corpus.configs)
    if not is_outdated(corpus.configs, configs[-1]):
        write_report(corpus.folder)

    before = {decision.key: decision for decision in stored if decision.decision is not Action.SAMPLED}
    after = {decision.key: decision for decision in decisions if decision.decision is not Action.SAMPLED}
    return {
        "corpus": corpus.name,
        "decisions": dict(Counter(str(one.decision) for key, one in after.items() if before.get(key) != one)),
        "taken_back": len(before.keys() - after.keys()),
        "conflicts": overruled(stored, new) + conflicts(verdicts),
        "configs": {
            name: {"rows": corpus.require(name)["rows"], "review": corpus.configs[name].get("review")}
            for name in configs
        },
    }


def _read_file(path: Path, corpus: Corpus, settings: ReviewSettings) -> ReturnedFile:
    if not path.is_file():
        raise KddaugError(f"{path} {'is a folder' if path.is_dir() else 'does not exist'}; give a file of decisions.")
    if path.suffix.lower() in (".html", ".htm"):
        raise KddaugError(f"{path} is a page. Open it, review its rows, and give the file that its Save button writes.")
    file = read_page_file(path) if path.suffix.lower() == ".json" else read_sheet_file(path, corpus)
    reviewer = typed_name(settings.reviewer, "--reviewer") or file.reviewer
    return replace(file, reviewer=reviewer, reviewer_kind=settings.reviewer_kind or file.reviewer_kind)


def _without(
    stored: list[Decision], given: list[Decision], file: ReturnedFile | None, settings: ReviewSettings
) -> list[Decision]:
    """The `stored` decisions less those `given` in `file` or, without a file, less all those of --reviewer."""
    if file is not None:
        keys = {decision.key for decision in given}
        left = [decision for decision in stored if decision.key not in keys]
    elif settings.reviewer is not None:
        reviewer = typed_name(settings.reviewer, "--reviewer")
        left = [decision for decision in stored if decision.reviewer != reviewer]
    else:
        raise KddaugError('--undo needs a file of decisions, or --reviewer NAME ("" for those without a name).')
    if len(left) == len(stored):
        names = [repr(name) for name in dict.fromkeys(decision.reviewer or "" for decision in stored)]
        hint = f"Those stored are by {some(names)}; give one as --reviewer" if stored else "None is stored"
        raise KddaugError(f"There is no such decision to take back. {hint}.")
    return left
