"""Which rows a review page asks about, and in which order."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.arrays import count_values, factorize, flat, image_mask, list_lengths, offsets
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.digests import hashes
from kddaug_hf.reviews.decisions import Action
from kddaug_hf.reviews.made_rows import RowsDigest, made_rows, rows_by_id
from kddaug_hf.reviews.source_questions import SourceQuestion, source_questions
from kddaug_hf.reviews.verdicts import Reason, Verdicts
from kddaug_hf.settings.reviewing import PageSettings
from kddaug_hf.text.questions import question_key

_ANSWERS_SHOWN = 5
_FEWEST_ROWS_OF_A_QUESTION = 3
# Teachers disagree if the second answer has this share of the best one's score.
_LEAST_RIVAL = 0.5
# Where they do not, a row is doubtful if its best score is this far from 1.
_LEAST_DOUBT = 0.3
# Taking in a new picture is the slow part, so this many sampled rows at a time are shown picture by picture.
_SAMPLE_BLOCK = 50


class Part(StrEnum):
    """The parts of a page, in their order."""

    SAMPLE = "sample"
    CONFLICTS = "conflicts"
    QUESTIONS = "questions"
    DOUBTFUL = "doubtful"


@dataclass
class Item:
    """A whole `row`, with how many of the config's rows share its question, and how many its `source` question."""

    part: Part
    row: dict[str, Any]
    question_rows: int
    question_answers: dict[str, int]
    source: SourceQuestion | None
    source_rows: int
    has_dropped_question: bool


@dataclass
class Selection:
    """`digest` names all the config's rows as they were made, from which the sample is drawn."""

    digest: str
    items: list[Item]


def select(corpus: Corpus, config: str, verdicts: Verdicts, settings: PageSettings) -> Selection:
    """A random sample, then reviewers' conflicts, the questions behind the most rows, and the most doubtful rows."""
    rows, made = _overview(corpus, config)
    # The digest gives each run its own sample. Later pages go on in the same order, so their samples add up.
    seed = int(made, 16) ^ settings.seed
    rows = rows.take(np.argsort(hashes(rows["question_id"].to_pylist(), seed)))
    sources = source_questions(corpus)
    questions, origins = _question_numbers(rows, sources)
    question_rows = np.bincount(questions)[questions]
    origin_rows = np.bincount(origins)[origins]
    has_dropped_question = verdicts.has_dropped_question(rows)
    has_picture = np.ones(len(rows), bool)
    if "images" in corpus.configs:
        has_picture = np.array(image_mask(rows, corpus.table("images", columns=["image_id"])[0].to_pylist()))
    chosen: dict[int, Part] = {}

    def choose(part: Part, candidates: np.ndarray) -> None:
        new = candidates[~np.isin(candidates, list(chosen))]
        chosen.update(dict.fromkeys(new[: settings.rows - len(chosen)].tolist(), part))

    # A row that was decided outside the sample stays in it: leaving out the doubtful rows would flatter the rest.
    sampled = [one.question_id for one in verdicts.decisions if one.decision is Action.SAMPLED and one.sample == made]
    sample = np.flatnonzero(has_picture & ~_is_among(rows, sampled))[: min(settings.sample, settings.rows)]
    pictures = hashes(rows["image_id"].take(sample).to_pylist(), seed)
    choose(Part.SAMPLE, sample[np.lexsort([pictures, np.arange(len(sample)) // _SAMPLE_BLOCK])])

    in_conflict = [pair for pair, reason in verdicts.removed.items() if reason is Reason.CONFLICT]
    choose(Part.CONFLICTS, np.flatnonzero(has_picture & ~has_dropped_question & _is_among(rows, in_conflict)))

    was_seen = verdicts.has_decision(rows)
    was_seen[list(chosen)] = True
    is_open = has_picture & ~has_dropped_question & ~was_seen
    doubt = rows["doubt"].to_numpy()
    doubtful = _largest_first(np.flatnonzero(is_open & (doubt >= _LEAST_DOUBT)), doubt)
    is_big_and_unseen = is_open & (origin_rows >= _FEWEST_ROWS_OF_A_QUESTION) & ~np.isin(origins, origins[was_seen])
    one_of_each = np.flatnonzero(is_big_and_unseen)[np.unique(origins[is_big_and_unseen], return_index=True)[1]]
    room = settings.rows - len(chosen)
    room_for_questions = room - min(room // 2, len(doubtful))
    choose(Part.QUESTIONS, _largest_first(one_of_each, origin_rows)[:room_for_questions])
    choose(Part.DOUBTFUL, doubtful)

    indices = np.array(list(chosen), np.int64)
    whole = rows_by_id(corpus, config, rows["question_id"].take(indices).to_pylist())
    answers = _answers_by_question(rows, questions, questions[indices])
    items = []
    for index, part in chosen.items():
        row = whole[rows["question_id"][index].as_py()]
        item = Item(
            part=part,
            row=row,
            question_rows=int(question_rows[index]),
            question_answers=answers[questions[index]],
            source=sources.get(row["source_question_id"]),
            source_rows=int(origin_rows[index]),
            has_dropped_question=bool(has_dropped_question[index]),
        )
        items.append(item)
    return Selection(made, items)


def _overview(corpus: Corpus, config: str) -> tuple[pa.Table, str]:
    """Every row's pair and answer, with the `doubt` about that answer, and the rows' digest."""
    made = RowsDigest()
    tables = []
    columns = ["question_id", "image_id", "question", "source_question_id", "answer", "scores"]
    for rows in made_rows(corpus, config, columns):
        made.add(rows)
        tables.append(rows.drop_columns("scores").append_column("doubt", pa.array(_doubts(rows["scores"]))))
    return pa.concat_tables(tables).combine_chunks(), made.digest()


def _doubts(scores: pa.ChunkedArray) -> np.ndarray:
    """1 less each row's best score. Where teachers disagree it is above 1, and 2 for a tie."""
    lengths = list_lengths(scores)
    starts = offsets(lengths)[:-1]
    values = flat(scores).flatten().to_numpy()
    best = np.ones(len(lengths))
    best[lengths > 0] = values[starts[lengths > 0]]
    second = np.zeros(len(lengths))
    second[lengths > 1] = values[starts[lengths > 1] + 1]
    rival = second / np.maximum(best, 1e-9)
    return np.where(rival >= _LEAST_RIVAL, 1 + rival, 1 - best)


def _question_numbers(rows: pa.Table, sources: dict[str, SourceQuestion]) -> tuple[np.ndarray, np.ndarray]:
    """Numbers for each row's question, and for its origin: its source question if it has one, or else its own."""
    numbers: dict[str, int] = {}

    def number(question: str) -> int:
        return numbers.setdefault(question_key(question), len(numbers))

    codes, texts = factorize(rows["question"])
    questions = np.array([number(text) for text in texts], np.int64)[codes]
    codes, ids = factorize(rows["source_question_id"])
    origins = np.array([number(sources[id_].question) if id_ in sources else -1 for id_ in ids], np.int64)[codes]
    return questions, np.where(origins < 0, questions, origins)


def _largest_first(indices: np.ndarray, values: np.ndarray) -> np.ndarray:
    return indices[np.argsort(-values[indices], kind="stable")]


def _is_among(rows: pa.Table, pairs: list[str]) -> np.ndarray:
    return np.array(pc.is_in(rows["question_id"], pa.array(pairs, pa.string())), bool)


def _answers_by_question(rows: pa.Table, questions: np.ndarray, wanted: np.ndarray) -> dict[int, dict[str, int]]:
    is_wanted = np.isin(questions, wanted)
    table = pa.table({"question": questions[is_wanted], "answer": rows["answer"].filter(is_wanted)})
    groups = table.group_by("question").aggregate([("answer", "list")])
    return {
        question: dict(list(count_values(answers.values).items())[:_ANSWERS_SHOWN])
        for question, answers in zip(groups["question"].to_pylist(), groups["answer_list"], strict=True)
    }
