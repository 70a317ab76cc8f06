"""UpDn (Anderson et al., 2018), with the branches of LMH (Clark et al., 2019) and RUBi (Cadene et al., 2019)."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import AutoConfig, AutoModel, PreTrainedConfig, PreTrainedModel

from kddaug_hf.models.fast_products import fast_products
from kddaug_hf.models.scores import StudentOutput
from kddaug_hf.students.classifiers.vocabularies import MAX_WORDS, SPECIAL_WORDS, QuestionReader
from kddaug_hf.students.updn.layers import NormedLinear, RowsByImage, final_states

_HE_GAIN = 6**0.5


class UpDnConfig(PreTrainedConfig):
    """Sizes and vocabularies. `words` starts with `SPECIAL_WORDS`. With `question_types` there is a bias branch."""

    model_type = "kddaug-updn"

    def __init__(
        self,
        words: Sequence[str] = SPECIAL_WORDS,
        answers: Sequence[str] = ("no", "yes"),
        question_types: Sequence[str] | None = None,
        question_branch: bool = False,
        feature_size: int = 2048,
        word_size: int = 300,
        hidden_size: int = 1024,
        max_words: int = MAX_WORDS,
        attention_dropout: float = 0.2,
        classifier_dropout: float = 0.5,
        **kwargs: Any,
    ) -> None:
        self.words, self.answers = list(words), list(answers)
        self.question_types = None if question_types is None else list(question_types)
        self.feature_size, self.word_size, self.hidden_size = feature_size, word_size, hidden_size
        self.max_words, self.question_branch = max_words, question_branch
        self.attention_dropout, self.classifier_dropout = attention_dropout, classifier_dropout
        super().__init__(**kwargs)


class BiasBranch(nn.Module):
    """LMH's gated prior. `prior` has a row for each question type, then one for unseen types."""

    prior: Tensor

    def __init__(self, config: UpDnConfig) -> None:
        super().__init__()
        self.gate = nn.Linear(config.hidden_size, 1)
        self.smoothing = nn.Parameter(torch.empty(()))
        self.register_buffer("prior", torch.empty(len(config.question_types or ()) + 1, len(config.answers)))

    def forward(self, joint: Tensor, question_type_ids: Tensor) -> Tensor:
        smoothing = torch.sigmoid(self.smoothing)
        log_odds = torch.log(self.prior + smoothing) - torch.log(1 - self.prior + smoothing)
        return F.softplus(self.gate(joint).float()) * log_odds.index_select(0, question_type_ids.to(joint.device))


class QuestionBranch(nn.Module):
    """RUBi's guess from the question alone: the logits of its mask, and those of its own classifier."""

    def __init__(self, config: UpDnConfig) -> None:
        super().__init__()
        hidden, answers = config.hidden_size, len(config.answers)
        layers = [
            nn.Linear(hidden, hidden),
            nn.ReLU(),
            nn.Linear(hidden, hidden),
            nn.ReLU(),
            nn.Linear(hidden, answers),
        ]
        self.mask, self.classifier = nn.Sequential(*layers), nn.Linear(answers, answers)

    def forward(self, state: Tensor) -> tuple[Tensor, Tensor]:
        mask = self.mask(state.detach())
        return mask.float(), self.classifier(mask).float()


class UpDn(QuestionReader, PreTrainedModel):
    """Attends over an image's regions with a question, and scores every answer."""

    config_class = UpDnConfig
    main_input_name = "input_ids"

    def __init__(self, config: UpDnConfig) -> None:
        super().__init__(config)
        hidden = config.hidden_size
        self.embedding = nn.Embedding(len(config.words), config.word_size)
        self.gru = nn.GRU(config.word_size, hidden, batch_first=True)
        self.attention_region = NormedLinear(config.feature_size, hidden)
        self.attention_question = NormedLinear(hidden, hidden)
        self.attention = NormedLinear(hidden, 1, bias=False)  # A bias would cancel in the softmax.
        # With torch's smaller weights, and no offset to let the question through, attention often settles
        # on whichever region is the same in every image, and the model never learns to look.
        self.joint_region = NormedLinear(config.feature_size, hidden, gain=_HE_GAIN, offset=0.5)
        self.joint_question = NormedLinear(hidden, hidden, gain=_HE_GAIN)
        self.classifier_hidden = NormedLinear(hidden, 2 * hidden, gain=_HE_GAIN)
        self.classifier = NormedLinear(2 * hidden, len(config.answers), gain=_HE_GAIN)
        self.bias_branch = None if config.question_types is None else BiasBranch(config)
        self.question_branch = QuestionBranch(config) if config.question_branch else None
        self.post_init()

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, BiasBranch):
            nn.init.constant_(module.smoothing, -1)
            nn.init.zeros_(module.prior)
        elif isinstance(module, NormedLinear | nn.Embedding | nn.GRU | nn.Linear):
            module.reset_parameters()

    def forward(
        self,
        input_ids: Tensor,
        features: Tensor,
        region_mask: Tensor | None = None,
        image_index: Tensor | None = None,
        question_type_ids: Tensor | None = None,
        word_probe: Tensor | None = None,
        region_probe: Tensor | None = None,
    ) -> StudentOutput:
        """Answer each row's question about its image.

        input_ids: (rows, words). features: (images, regions, size). region_mask: (rows, regions), true where
        a row may look. image_index: (rows,), each row's image; by default row i has image i.
        question_type_ids: (rows,), which switches the bias branch on.

        The probes, (rows, words) and (rows, regions), are zeros. A gradient with respect to one equals the
        gradient with respect to each word's or region's vector, summed over dimensions, at far less cost.
        """
        rows = torch.arange(len(input_ids))
        if word_probe is None:  # Rows that ask the same question share its encoding.
            input_ids, rows = _distinct_rows(input_ids)
        rows = rows.to(self.device)
        with fast_products(self.device, self.dtype):
            state = final_states(self.gru, self.embedding, input_ids, word_probe)
            questions = self._project(state).index_select(0, rows)
            output = self.answer(questions, features, region_mask, image_index, question_type_ids, region_probe)
            if self.question_branch is not None and self.training:
                guesses = (logits.index_select(0, rows) for logits in self.question_branch(state))
                output["mask_logits"], output["question_logits"] = guesses
        return output

    def encode_questions(self, input_ids: Tensor) -> Tensor:
        """All that depends on the question alone: (rows, 2 * hidden)."""
        return self._project(final_states(self.gru, self.embedding, input_ids))

    def _project(self, state: Tensor) -> Tensor:
        return torch.cat([self.attention_question(state), self.joint_question(state)], 1).relu()

    def answer(
        self,
        questions: Tensor,
        features: Tensor,
        region_mask: Tensor | None = None,
        image_index: Tensor | None = None,
        question_type_ids: Tensor | None = None,
        probe: Tensor | None = None,
    ) -> StudentOutput:
        """`forward` from encoded `questions`. Each image is projected once, however many rows it has."""
        images, regions, _ = features.shape
        features = features.to(questions)
        by_image = RowsByImage(torch.arange(images) if image_index is None else image_index, images, features.device)
        query, question = questions.chunk(2, 1)

        # linear(f(v) * f(q)) is a dot product of f(v) with a weighted f(q).
        keys = self.attention_region(features).relu_()
        query = F.dropout(query, self.config.attention_dropout, self.training) * self.attention.weight.to(query)
        logits = by_image.matmul(query, keys, transposed=True).float()
        if probe is not None:
            with torch.no_grad():
                slope = by_image.matmul(query * self.attention_region.weight.sum(1).to(query), keys.sign(), True)
            logits = logits + probe * slope
        hidden_regions = torch.tensor(False) if region_mask is None else ~region_mask
        hidden_regions = hidden_regions.to(logits.device)
        logits = logits.masked_fill(hidden_regions, torch.finfo(logits.dtype).min)
        attention = logits.softmax(1).masked_fill(hidden_regions, 0).to(features)  # A row may have none left.

        # Pooling commutes with the projection, so do first whichever shrinks the work.
        if len(questions) > images * regions:
            projected = F.linear(features, self.joint_region.weight)
            seen = by_image.matmul(attention, projected) + self.joint_region.get_parameter("bias").to(projected)
        else:
            seen = self.joint_region(by_image.matmul(attention, features))
        if probe is not None:
            shift = (attention.detach() * probe).sum(1, keepdim=True)
            seen = seen + (shift * self.joint_region.weight.detach().sum(1)).to(seen)

        joint = question * seen.relu()
        hidden = F.dropout(self.classifier_hidden(joint).relu_(), self.config.classifier_dropout, self.training)
        output = StudentOutput(logits=self.classifier(hidden).float())
        if self.bias_branch is not None and question_type_ids is not None:
            output["bias_logits"] = self.bias_branch(joint, question_type_ids)
        return output

    @torch.no_grad()
    def frozen(self, dtype: torch.dtype) -> UpDn:
        """A copy for inference only, with weight norm folded in and its layers in `dtype`."""
        model = copy.deepcopy(self).eval()
        for name, layer in model.named_children():
            if isinstance(layer, NormedLinear):
                setattr(model, name, layer.folded())
        for layer in model.modules():
            if isinstance(layer, nn.Embedding | nn.GRU | nn.Linear):
                layer.to(dtype)
        return model.requires_grad_(False)


def _distinct_rows(ids: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct rows of `ids`, and each row's position among them."""
    distinct, positions = np.unique(ids.cpu().numpy(), axis=0, return_inverse=True)
    return torch.from_numpy(distinct), torch.from_numpy(positions.ravel())


AutoConfig.register(UpDnConfig.model_type, UpDnConfig, exist_ok=True)
AutoModel.register(UpDnConfig, UpDn, exist_ok=True)
