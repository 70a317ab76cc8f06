"""Giving pairs their teachers' soft answers."""

from collections.abc import Collection, Iterable, Sequence
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from kddaug_hf.arrays import count_values, list_lengths, offsets
from kddaug_hf.corpus.schema import MAX_LABELS, row_table, with_columns
from kddaug_hf.corpus.targets import Prior, labels_of, soft_targets, type_ids
from kddaug_hf.corpus.vocabularies import frequent_answers
from kddaug_hf.digests import digest
from kddaug_hf.hardware import processes
from kddaug_hf.teachers.base import Classifier, Teacher
from kddaug_hf.teachers.candidates import CandidateLogits
from kddaug_hf.text.answers import distinct_answers, normalize
from kddaug_hf.transforms.base import Rows, Transform, as_table
from kddaug_hf.transforms.teacher_weights import (
    dynamic_weights,
    fixed_weights,
    in_domain_marks,
    mixed_labels,
    with_fallback,
)

_OUTPUT = ("answer", "labels", "scores", "confidence", "label_source")
_LEAST_SCORE = 1e-12
_BATCH, _CACHED_SCORES = 2048, 400_000


class Label(Transform):
    """Fills `answer`, `labels`, `scores`, `confidence` and `label_source`. A pair's `labels` are its initial answer.

    A teacher with a bias branch counts as two, in-domain and out-of-distribution, from one pass. `in_domain`
    marks which of the other `teachers` an initial answer replaces, for all methods or for those in
    `use_initial_answers`. For the `trusted` methods it is the whole label. Pairs that nobody answers are dropped.

    The training `rows` give each question type's bias. Pairs are labelled fastest when an image's come together.
    """

    version = 3
    uses_device = True

    def __init__(
        self,
        teachers: Sequence[Teacher | Classifier],
        rows: Rows,
        *,
        in_domain: Sequence[bool] | None = None,
        weights: str = "dynamic",
        use_initial_answers: bool | Collection[str] = True,
        trusted: Collection[str] = (),
        max_labels: int = MAX_LABELS,
    ) -> None:
        self._teachers = [t if isinstance(t, Classifier) else CandidateLogits(t) for t in teachers]
        self._device, self._max_labels = processes().device, max_labels
        self._mixed = use_initial_answers if isinstance(use_initial_answers, bool) else sorted(use_initial_answers)
        self._trusted = sorted(trusted)
        marked = in_domain_marks([t.has_bias_branch for t in self._teachers], in_domain or [False] * len(teachers))
        self._in_domain, self._fixed = torch.tensor(marked, device=self._device), fixed_weights(weights, marked)

        rows = as_table(rows)
        prior, known = Prior(rows), [answer for teacher in self._teachers for answer in teacher.answers]
        if len(teachers) > 1 and not all(teacher.answers for teacher in self._teachers):
            known += frequent_answers(count_values(rows["answer"]))  # A generator is weighed against the bias too.
        self._spelling = {normalize(answer): answer for answer in prior.answers}
        self._answers = self._spelled(known)
        # Its logits need no reordering, if it is alone and gives these answers in this order.
        self._first_teachers_answers = known if len(known) == len(self._answers) else None
        self._position = {normalize(answer): i for i, answer in enumerate(self._answers)}
        bias = prior.bias(self._answers)
        self._types, self._bias = prior.types, torch.from_numpy(bias).to(self._device)
        self._scores_all = len(teachers) == 1 and bool(known)
        settings = (marked, self._fixed, self._mixed, self._trusted, max_labels, self._device.type)
        fitted = (prior.types, prior.answers, bias.tobytes().hex())
        super().__init__(digest([teacher.identity for teacher in self._teachers], settings, fitted))

    def remember(self, questions: Iterable[str]) -> None:
        """Encode all `questions` now. That is faster, and a batch's scores no longer depend on earlier batches."""
        questions = list(questions)
        for teacher in self._teachers:
            teacher.remember(questions)

    def apply(self, rows: pa.Table) -> pa.Table:
        pairs = row_table(rows)
        by_rule = _has_initial(pairs, self._trusted)
        asked = ~by_rule & bool(self._teachers)
        self.tally.drop("no rule answers it", pairs, ~by_rule & ~asked)
        from_rules, for_teachers = pairs.filter(by_rule), pairs.filter(asked)
        self.remember(for_teachers["question"].unique().to_pylist())
        confidence, source = pc.list_element(from_rules["scores"], 0), pa.repeat("rule", len(from_rules))
        parts = [with_columns(from_rules, confidence=confidence, label_source=source)]
        parts += [self._label(for_teachers.slice(start, _BATCH)) for start in range(0, len(for_teachers), _BATCH)]
        result = pa.concat_tables(parts).select(_OUTPUT)
        if len(from_rules):
            result = result.take(np.argsort(np.concatenate([np.flatnonzero(by_rule), np.flatnonzero(asked)])))
        labelled = with_columns(rows.filter(by_rule | asked), **{name: result[name] for name in _OUTPUT})
        declined = labelled["confidence"].to_numpy() == 0
        self.tally.drop("no teacher answers it", labelled, declined)
        return labelled.filter(~declined) if declined.any() else labelled

    def _spelled(self, answers: Iterable[str]) -> list[str]:
        return [self._spelling.get(normalize(answer), answer) for answer in distinct_answers(answers)]

    def _opinion(self, teacher: Classifier, pairs: pa.Table) -> tuple[list[str], Tensor]:
        """On this device, and without blank answers."""
        answers, logits = teacher.opinion(pairs)
        if not all(named := [bool(normalize(answer)) for answer in answers]):
            answers, logits = list(compress(answers, named)), logits[..., named]
        return answers, logits.to(self._device, torch.float32)

    def _logits(self, pairs: pa.Table) -> tuple[list[str], Tensor]:
        """All the teachers' answers, starting with the fixed ones, and their logits: (teachers, pairs, answers)."""
        opinions = [self._opinion(teacher, pairs) for teacher in self._teachers]
        if len(opinions) == 1 and self._answers and opinions[0][0] == self._first_teachers_answers:
            return self._answers, opinions[0][1]
        answers = self._spelled([*self._answers, *(answer for given, _ in opinions for answer in given)]) or [""]
        position, aligned = {normalize(answer): i for i, answer in enumerate(answers)}, []
        for given, logits in opinions:
            aligned.append(logits.new_full((*logits.shape[:2], len(answers)), -torch.inf))
            aligned[-1][..., [position[normalize(answer)] for answer in given]] = logits
        return answers, torch.cat(aligned)

    def _label(self, pairs: pa.Table) -> pa.Table:
        answers, logits = self._logits(pairs)
        scored = self._position if answers is self._answers else set(map(normalize, answers))
        answers = answers + self._spelled(a for a in labels_of(pairs) if normalize(a) not in scored)
        initial, has_initial = soft_targets(pairs, answers), _has_initial(pairs, self._mixed)
        kinds = type_ids(self._types, pairs["question_type"])
        # A few rows at a time stay in a CPU's cache through all the passes over them.
        size = max(1, _CACHED_SCORES // len(answers)) if self._device.type == "cpu" else len(pairs)
        parts = (slice(start, start + size) for start in range(0, len(pairs), size))
        tops = [self._best(logits[:, part], initial[part].toarray(), has_initial[part], kinds[part]) for part in parts]
        scores, best = (torch.cat(values).cpu().numpy() for values in zip(*tops, strict=True))
        scores, names = scores.clip(0, 1), pa.array(answers)
        kept = (scores > _LEAST_SCORE) | (np.arange(scores.shape[1]) == 0)
        starts = pa.array(offsets(kept.sum(1)), pa.int32())
        return with_columns(
            pairs,
            answer=names.take(best[:, 0]),
            labels=pa.ListArray.from_arrays(starts, names.take(best[kept])),
            scores=pa.ListArray.from_arrays(starts, scores[kept]),
            confidence=scores[:, 0],
            label_source=pa.repeat("teacher", len(pairs)),
        )

    def _best(self, logits: Tensor, *arrays: np.ndarray) -> tuple[Tensor, Tensor]:
        """The labels' top scores and their answers. `arrays` are initial answers, who has one, and question types."""
        initial, has_initial, kinds = (torch.from_numpy(array).to(self._device) for array in arrays)
        if self._fixed is None:
            width = logits.shape[2]
            bias = torch.nn.functional.pad(self._bias, (0, width - self._bias.shape[1])).index_select(0, kinds)
            reference = torch.where(has_initial[:, None], initial[:, :width], bias)
            weights = dynamic_weights(reference, logits if self._scores_all else with_fallback(logits, bias, reference))
        else:
            weights = logits.new_tensor(self._fixed)[:, None].expand(-1, len(initial))
        labels = mixed_labels(logits, weights, self._in_domain, initial, has_initial)
        return labels.topk(min(self._max_labels, labels.shape[1]))


def _has_initial(pairs: pa.Table, methods: bool | list[str]) -> np.ndarray:
    chosen = methods if isinstance(methods, bool) else pc.is_in(pairs["method"], pa.array(methods, pa.string()))
    return (list_lengths(pairs["labels"]) > 0) & np.asarray(chosen, bool)
