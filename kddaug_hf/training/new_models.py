"""Building a model around the words and answers of its training rows."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from kddaug_hf.arrays import count_values
from kddaug_hf.corpus.features import FeatureStore
from kddaug_hf.corpus.schema import ORIGINAL
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.corpus.targets import Prior
from kddaug_hf.corpus.vocabularies import frequent_answers, question_words, questions_and_answers
from kddaug_hf.errors import KddaugError
from kddaug_hf.models.engine import Engine, EngineConfig
from kddaug_hf.models.own_student import OwnStudent, student_class
from kddaug_hf.models.storage import Student
from kddaug_hf.models.updn import MAX_WORDS, SPECIAL_WORDS, UpDn, UpDnConfig
from kddaug_hf.models.word_vectors import random_vectors, word_vectors
from kddaug_hf.scenes.programs import parse_node, program_texts, split_nodes
from kddaug_hf.settings.names import ATTRIBUTES, PIXELS
from kddaug_hf.settings.training import FitSettings, TrainSettings
from kddaug_hf.text.answers import normalize
from kddaug_hf.text.questions import words
from kddaug_hf.training.defaults import hidden_size

_PAPER_ENGINE_ROWS, _COMPACT_WIDTH = 30_000, 32
_RAREST, _MOST_WORDS = 1e-6, 64


def new_student(corpus: Corpus, rows: pa.Table, features: FeatureStore, settings: TrainSettings) -> Student:
    """An untrained model. Only UpDn can grow later, so any other knows the augmented rows' words and answers now."""
    if not settings.student and settings.model != "engine":
        return new_model(rows, features.size, settings, settings.model or "updn")
    configs = [ORIGINAL, settings.augmented] if settings.augmented and not settings.control else [ORIGINAL]
    questions, counts = questions_and_answers(corpus, configs)
    torch.manual_seed(settings.seed)
    if not settings.student:
        return _new_engine(
            corpus, configs, frequent_answers(counts, settings.min_answer_count or 1), features, settings
        )
    kind = student_class(settings.student)
    classes = frequent_answers(count_values(rows["answer"]), settings.min_answer_count)
    config = kind.config_class(
        words=[*SPECIAL_WORDS, *question_words(questions)],
        answers=classes + _new_classes(classes, counts, settings),
        feature_size=features.size,
        hidden_size=hidden_size(settings, len(rows)),
        max_words=_longest(rows),
    )
    return OwnStudent(kind(config))


def _new_engine(
    corpus: Corpus, configs: list[str], answers: list[str], grid: FeatureStore, settings: TrainSettings
) -> Engine:
    tables = chain.from_iterable(corpus.batches(config, columns=["program"]) for config in configs)
    nodes = {
        node for rows in tables for text in program_texts(rows[0]).unique().to_pylist() for node in split_nodes(text)
    }
    modules = sorted({(name, len(inputs) == 2) for name, inputs in map(parse_node, nodes)})
    source, compact = corpus.configs["grid"]["model"]["name"], settings.compact
    if compact is None:
        compact = source in (PIXELS, ATTRIBUTES) or corpus.require(ORIGINAL)["rows"] < _PAPER_ENGINE_ROWS
    unary, binary = ([name for name, joins in modules if joins == wanted] for wanted in (False, True))
    width = settings.hidden_size or (_COMPACT_WIDTH if compact else 128)
    return Engine(EngineConfig(unary, binary, answers, grid.shape, width, compact, pixels=source == PIXELS))


@torch.no_grad()
def new_model(rows: pa.Table, feature_size: int, settings: FitSettings, objective: str = "updn") -> UpDn:
    """An untrained UpDn for the training `rows`, with the branch that its `objective` needs."""
    answers = frequent_answers(count_values(rows["answer"]), settings.min_answer_count)
    if not answers:
        raise KddaugError("No answer is frequent enough to be a class; lower --min-answer-count.")
    known, prior = question_words(rows["question"].unique().to_pylist()), Prior(rows)
    vectors = torch.from_numpy(word_vectors(known, settings.word_vectors, settings.seed))
    torch.manual_seed(settings.seed)
    model = UpDn(
        UpDnConfig(
            words=[*SPECIAL_WORDS, *known],
            answers=answers,
            question_types=prior.types if objective in ("lmh", "css", "css+") else None,
            question_branch=objective == "rubi",
            feature_size=feature_size,
            word_size=vectors.shape[1],
            hidden_size=hidden_size(settings, len(rows)),
            max_words=_longest(rows),
            **_dropout(settings),
        )
    )
    model.embedding.weight.zero_()[len(SPECIAL_WORDS) :] = vectors
    bias = torch.from_numpy(prior.bias(answers))
    # Starting at the answers' log-odds spares the first epochs from learning that most answers are rare.
    model.classifier.get_parameter("bias").copy_(torch.logit(bias[-1], _RAREST))
    if model.bias_branch is not None:
        model.bias_branch.prior.copy_(bias)
    return model


@torch.no_grad()
def grown_model(model: UpDn, questions: Iterable[str], answer_counts: dict[str, int], settings: FitSettings) -> UpDn:
    """`model` without its branches, and with room for new words and frequent new answers."""
    old, weights = model.config, {name: tensor.cpu() for name, tensor in model.state_dict().items()}
    new_answers = _new_classes(old.answers, answer_counts, settings)
    new_words = sorted(set(question_words(questions)) - set(old.words))
    changes = {"words": old.words + new_words, "answers": old.answers + new_answers, "question_types": None}
    sizes = {name: getattr(old, name) for name in ("feature_size", "word_size", "hidden_size", "max_words")}
    grown = UpDn(UpDnConfig(**sizes, **changes, **_dropout(settings)))

    # Rows of zeros leave the norm of the classifier's direction, and so every old answer's logit, as it was.
    additions = {
        "embedding.weight": torch.from_numpy(random_vectors(new_words, settings.seed, old.word_size)),
        "classifier.direction": torch.zeros(len(new_answers), 2 * old.hidden_size),
        "classifier.bias": weights["classifier.bias"].min().expand(len(new_answers)),
    }
    weights |= {name: torch.cat([weights[name], addition]) for name, addition in additions.items()}
    grown.load_state_dict({name: weights[name] for name in grown.state_dict()})
    return grown


def _new_classes(classes: list[str], counts: dict[str, int], settings: FitSettings) -> list[str]:
    known = set(map(normalize, classes))
    return [answer for answer in frequent_answers(counts, settings.min_answer_count) if normalize(answer) not in known]


def _longest(rows: pa.Table) -> int:
    """How many words a model reads: the paper's, unless that would cut more than one question in twenty."""
    lengths = [len(words(question)) for question in rows["question"].unique().to_pylist()]
    return MAX_WORDS if np.quantile(lengths, 0.95) <= MAX_WORDS else min(int(np.quantile(lengths, 0.99)), _MOST_WORDS)


def _dropout(settings: FitSettings) -> dict[str, Any]:
    return {} if settings.dropout else {"attention_dropout": 0.0, "classifier_dropout": 0.0}
