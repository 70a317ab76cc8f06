"""UpDn as a student: built around the words and answers of its rows, and trained with one of five objectives."""

import copy
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, ClassVar, Self

import pyarrow as pa
import pyarrow.compute as pc
import torch

from kddaug_hf.arrays import count_values
from kddaug_hf.corpus.features import FeatureStore
from kddaug_hf.corpus.schema import with_columns
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.corpus.targets import Prior
from kddaug_hf.corpus.vocabularies import frequent_answers, question_words, questions_and_answers
from kddaug_hf.digests import digest
from kddaug_hf.errors import KddaugError
from kddaug_hf.pipeline.perception import require_detected
from kddaug_hf.pipeline.training_set import TrainingSet
from kddaug_hf.settings.training import FROM_SCRATCH, FitSettings, ModelSettings, TrainSettings
from kddaug_hf.students.classifiers.defaults import hidden_size
from kddaug_hf.students.classifiers.examples import FeatureExamples
from kddaug_hf.students.classifiers.student import ClassifierStudent
from kddaug_hf.students.classifiers.vocabularies import SPECIAL_WORDS, new_classes, word_limit
from kddaug_hf.students.updn import objectives, word_vectors
from kddaug_hf.students.updn.css import Css
from kddaug_hf.students.updn.hints import Hints
from kddaug_hf.students.updn.network import UpDn, UpDnConfig
from kddaug_hf.students.updn.predictor import Predictor
from kddaug_hf.text.lexicon import Lexicon
from kddaug_hf.training.phase import Phase
from kddaug_hf.training.randomness import seeded

_TITLES = {
    "updn": "UpDn",
    "lmh": "UpDn with LMH",
    "rubi": "UpDn with RUBi",
    "css": "UpDn with LMH and CSS",
    "css+": "UpDn with LMH and CSS+",
}
_WITH_CSS = ("css", "css+")
_RAREST = 1e-6
_WIDE_FEATURES = 1024
_WARMUP_STEPS = 200


class UpDnStudent(ClassifierStudent):
    kind: ClassVar[str] = "updn"
    objective = "updn"  # That of its first phase.
    in_domain = False  # Whether it answers with its bias branch.

    @classmethod
    def is_named(cls, settings: TrainSettings) -> bool:
        return settings.model in _TITLES

    @classmethod
    def prepare(cls, corpus: Corpus, settings: TrainSettings) -> None:
        if settings.schedule in FROM_SCRATCH and settings.model not in (None, "updn"):
            raise KddaugError(
                f"The {settings.schedule} schedule has one phase, with the plain loss; "
                "use --model updn or another --schedule."
            )
        super().prepare(corpus, settings)
        if settings.model in _WITH_CSS and not settings.init:
            require_detected(corpus, "objects", settings)

    @classmethod
    def source_revision(cls, settings: TrainSettings) -> str:
        return word_vectors.source_revision(word_vectors.chosen_source(settings.word_vectors))

    @classmethod
    def new(cls, corpus: Corpus, rows: pa.Table, settings: TrainSettings) -> Self:
        objective = settings.model or "updn"
        student = cls(new_network(rows, FeatureStore(corpus).size, settings, objective))
        student.objective = objective
        return student

    def describe(self, corpus: Corpus) -> dict[str, Any]:
        return {"title": _TITLES[self.objective], "objective": self.objective, **super().describe(corpus)}

    def first_phase(self, settings: TrainSettings, rows: int) -> Phase:
        return self._with_warmup(super().first_phase(settings, rows))

    def second_phase(self, settings: TrainSettings, original_rows: int, rows: int) -> Phase | None:
        phase = super().second_phase(settings, original_rows, rows)
        if phase is not None and settings.schedule == "mixed":  # A new optimiser starts at the first phase's rate.
            return self._with_warmup(phase)
        return phase

    def _with_warmup(self, phase: Phase) -> Phase:
        """Adamax's first steps move every weight by the whole rate, and the same way if the features share a sign.

        Over thousands of values that switches off nearly all units of the joint embedding, and they stay off.
        """
        if self.network.config.feature_size < _WIDE_FEATURES:
            return phase
        return replace(phase, warmup_steps=_WARMUP_STEPS)

    def for_new_rows(self, corpus: Corpus, configs: list[str], settings: TrainSettings) -> Self:
        grown = copy.copy(self)
        grown.network = grown_network(self.network, *questions_and_answers(corpus, configs), settings)
        return grown

    def examples(self, corpus: Corpus, tables: Iterable[pa.Table], settings: TrainSettings) -> FeatureExamples:
        """With the loss that goes with the network's branch, or the plain one once that is gone."""
        if self.network.bias_branch is not None and self.objective in _WITH_CSS:
            return self._css_examples(corpus, pa.concat_tables(tables), settings)
        examples = super().examples(corpus, tables, settings)
        if self.network.bias_branch is not None:
            examples.objective = objectives.lmh
        elif self.network.question_branch is not None:
            examples.objective = objectives.rubi
        return examples

    def _css_examples(self, corpus: Corpus, rows: pa.Table, settings: TrainSettings) -> FeatureExamples:
        data = TrainingSet(corpus)
        tagged = data.rows_with_nouns
        found = tagged["nouns"].take(pc.index_in(rows["question_id"], tagged["question_id"].combine_chunks()))
        # A row that a reviewer fixed is not among the source's, and brings its own nouns.
        rows = with_columns(rows, nouns=pc.coalesce(found, rows["nouns"], pa.scalar([], found.type)))
        objects = corpus.batches("objects", columns=["image_id", "names"], rows=4096)
        if not corpus.configs["objects"].get("aligned", True):  # These objects are not the features' regions.
            objects = iter(())
        hints = Hints(rows, objects, Lexicon(corpus.object_names()), settings)
        examples = super().examples(corpus, [rows], settings)
        examples.objective = Css(hints, settings.css_word_share, plus=self.objective == "css+")
        examples.identity = digest(
            self.objective, corpus.digest("objects"), data.nouns_identity, settings.css_word_share
        )
        return examples

    def teacher(self, corpus: Corpus, settings: ModelSettings) -> Predictor:
        self.detect_if_needed(corpus, settings)
        return Predictor(self.network, self.features(corpus), settings.precision, self.in_domain)

    def with_bias_branch(self) -> Self | None:
        if self.network.bias_branch is None:
            return None
        biased = copy.copy(self)
        biased.in_domain = True
        return biased


@torch.no_grad()
def new_network(rows: pa.Table, feature_size: int, settings: FitSettings, objective: str = "updn") -> UpDn:
    """An untrained UpDn for the training `rows`, with the branch that its `objective` needs."""
    answers = frequent_answers(count_values(rows["answer"]), settings.min_answer_count)
    if not answers:
        raise KddaugError("No answer is frequent enough to be a class; lower --min-answer-count.")
    words = question_words(rows["question"].unique().to_pylist())
    vectors = torch.from_numpy(word_vectors.word_vectors(words, settings.word_vectors, settings.seed))
    prior = Prior(rows)
    config = UpDnConfig(
        words=[*SPECIAL_WORDS, *words],
        answers=answers,
        question_types=prior.types if objective in ("lmh", *_WITH_CSS) else None,
        question_branch=objective == "rubi",
        feature_size=feature_size,
        word_size=vectors.shape[1],
        hidden_size=hidden_size(settings, len(rows)),
        max_words=word_limit(rows),
        **_dropout(settings),
    )
    with seeded(settings.seed):
        network = UpDn(config)
    network.embedding.weight.zero_()[len(SPECIAL_WORDS) :] = vectors
    bias = torch.from_numpy(prior.bias(answers))
    # Starting at the answers' log-odds spares the first epochs from learning that most answers are rare.
    network.classifier.get_parameter("bias").copy_(torch.logit(bias[-1], _RAREST))
    if network.bias_branch is not None:
        network.bias_branch.prior.copy_(bias)
    return network


@torch.no_grad()
def grown_network(network: UpDn, questions: Iterable[str], answers: dict[str, int], settings: FitSettings) -> UpDn:
    """`network` without its branches, and with room for new words and frequent new `answers`, which are counted."""
    old, weights = network.config, {name: tensor.cpu() for name, tensor in network.state_dict().items()}
    new_answers = new_classes(old.answers, answers, settings)
    new_words = sorted(set(question_words(questions)) - set(old.words))
    sizes = {name: getattr(old, name) for name in ("feature_size", "word_size", "hidden_size", "max_words")}
    with seeded(settings.seed):
        grown = UpDn(UpDnConfig(old.words + new_words, old.answers + new_answers, **sizes, **_dropout(settings)))

    # Rows of zeros leave the norm of the classifier's direction, and so every old answer's logit, as it was.
    additions = {
        "embedding.weight": torch.from_numpy(word_vectors.random_vectors(new_words, settings.seed, old.word_size)),
        "classifier.direction": torch.zeros(len(new_answers), 2 * old.hidden_size),
        "classifier.bias": weights["classifier.bias"].min().expand(len(new_answers)),
    }
    weights |= {name: torch.cat([weights[name], addition]) for name, addition in additions.items()}
    grown.load_state_dict({name: weights[name] for name in grown.state_dict()})
    return grown


def _dropout(settings: FitSettings) -> dict[str, Any]:
    return {} if settings.dropout else {"attention_dropout": 0.0, "classifier_dropout": 0.0}
