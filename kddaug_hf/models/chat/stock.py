"""The stock path: one question at a time, through the processor and `generate`. It suits any chat model."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from kddaug_hf.models import prompts
from kddaug_hf.models.answering import Pictures
from kddaug_hf.models.chat.branches import rivals
from kddaug_hf.models.chat.conversation import Conversation, Question, Reply, WeightedAnswer


class StockPath:
    def __init__(self, model: Any, conversation: Conversation) -> None:
        self._model = model
        self._conversation = conversation

    def replies(self, pictures: Pictures, questions: Sequence[Question]) -> list[list[Reply]]:
        """For each question the greedy reply, then its rivals."""
        all_replies = []
        for question in questions:
            inputs = self._inputs(pictures, question)
            greedy, steps = self._generate(inputs, [])
            replies = [greedy]
            for length, step in enumerate(steps):
                start = Reply(greedy.tokens[:length], greedy.log_probabilities[:length])
                for rival in rivals(self._conversation, start, step):
                    replies.append(self._generate(inputs, rival.tokens)[0])
            all_replies.append(replies)
        return all_replies

    def losses(
        self, pictures: Pictures, questions: Sequence[Question], answers: Sequence[Sequence[WeightedAnswer]]
    ) -> Iterator[Tensor]:
        """The weighted negative log-likelihood of each of the questions' `answers` in turn."""
        for question, own_answers in zip(questions, answers, strict=True):
            for tokens, weight in own_answers:
                log_probabilities = self.logits(pictures, question, tokens).log_softmax(1)
                yield -weight * log_probabilities[range(len(tokens)), tokens].sum()

    def logits(self, pictures: Pictures, question: Question, answer: list[int]) -> Tensor:
        """What the model expects in the place of each token of `answer`: (tokens, vocabulary)."""
        inputs = self._inputs(pictures, question)
        tokens = torch.tensor([answer], device=self._model.device)
        if self._model.config.is_encoder_decoder:
            return self._model(**inputs, labels=tokens).logits[0].float()
        prompt = inputs.pop("input_ids")
        for name, values in inputs.items():
            if isinstance(values, Tensor) and values.shape[:2] == prompt.shape:
                # Masks and token types: the answer's are those of the prompt's last token.
                inputs[name] = torch.cat([values, values[:, -1:].repeat_interleave(len(answer) - 1, 1)], 1)
        output = self._model(input_ids=torch.cat([prompt, tokens[:, :-1]], 1), **inputs, use_cache=False)
        return output.logits[0, -len(answer) :].float()

    def _inputs(self, pictures: Pictures, question: Question) -> dict[str, Any]:
        inputs = self._conversation.inputs(pictures, question)
        return dict(inputs.to(device=self._model.device, dtype=self._model.dtype))

    def _generate(self, inputs: dict[str, Any], first_tokens: list[int]) -> tuple[Reply, Tensor]:
        """The greedy reply that begins with `first_tokens`, and each step's log-probabilities: (tokens, vocabulary)."""
        output = self._model.generate(
            **inputs,
            logits_processor=[_StartWith(first_tokens)],
            max_new_tokens=prompts.LONGEST_REPLY,
            # A repository's own settings may ask for sampling, beams or a penalty.
            do_sample=False,
            num_beams=1,
            repetition_penalty=1.0,
            eos_token_id=self._conversation.end_tokens,
            pad_token_id=self._conversation.end_tokens[0],
            output_logits=True,
            return_dict_in_generate=True,
        )
        steps = torch.cat(output.logits).float().log_softmax(1)
        tokens = output.sequences[0, -len(steps) :].tolist()
        return Reply(tokens, steps[range(len(tokens)), tokens].tolist()), steps


class _StartWith:
    """A logits processor that chooses a reply's first tokens, and leaves the others to the model."""

    def __init__(self, tokens: Sequence[int]) -> None:
        self._tokens = iter(tokens)

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        token = next(self._tokens, None)
        if token is None:
            return scores
        forced = torch.full_like(scores, -torch.inf)
        forced[:, token] = 0
        return forced
