"""The papers' formulas written the plain way: the tests' oracle and the benchmarks' baseline.

Every pair takes one full float32 pass through stock torch layers, and nothing is shared between pairs.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F

from kddaug_hf.corpus.features import FeatureStore
from kddaug_hf.corpus.targets import Prior, type_ids
from kddaug_hf.models.blip import LONGEST_ANSWER
from kddaug_hf.models.engine import Engine
from kddaug_hf.models.engine_levels import NONE
from kddaug_hf.models.engine_modules import Bank, gated, pooled
from kddaug_hf.models.updn import PAD, UpDn
from kddaug_hf.text.answers import normalize


def forward(
    model: UpDn, vectors: Tensor, lengths: Tensor, features: Tensor, real: Tensor, kinds: Tensor | None = None
) -> list[Tensor]:
    """UpDn's logits, after the in-domain ones if `kinds` are given.

    vectors: (rows, words, size). lengths: (rows,). features: (rows, regions, size). real: (rows, regions).
    """

    def f(layer: nn.Module, inputs: Tensor) -> Tensor:
        return F.relu(layer(inputs))

    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        question = model.gru(vectors)[0][torch.arange(len(vectors)), lengths - 1]
    scores = model.attention(f(model.attention_region, features) * f(model.attention_question, question)[:, None])
    attention = scores.masked_fill(~real[..., None], -1e30).softmax(1) * real[..., None]
    joint = f(model.joint_question, question) * f(model.joint_region, (attention * features).sum(1))
    logits = model.classifier(f(model.classifier_hidden, joint))
    if kinds is None or model.bias_branch is None:
        return [logits]
    bias, smoothing = model.bias_branch.prior[kinds], torch.sigmoid(model.bias_branch.smoothing)
    gate = F.softplus(model.bias_branch.gate(joint))
    return [logits + gate * (torch.log(bias + smoothing) - torch.log(1 - bias + smoothing)), logits]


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
        ids = model.tokenize(pairs["question"].to_pylist()).to(device)
        features, real = self.features.gather(self.features.positions(pairs["image_id"].to_pylist()))
        kinds = torch.from_numpy(type_ids(model.config.question_types, types)).to(device)
        in_domain, bare = forward(
            model, model.embedding(ids), (ids != PAD).sum(1), features.to(device).float(), real.to(device), kinds
        )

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


@torch.no_grad()
def generate_one(model: Any, processor: Any, picture: Image.Image, question: str) -> tuple[str, float]:
    """BLIP's answer and its probability, from one stock `generate` call."""
    inputs = processor(picture, question, return_tensors="pt").to(model.device)
    output = model.generate(**inputs, max_new_tokens=LONGEST_ANSWER, output_logits=True, return_dict_in_generate=True)
    probability = torch.cat(output.logits).softmax(1).amax(1).prod().item()
    return processor.decode(output.sequences[0, 1:], skip_special_tokens=True), probability


def engine_forward(model: Engine, input_ids: Tensor, features: Tensor) -> Tensor:
    """The engine's logits, with one sample's modules run at a time. features: (rows, channels, cells)."""

    def own(bank: Bank) -> list[tuple[Tensor, Tensor]]:
        """Each module's weights, as if they were parameters of their own."""
        return list(zip(bank.weight.permute(0, 1, 4, 2, 3).contiguous().unbind(), bank.bias.unbind(), strict=True))

    join, first, second = map(own, (model.join, model.first, model.second))
    context, roots = model.context and own(model.context), []
    for program, image in zip(input_ids.tolist(), model.see(features).permute(0, 3, 1, 2).split(1), strict=True):
        outputs: list[Tensor] = []
        for module, one, other in (node for node in program if node[0] != NONE):
            x = image if one == NONE else outputs[one]
            if other != NONE:
                x = F.relu(F.conv2d(torch.cat([x, outputs[other]], 1), *join[module]))
            if context:
                summary = F.conv2d(pooled(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2), *context[module])
                output = F.conv2d(F.relu(F.conv2d(torch.cat([x, image], 1), *first[module]) + summary), *second[module])
                outputs.append(gated(*(maps.permute(0, 2, 3, 1) for maps in (x, image, output))).permute(0, 3, 1, 2))
            else:
                hidden = F.relu(F.conv2d(x, first[module][0], first[module][1], padding=1))
                outputs.append(F.relu(x + F.conv2d(hidden, second[module][0], second[module][1], padding=1)))
        roots.append(outputs[-1])
    return model.classify(torch.cat(roots).permute(0, 2, 3, 1))
