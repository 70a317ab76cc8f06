"""Giving pairs their teachers' soft answers."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from kddaug_hf.arrays import list_lengths, offsets
from kddaug_hf.corpus.features import FeatureStore
from kddaug_hf.corpus.schema import MAX_LABELS, row_table, with_columns
from kddaug_hf.corpus.targets import Prior, labels_of, soft_targets, type_ids
from kddaug_hf.digests import digest
from kddaug_hf.hardware import processes
from kddaug_hf.models.predictor import BATCH, Predictor
from kddaug_hf.models.storage import model_digest
from kddaug_hf.models.updn import UpDn
from kddaug_hf.text.answers import distinct_answers, normalize
from kddaug_hf.transforms.base import Rows, Transform, as_table
from kddaug_hf.transforms.teacher_weights import dynamic_weights, fixed_weights, in_domain_marks, soft_labels

_UNKNOWN_ANSWER_LOGIT = -20.0


class Label(Transform):
    """Fills `answer`, `labels`, `scores` and `confidence`. A pair's own `labels` are its initial answer.

    A teacher with a bias branch counts as two, in-domain and out-of-distribution, from one pass. `in_domain`
    marks which of the other `teachers` an initial answer replaces. The training `rows` give each question
    type's bias. Pairs are labelled fastest when those of an image come together.
    """

    def __init__(
        self,
        teachers: Sequence[UpDn],
        features: FeatureStore,
        rows: Rows,
        *,
        in_domain: Sequence[bool] | None = None,
        weights: str = "dynamic",
        use_initial_answers: bool = True,
        max_labels: int = MAX_LABELS,
        precision: str | None = None,
    ) -> None:
        self._predictors = [Predictor(teacher, features, precision) for teacher in teachers]
        self._device, self._use_initial, self._max_labels = processes().device, use_initial_answers, max_labels
        marked = in_domain_marks(teachers, in_domain or [False] * len(teachers))
        self._in_domain, self._fixed = torch.tensor(marked, device=self._device), fixed_weights(weights, marked)

        prior = Prior(as_table(rows))
        self._spelling = {normalize(answer): answer for answer in prior.answers}
        self._answers = self._spelled(answer for teacher in self._predictors for answer in teacher.answers)
        self._position = {normalize(answer): i for i, answer in enumerate(self._answers)}
        self._columns = [[self._position[normalize(a)] for a in teacher.answers] for teacher in self._predictors]
        bias = prior.bias(self._answers)
        self._types, self._bias = prior.types, torch.from_numpy(bias).to(self._device)
        models = [
            (model_digest(model), teacher.dtype) for model, teacher in zip(teachers, self._predictors, strict=True)
        ]
        settings = (marked, self._fixed, use_initial_answers, max_labels, self._device.type)
        fitted = (prior.types, prior.answers, bias.tobytes().hex())
        super().__init__(digest(models, features.digest, settings, fitted))

    def remember(self, questions: Iterable[str]) -> None:
        """Encode all `questions` now. That is faster, and a batch's scores no longer depend on earlier batches."""
        questions = list(questions)
        for teacher in self._predictors:
            teacher.remember(questions)

    def apply(self, rows: pa.Table) -> pa.Table:
        pairs = row_table(rows)
        self.remember(pairs["question"].unique().to_pylist())
        labelled = [self._label(pairs.slice(start, BATCH)) for start in range(0, len(pairs), BATCH)]
        result = pa.concat_tables([pairs.slice(0, 0), *labelled])
        return with_columns(rows, **{name: result[name] for name in ("answer", "labels", "scores", "confidence")})

    def _spelled(self, answers: Iterable[str]) -> list[str]:
        return [self._spelling.get(normalize(answer), answer) for answer in distinct_answers(answers)]

    def _logits(self, pairs: pa.Table) -> Tensor:
        """(teachers, pairs, answers), over the answers of all the teachers."""
        if len(self._predictors) == 1 and len(self._columns[0]) == len(self._answers):
            return self._predictors[0].logits(pairs)
        aligned = []
        for teacher, columns in zip(self._predictors, self._columns, strict=True):
            logits = teacher.logits(pairs)
            aligned.append(logits.new_full((*logits.shape[:2], len(self._answers)), _UNKNOWN_ANSWER_LOGIT))
            aligned[-1][..., columns] = logits
        return torch.cat(aligned)

    def _label(self, pairs: pa.Table) -> pa.Table:
        logits = self._logits(pairs)
        answers = self._answers + self._spelled(a for a in labels_of(pairs) if normalize(a) not in self._position)
        initial = torch.from_numpy(soft_targets(pairs, answers).toarray()).to(self._device)
        has_initial = torch.from_numpy((list_lengths(pairs["labels"]) > 0) & self._use_initial).to(self._device)
        if self._fixed is None:
            bias = self._bias[torch.from_numpy(type_ids(self._types, pairs["question_type"])).to(self._device)]
            weights = dynamic_weights(torch.where(has_initial[:, None], initial[:, : bias.shape[1]], bias), logits)
        else:
            weights = logits.new_tensor(self._fixed)[:, None].expand(-1, len(pairs))
        labels = soft_labels(logits, weights, self._in_domain, initial, has_initial)

        scores, best = (values.cpu().numpy() for values in labels.topk(min(self._max_labels, len(answers))))
        scores, names = scores.clip(0, 1), pa.array(answers)
        kept = (scores > 0) | (np.arange(scores.shape[1]) == 0)
        starts = pa.array(offsets(kept.sum(1)), pa.int32())
        return with_columns(
            pairs,
            answer=names.take(best[:, 0]),
            labels=pa.ListArray.from_arrays(starts, names.take(best[kept])),
            scores=pa.ListArray.from_arrays(starts, scores[kept]),
            confidence=scores[:, 0],
        )
