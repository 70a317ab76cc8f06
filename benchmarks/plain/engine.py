"""The engine, one sample at a time."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from kddaug_hf.models.scores import StudentOutput
from kddaug_hf.students.engine.levels import NONE
from kddaug_hf.students.engine.modules import Bank, gated, pooled
from kddaug_hf.students.engine.network import Engine
from kddaug_hf.students.engine.selections import LEAST_TOTAL, SHARPNESS, START, Selections


class PlainEngine(nn.Module):
    """`model`'s weights, with its arguments and outputs."""

    def __init__(self, model: Engine) -> None:
        super().__init__()
        self.model = model
        self.config = model.config

    def forward(self, input_ids: Tensor, features: Tensor, image_index: Tensor, **_: Any) -> StudentOutput:
        return StudentOutput(logits=engine_forward(self.model, input_ids, features[image_index]))


def engine_forward(model: Engine, input_ids: Tensor, features: Tensor) -> Tensor:
    """The engine's logits, with one sample's modules run at a time. features: (rows, channels, cells)."""
    if model.config.selects_objects:
        samples = zip(input_ids.tolist(), features, strict=True)
        return torch.stack([_select_and_answer(model.selections, program, grid) for program, grid in samples])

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


def _select_and_answer(model: Selections, program: list[list[int]], grid: Tensor) -> Tensor:
    """One program's logits, from an engine that selects objects. grid: (channels, cells)."""
    objects = grid.T[grid.any(0)]

    def mean(selected: Tensor) -> Tensor:
        return selected @ objects / (selected.sum() + LEAST_TOTAL)

    outputs: list[Tensor] = []
    for module, one, other in (node for node in program if node[0] != NONE):
        first = objects.new_ones(len(objects)) if one == NONE else outputs[one]
        second = objects.new_zeros(len(objects)) if other == NONE else outputs[other]
        seen = torch.stack([objects, objects - mean(first), objects * mean(first)])
        scores = torch.einsum("voc,vkc->ok", seen, model.rules[module]) + model.rule_bias[module]
        cases = torch.stack([(1 - first) * (1 - second), first * (1 - second), (1 - first) * second, first * second], 1)
        outputs.append((cases * torch.sigmoid(SHARPNESS * scores + scores.new_tensor(START))).sum(1))
    left, right = (torch.cat([mean(selected), selected.sum()[None]]) for selected in (first, second))
    facts = torch.cat([left, right, (left - right).abs()])
    return model.classifier(F.relu(F.linear(facts, model.readers[module], model.reader_bias[module])))
