"""The engine's modules for a grid of objects: all that they pass on is how far each object is selected."""

import torch
from torch import Tensor, nn

from kddaug_hf.students.engine.levels import Level, Place, flat_nodes

SHARPNESS = 4  # Lets the weights grow large enough for a clear yes or no within a few thousand steps.
START = (-2.0, 2.0, 2.0, 2.0)  # A new module mostly passes on what either of its inputs selects.
LEAST_TOTAL = 0.05  # Keeps the mean of an empty selection near zero.
_CASES = len(START)


class Selections(nn.Module):
    """Runs programs on objects, which are the cells of a grid that are not all zeros.

    An object is in neither of a module's inputs, in the first, in the second, or in both. For each of these four
    cases the module has a linear rule for selecting it. The rule sees the object's values, and their difference from
    and product with the mean of the first input's objects. So it can learn to filter, relate, match, and join.
    A program's last module instead reads the answer off the means and the sizes of its inputs.
    """

    def __init__(self, modules: int, channels: int, width: int, answers: int) -> None:
        super().__init__()
        self.rules = nn.Parameter(torch.empty(modules, 3, _CASES, channels))
        self.rule_bias = nn.Parameter(torch.empty(modules, _CASES))
        self.readers = nn.Parameter(torch.empty(modules, width, 3 * (channels + 1)))
        self.reader_bias = nn.Parameter(torch.empty(modules, width))
        self.classifier = nn.Linear(width, answers)

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.rules)
        nn.init.zeros_(self.rule_bias)
        nn.init.normal_(self.readers, std=self.readers.shape[2] ** -0.5)
        nn.init.uniform_(self.reader_bias, -0.5, 0.5)

    def forward(self, features: Tensor, levels: list[Level], roots: list[Place]) -> Tensor:
        """features: (images, channels, cells). Returns each root's logits: (programs, answers)."""
        objects, real = objects_of(features.to(self.rules))
        nodes, root_numbers = flat_nodes(levels, roots, len(objects))
        modules, images, firsts, seconds = torch.from_numpy(nodes).to(objects.device).unbind(1)
        of_nodes = (self.rules[modules], self.rule_bias[modules], objects[images], real[images], firsts, seconds)
        sizes = [len(level) for level in levels]
        by_level = zip(*(values.split(sizes) for values in of_nodes), strict=True)

        with torch.autocast(objects.device.type, enabled=False):  # These products are too small to gain from it.
            selected = torch.cat([torch.zeros_like(real[:1]), real])
            for rules, bias, level_objects, level_real, first, second in by_level:
                inputs = selected.index_select(0, first), selected.index_select(0, second)
                selected = torch.cat([selected, select(rules, bias, level_objects, *inputs) * level_real])
            last = torch.from_numpy(root_numbers).to(objects.device)
            return self.answer(modules[last], objects[images[last]], selected[firsts[last]], selected[seconds[last]])

    def answer(self, modules: Tensor, objects: Tensor, first: Tensor, second: Tensor) -> Tensor:
        """modules: (programs,). objects: (programs, objects, channels). The inputs: (programs, objects)."""
        one, other = (torch.cat([_mean(objects, part), part.sum(1)[:, None, None]], 2) for part in (first, second))
        facts = torch.cat([one, other, (one - other).abs()], 2)
        hidden = (self.readers[modules] * facts).sum(2) + self.reader_bias[modules]
        return self.classifier(hidden.relu())


def objects_of(features: Tensor) -> tuple[Tensor, Tensor]:
    """From (images, channels, cells), the objects, (images, objects, channels), and 1 for each that is not padding."""
    occupied = features.any(1).to(features.dtype)
    most = max(1, int(occupied.sum(1).max()))
    real, cells = occupied.sort(dim=1, descending=True, stable=True)
    return features.mT.take_along_dim(cells[:, :most, None], 1), real[:, :most]


def select(rules: Tensor, bias: Tensor, objects: Tensor, first: Tensor, second: Tensor) -> Tensor:
    """How far each node selects each object, from 0 to 1: (nodes, objects), as its inputs `first` and `second` are.

    rules: (nodes, 3, cases, channels). bias: (nodes, cases). objects: (nodes, objects, channels).
    """
    on_values, on_difference, on_product = rules.unbind(1)
    mean = _mean(objects, first)
    weights = on_values + on_difference + on_product * mean
    offsets = bias - (on_difference * mean).sum(2)
    scores = SHARPNESS * torch.baddbmm(offsets[:, None], objects, weights.mT) + bias.new_tensor(START)
    neither, first_only, second_only, both = scores.sigmoid().unbind(2)
    return torch.lerp(torch.lerp(neither, first_only, first), torch.lerp(second_only, both, first), second)


def _mean(objects: Tensor, selected: Tensor) -> Tensor:
    """The mean of the selected objects' values: (nodes, 1, channels)."""
    shares = selected / (selected.sum(1, keepdim=True) + LEAST_TOTAL)
    return shares[:, None] @ objects
