"""One full float32 pass for each pair, through stock torch layers. Nothing is shared between pairs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from kddaug_hf.corpus.features import FeatureStore
from kddaug_hf.corpus.targets import Prior, type_ids
from kddaug_hf.models.scores import StudentOutput
from kddaug_hf.students.classifiers.vocabularies import PAD
from kddaug_hf.students.updn.layers import rnn_precision
from kddaug_hf.students.updn.network import UpDn
from kddaug_hf.text.answers import normalize


class PlainUpDn(nn.Module):
    """`model`'s weights, with its arguments and outputs. Each row has its own copy of its image."""

    def __init__(self, model: UpDn) -> None:
        super().__init__()
        self.model = model

    def forward(
        self,
        input_ids: Tensor,
        features: Tensor,
        region_mask: Tensor,
        image_index: Tensor | None = None,
        question_type_ids: Tensor | None = None,
        word_probe: Tensor | None = None,
        region_probe: Tensor | None = None,
    ) -> StudentOutput:
        def f(layer: nn.Module, inputs: Tensor) -> Tensor:
            return F.relu(layer(inputs))

        model, config = self.model, self.model.config
        ids, real = input_ids.to(model.device), region_mask.to(model.device)[..., None]
        features = features.to(model.device, torch.float32)
        if image_index is not None and not torch.equal(image_index.cpu(), torch.arange(len(features))):
            features = features[image_index]
        vectors = model.embedding(ids)
        vectors = vectors if word_probe is None else vectors + word_probe[..., None]
        features = features if region_probe is None else features + region_probe[..., None]
        with rnn_precision("ieee"):
            question = model.gru(vectors)[0][torch.arange(len(ids)), (ids != PAD).sum(1) - 1]
        product = f(model.attention_region, features) * f(model.attention_question, question)[:, None]
        scores = model.attention(F.dropout(product, config.attention_dropout, model.training))
        attention = scores.masked_fill(~real, -1e30).softmax(1) * real
        joint = f(model.joint_question, question) * f(model.joint_region, (attention * features).sum(1))
        hidden = F.dropout(f(model.classifier_hidden, joint), config.classifier_dropout, model.training)
        output = StudentOutput(logits=model.classifier(hidden))
        if model.bias_branch is not None and question_type_ids is not None:
            bias, smoothing = model.bias_branch.prior[question_type_ids], torch.sigmoid(model.bias_branch.smoothing)
            gate = F.softplus(model.bias_branch.gate(joint))
            output["bias_logits"] = gate * (torch.log(bias + smoothing) - torch.log(1 - bias + smoothing))
        if model.question_branch is not None and model.training:
            output["mask_logits"], output["question_logits"] = model.question_branch(question)
        return output


class PlainLabeller:
    """Labels pairs with an LMH model as the two teachers, and dynamic weights."""

    def __init__(self, model: UpDn, features: FeatureStore, rows: pa.Table) -> None:
        self.model, self.features, self.prior = model.eval(), features, Prior(rows)
        self.answers = [normalize(answer) for answer in model.config.answers]
        self.bias = torch.from_numpy(self.prior.bias(self.answers)).to(model.device)

    @torch.no_grad()
    def __call__(self, pairs: pa.Table, top: int = 10) -> list[dict[str, float]]:
        """For each pair, its `top` scores by the answer's normal form."""
        model, device, types = self.model, self.model.device, pairs["question_type"]
        ids = model.tokenize(pairs["question"].to_pylist())
        features, real = self.features.gather(self.features.positions(pairs["image_id"].to_pylist()))
        kinds = torch.from_numpy(type_ids(model.config.question_types, types)).to(device)
        output = PlainUpDn(model)(ids, features, real, None, kinds)
        in_domain, bare = output.logits + output.bias_logits, output.logits

        given = [_initial(row) for row in pairs.select(["labels", "scores"]).to_pylist()]
        initial, position = np.zeros(bare.shape, np.float32), {answer: i for i, answer in enumerate(self.answers)}
        for row, scores in zip(initial, given, strict=True):
            for answer in scores.keys() & position.keys():
                row[position[answer]] = scores[answer]
        has_initial = torch.tensor([bool(scores) for scores in given], device=device)[:, None]
        reference = torch.where(
            has_initial, torch.from_numpy(initial).to(device), self.bias[type_ids(self.prior.types, types)]
        )

        # torch's own `binary_cross_entropy_with_logits` rounds away the small terms of thousands of unlikely answers.
        far_id, far_ood = (
            -(reference * F.logsigmoid(logits) + (1 - reference) * F.logsigmoid(-logits)).sum(1, keepdim=True)
            for logits in (in_domain, bare)
        )
        weight = far_id / (far_id + far_ood)
        labels = weight * torch.where(has_initial, reference, in_domain.sigmoid()) + (1 - weight) * bare.sigmoid()

        results = []
        best = (part.tolist() for part in labels.topk(min(top, len(self.answers))))
        for values, columns, scores, share in zip(*best, given, weight[:, 0].tolist(), strict=True):
            label = {self.answers[column]: value for column, value in zip(columns, values, strict=True)}
            label |= {answer: share * score for answer, score in scores.items() if answer not in position}
            results.append(dict(sorted(label.items(), key=lambda item: -item[1])[:top]))
        return results


def _initial(row: dict[str, Any]) -> dict[str, float]:
    return dict(zip(map(normalize, row["labels"] or []), row["scores"] or [], strict=True))


def largest_difference(rows: pa.Table, expected: Sequence[dict[str, float]]) -> float:
    """How far any stored score is from the plain way's. An answer that it ranks lower is held to its last score."""
    worst = 0.0
    for row, scores in zip(rows.select(["labels", "scores"]).to_pylist(), expected, strict=True):
        last, stored = min(scores.values()), _initial(row)
        by_answer = (abs(score - scores.get(answer, last)) for answer, score in stored.items())
        by_rank = (abs(a - b) for a, b in zip([*stored.values(), *[0.0] * len(scores)], scores.values(), strict=False))
        worst = max(worst, *by_answer, *by_rank)
    return worst
