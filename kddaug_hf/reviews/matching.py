"""Checking that a reviewer's file is about a corpus, and turning its rows into decisions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from kddaug_hf.corpus.manifest import augmented_configs, is_outdated
from kddaug_hf.corpus.schema import ORIGINAL, ROW_SCHEMA
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.errors import KddaugError
from kddaug_hf.progress import log
from kddaug_hf.reviews.decisions import Action, Decision
from kddaug_hf.reviews.fingerprints import fingerprints, is_same_picture
from kddaug_hf.reviews.made_rows import rows_by_id
from kddaug_hf.reviews.returned import ReturnedFile, ReturnedRow
from kddaug_hf.reviews.source_questions import source_questions
from kddaug_hf.reviews.verdicts import answered_row
from kddaug_hf.text.answers import normalize
from kddaug_hf.text.questions import question_key, question_type

# A file outlives a rerun, which changes the pairs, and a re-import, which may change a few pictures and questions.
_LEAST_SAME_PICTURES = 0.9
_LEAST_KNOWN_QUESTIONS = 0.5
_UNDECIDED_PICTURES_CHECKED = 100


def decisions_in(file: ReturnedFile, corpus: Corpus, stored: Sequence[Decision]) -> list[Decision]:
    """The file's decisions, with one more for each row that it reached in a random sample."""
    rows = [row for row in file.rows if row.action or row.sample]
    if not any(row.action for row in rows):
        raise KddaugError(f"{file.name} holds no decision and no edited answer, so nothing was changed.")
    if human := next((row for row in rows if row.key.config == ORIGINAL), None):
        raise KddaugError(
            f"{human.place} is a row of `{ORIGINAL}`, which is stored as the source gives it. Edit the source, and "
            "import it again."
        )
    pictures = _require_same_corpus(file, corpus, stored)
    unchanged = [row for row in rows if is_same_picture(row.key.picture or None, pictures.get(row.key.image_id))]
    if len(unchanged) < len(rows):
        log.warning("Left out %d of the file's rows, whose pictures have changed since.", len(rows) - len(unchanged))

    made = {
        config: rows_by_id(corpus, config, [row.key.question_id for row in unchanged if row.key.config == config])
        for config in augmented_configs(corpus.configs)
    }
    sources = source_questions(corpus)
    fixes = {(one.question_id, one.answer): one for one in stored if one.decision is Action.FIX}
    decisions: dict[object, tuple[Decision, str]] = {}
    for row in unchanged:
        key = row.key
        whole = made.get(key.config, {}).get(key.question_id)
        # After a re-import, an outdated row's `source_question_id` may name another question.
        if whole and not row.source_question and not is_outdated(corpus.configs, key.config):
            source = sources.get(whole["source_question_id"])
            row = replace(row, source_question=source.question if source else None)
        # A sheet shows a fixed row with its new answer, but what is judged is always the recipe's.
        earlier_fix = fixes.get((key.question_id, key.answer)) if row.sample is None else None
        about_row = Decision(
            question_id=key.question_id,
            image_id=key.image_id,
            question=row.question,
            source_question=row.source_question,
            decision=Action.SAMPLED,
            shown_answer=earlier_fix.shown_answer if earlier_fix else key.answer,
            reviewer=file.reviewer,
            reviewer_kind=file.reviewer_kind,
            config=key.config,
            picture=key.picture or pictures.get(key.image_id),
        )
        for decision in _decisions_of(row, about_row, whole or (earlier_fix.row if earlier_fix else None)):
            first, place = decisions.setdefault(decision.key, (decision, row.place))
            if (first.decision, first.outcome) != (decision.decision, decision.outcome):
                raise KddaugError(f"{row.place} decides about the same row as {place}, but otherwise. Keep one.")
    return [decision for decision, _ in decisions.values()]


def _decisions_of(row: ReturnedRow, about_row: Decision, whole: dict[str, Any] | None) -> Iterator[Decision]:
    """`about_row` has all but what was decided. `whole` is the corpus's row, if it still has it."""
    if row.sample:
        yield replace(about_row, sample=row.sample)
    if row.action in (Action.KEEP, Action.FIX):
        whole = whole or _rebuilt(row)
        answer = _among_choices(row.answer, whole["choices"], row.place) if row.answer else row.key.answer
        action = Action.KEEP if normalize(answer) == normalize(about_row.shown_answer) else Action.FIX
        yield replace(about_row, decision=action, answer=answer, settles=row.settles, row=whole)
    elif row.action:
        yield replace(about_row, decision=row.action, settles=row.settles)


def _require_same_corpus(file: ReturnedFile, corpus: Corpus, stored: Sequence[Decision]) -> dict[str, str]:
    """Return the present fingerprints of the pictures that the file decides about."""
    seen = {row.key.image_id: row.key.picture for row in file.rows}
    checked = {row.key.image_id for row in file.rows if row.action or row.sample}
    checked.update(islice(seen, _UNDECIDED_PICTURES_CHECKED))
    present = fingerprints(corpus, checked)
    images = set(present)
    questions = {decision.question for decision in stored}
    for config in (ORIGINAL, *augmented_configs(corpus.configs)):
        for split in corpus.configs.get(config, {}).get("splits", ()):
            for rows in corpus.batches(config, split, ["image_id", "question"]):
                images.update(rows["image_id"].unique().to_pylist())
                questions.update(rows["question"].unique().to_pylist())
    images.update(decision.image_id for decision in stored)

    same = sum(image in images and is_same_picture(seen[image] or None, present.get(image)) for image in checked)
    asked = {question_key(row.question) for row in file.rows}
    known = len(asked.intersection(map(question_key, questions)))
    if same < _LEAST_SAME_PICTURES * len(checked):
        problem = f"only {same:,} of {len(checked):,} of its pictures are there"
    elif known < _LEAST_KNOWN_QUESTIONS * len(asked):
        problem = f"only {known:,} of its {len(asked):,} questions are there"
    else:
        return present
    raise KddaugError(f"{file.name} is for another corpus than {corpus.name}: {problem}. Nothing was changed.")


def _rebuilt(row: ReturnedRow) -> dict[str, Any]:
    """A row that a rerun has not made again, from what the file says. Only the reviewer now vouches for it."""
    known = {
        "question_id": row.key.question_id,
        "image_id": row.key.image_id,
        "question": row.question,
        "question_type": question_type(row.question),
        "method": "other",
        "choices": row.choices,
        "context": row.context,
    }
    return answered_row(dict.fromkeys(ROW_SCHEMA.names) | known, row.key.answer)


def _among_choices(answer: str, choices: list[str] | None, place: str) -> str:
    if not choices:
        return answer
    for choice in choices:
        if normalize(choice) == normalize(answer):
            return choice
    raise KddaugError(f"{place}: the answer {answer[:60]!r} is not among the row's choices, {choices}.")
