"""The execution engine (Johnson et al., 2017): a network assembled from each question's program."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import AutoConfig, AutoModel, PreTrainedConfig, PreTrainedModel

from kddaug_hf.models.scores import StudentOutput
from kddaug_hf.scenes.programs import parse_node, program_texts, split_nodes
from kddaug_hf.students.engine.levels import NONE, gather, plan
from kddaug_hf.students.engine.modules import Bank, gated, pooled
from kddaug_hf.students.engine.pixel_stem import CELL, CHANNELS, PixelStem
from kddaug_hf.students.engine.selections import Selections


class EngineConfig(PreTrainedConfig):
    """`unary` and `binary` name the modules. `grid` is the input's (channels, height, width).

    A `compact` engine has gated 1x1 modules and a pooled classifier, which learn in minutes on a CPU. With
    `pixels`, the stem first shrinks a picture to an eighth of its side. With `selects_objects`, each cell is an
    object or all zeros, and the modules select among the objects instead of changing maps.
    """

    model_type = "kddaug-engine"

    def __init__(
        self,
        unary: Sequence[str] = ("scene",),
        binary: Sequence[str] = (),
        answers: Sequence[str] = ("no", "yes"),
        grid: Sequence[int] = (1024, 14, 14),
        hidden_size: int = 128,
        compact: bool = False,
        pixels: bool = False,
        selects_objects: bool = False,
        **kwargs: Any,
    ) -> None:
        self.unary, self.binary, self.answers, self.grid = list(unary), list(binary), list(answers), list(grid)
        self.hidden_size, self.compact, self.pixels = hidden_size, compact, pixels
        self.selects_objects = selects_objects
        super().__init__(**kwargs)

    @property
    def feature_size(self) -> int:
        return self.grid[1] * self.grid[2]


class Engine(PreTrainedModel):
    """Runs a batch level by level, so that a sub-program that several questions ask of one image runs once."""

    config_class = EngineConfig

    def __init__(self, config: EngineConfig) -> None:
        super().__init__(config)
        # The last module stands in for any that training never met.
        modules = len(config.binary) + len(config.unary) + 1
        if config.selects_objects:
            self.selections = Selections(modules, config.grid[0], config.hidden_size, len(config.answers))
        else:
            self._add_convolutions(config, modules)
        self.post_init()

    def _add_convolutions(self, config: EngineConfig, modules: int) -> None:
        width, kernel = config.hidden_size, 1 if config.compact else 3
        self.shrink = PixelStem() if config.pixels else nn.Identity()
        channels, side = (CHANNELS, CELL) if config.pixels else (config.grid[0], 1)
        stem = [nn.Conv2d(inputs, width, kernel, padding="same") for inputs in (channels + 2 * config.compact, width)]
        self.stem = nn.Sequential(stem[0], nn.ReLU(), stem[1], nn.ReLU())

        self.join = Bank(max(1, len(config.binary)), 2 * width, width, 1, gain=0.7)
        self.first = Bank(modules, 2 * width if config.compact else width, width, kernel)
        self.second = Bank(modules, width, width + 2 * config.compact, kernel, gain=0.1)
        self.context = Bank(modules, 2 * width, width, 1, gain=0.1) if config.compact else None
        cells = (config.grid[1] // (2 * side)) * (config.grid[2] // (2 * side))
        self.projection = nn.Conv2d(width, (2 if config.compact else 4) * width, 1)
        inputs = self.projection.out_channels * (2 if config.compact else cells)
        self.classifier = nn.Sequential(
            nn.Linear(inputs, 8 * width), nn.ReLU(), nn.Linear(8 * width, len(config.answers))
        )

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, Bank | PixelStem | Selections | nn.Linear):
            module.reset_parameters()
        elif isinstance(module, nn.Conv2d) and module.bias is not None:
            nn.init.kaiming_normal_(module.weight)
            nn.init.zeros_(module.bias)

    @cached_property
    def _modules_by_name(self) -> dict[tuple[str, bool], int]:
        names = [*((name, True) for name in self.config.binary), *((name, False) for name in self.config.unary)]
        return {name: i for i, name in enumerate(names)}

    def texts(self, rows: pa.Table) -> pa.Array:
        """What `tokenize` takes for each row."""
        return program_texts(rows["program"])

    def tokenize(self, programs: Sequence[str]) -> Tensor:
        """From `program_texts`: (programs, nodes, 3), each node's module and its two inputs, padded with `NONE`."""
        known, nodes = self._modules_by_name, [split_nodes(program) for program in programs]
        encoded = {}
        for text in {text for program in nodes for text in program}:
            name, inputs = parse_node(text)
            module = known.get((name, len(inputs) == 2))
            encoded[text] = (
                [len(known), *inputs[:1], NONE, NONE][:3] if module is None else [module, *inputs, NONE, NONE][:3]
            )
        ids = np.full((len(nodes), max(map(len, nodes), default=1), 3), NONE, np.int16)
        for row, program in zip(ids, nodes, strict=True):
            row[: len(program)] = [encoded[text] for text in program]
        return torch.from_numpy(ids)

    def see(self, features: Tensor) -> Tensor:
        """The stem: (images, channels, cells) to (images, height, width, hidden)."""
        maps = self.shrink(features.unflatten(2, self.config.grid[1:]).contiguous(memory_format=torch.channels_last))
        if self.config.compact:
            axes = torch.meshgrid(*(torch.linspace(-0.25, 0.25, side) for side in maps.shape[2:]), indexing="ij")
            maps = torch.cat([maps, torch.stack(axes).to(maps).expand(len(maps), -1, -1, -1)], 1)
        return self.stem(maps).permute(0, 2, 3, 1).contiguous()

    def classify(self, maps: Tensor) -> Tensor:
        projected = self.projection(maps.permute(0, 3, 1, 2)).relu()
        summary = (
            pooled(projected.permute(0, 2, 3, 1))
            if self.config.compact
            else F.max_pool2d(projected, 2).permute(0, 2, 3, 1)
        )
        return self.classifier(summary.flatten(1)).float()

    def forward(
        self,
        input_ids: Tensor,
        features: Tensor,
        region_mask: Tensor | None = None,
        image_index: Tensor | None = None,
        **_: Any,
    ) -> StudentOutput:
        """input_ids: from `tokenize`. features: (images, channels, cells). image_index: (rows,), each row's image."""
        images = range(len(input_ids)) if image_index is None else image_index.tolist()
        levels, roots = plan(input_ids.tolist(), images)
        if self.config.selects_objects:
            return StudentOutput(logits=self.selections(features, levels, roots))
        maps = [self.see(features)]
        join, first, second = (bank.bound(maps[0].dtype) for bank in (self.join, self.first, self.second))
        context = self.context and self.context.bound(maps[0].dtype)
        for level in levels:
            modules, joined = [node[0] for node in level], [node for node in level if len(node) == 4]
            inputs = gather(maps, [node[2] for node in level[len(joined) :]])
            if joined:
                sides = [gather(maps, [node[side] for node in joined]) for side in (2, 3)]
                inputs = torch.cat([join(torch.cat(sides, 3), modules[: len(joined)]).relu(), inputs])
            if context:
                image = gather(maps, [(0, node[1]) for node in level])
                hidden = first(torch.cat([inputs, image], 3), modules) + context(pooled(inputs), modules)
                maps.append(gated(inputs, image, second(hidden.relu_(), modules)))
            else:
                maps.append((inputs + second(first(inputs, modules).relu_(), modules)).relu_())
        return StudentOutput(logits=self.classify(gather(maps, roots)))


AutoConfig.register(EngineConfig.model_type, EngineConfig, exist_ok=True)
AutoModel.register(EngineConfig, Engine, exist_ok=True)
