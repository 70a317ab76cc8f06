"""One question and its answer, as a chat model's text and tokens."""

import re
from functools import partial
from typing import Any, NamedTuple

from kddaug_hf.errors import KddaugError, first_line
from kddaug_hf.models import prompts
from kddaug_hf.models.answering import Pictures
from kddaug_hf.models.chat.processing import chat_template_of, template_options

LONGEST_TEXT = 4096  # Tokens in a question with its context and choices, or in an answer.
SAMPLE_PROMPT = "What?"
_SAMPLE_ANSWER = "sample"


class Question(NamedTuple):
    image: str
    prompt: str  # What the user says after the picture.


class Reply(NamedTuple):
    tokens: list[int]  # With the end token, unless the reply was cut off.
    log_probabilities: list[float]  # Of each token.


class WeightedAnswer(NamedTuple):
    tokens: list[int]  # With the end token.
    weight: float


class Conversation:
    """Writes prompts and answers with the model's own chat template."""

    def __init__(self, processor: Any, processor_options: dict[str, Any], generation_config: Any) -> None:
        self._process = partial(processor, return_tensors="pt", **processor_options)
        self.tokenizer = processor.tokenizer
        self._apply_template = partial(
            self.tokenizer.apply_chat_template,
            chat_template=chat_template_of(processor),
            tokenize=False,
            **template_options(processor),
        )
        control_tokens = {token.content for token in self.tokenizer.added_tokens_decoder.values() if token.special}
        control_tokens.add(str(getattr(processor, "image_token", "<image>")))
        self._control_token = re.compile("|".join(map(re.escape, sorted(control_tokens))))

        end_tokens = generation_config.eos_token_id
        if end_tokens is None:
            end_tokens = self.tokenizer.eos_token_id
        self.end_tokens: list[int] = end_tokens if isinstance(end_tokens, list) else [end_tokens]
        between, self._end_of_answer = self._answer_frame()
        # A template that opens the model's reasoning closes it before an answer. We write that for the model.
        self.reply_opening = between.rstrip(" ") if between.strip() else ""
        self._before_answer = between.removeprefix(self.reply_opening)
        self._sample_text = self.text(SAMPLE_PROMPT)

    def text(self, prompt: str) -> str:
        """The conversation up to where the model's answer begins, with a placeholder for the picture."""
        text = self._render(self._as_plain_text(prompt)) + self.reply_opening
        if len(text) > LONGEST_TEXT:  # Shorter texts need not be counted in tokens.
            _require_short(self.tokens(text), prompt)
        return text

    def tokens(self, text: str) -> list[int]:
        return self.tokenizer(text, add_special_tokens=False)["input_ids"]

    def inputs(self, pictures: Pictures, question: Question) -> Any:
        """What the stock processor makes of the picture and the prompt."""
        text = self.text(question.prompt)
        has_start = self.tokenizer.bos_token is not None and text.startswith(self.tokenizer.bos_token)
        try:
            return self._process(images=[[pictures[question.image]]], text=[text], add_special_tokens=not has_start)
        except ValueError as error:
            raise KddaugError(f"The model cannot take the image {question.image} ({first_line(error)}).") from error

    def answer_tokens(self, answer: str) -> list[int]:
        """The tokens that follow a prompt when the model replies with `answer`, up to the end token."""
        reply = self._before_answer + self._as_plain_text(answer)
        # Some tokenizers split the start of a text differently, so the reply is read behind a prompt.
        prompt = self.tokens(self._sample_text)
        together = self.tokens(self._sample_text + reply)
        tokens = together[len(prompt) :] if together[: len(prompt)] == prompt else self.tokens(reply)
        _require_short(tokens, answer)
        return [*tokens, self._end_of_answer]

    def is_finished(self, reply: Reply) -> bool:
        return reply.tokens[-1] in self.end_tokens or len(reply.tokens) >= prompts.LONGEST_REPLY

    def decode(self, tokens: list[int]) -> str:
        return self.tokenizer.decode(tokens, skip_special_tokens=True).strip()

    def _render(self, prompt: str, answer: str | None = None) -> str:
        messages = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": prompt}]}]
        if answer is not None:
            messages.append({"role": "assistant", "content": [{"type": "text", "text": answer}]})
        return self._apply_template(messages, add_generation_prompt=answer is None)

    def _answer_frame(self) -> tuple[str, int]:
        """The text that the template puts between a prompt and its answer, and the token that ends an answer."""
        before, _, after = self._render(SAMPLE_PROMPT, _SAMPLE_ANSWER).rpartition(_SAMPLE_ANSWER)
        prompt = self._render(SAMPLE_PROMPT)
        between = before.removeprefix(prompt) if before.startswith(prompt) else ""
        ends = [token for token in self.tokens(after) if token in self.end_tokens]
        return between, (ends or self.end_tokens)[0]

    def _as_plain_text(self, text: str) -> str:
        """`text` with a space inside whatever would be read as a control token, such as `<image>`."""
        return self._control_token.sub(lambda token: f"{token[0][0]} {token[0][1:]}", text)


def _require_short(tokens: list[int], text: str) -> None:
    if len(tokens) > LONGEST_TEXT:
        raise KddaugError(
            f"A chat model takes questions and answers of up to {LONGEST_TEXT:,} tokens, "
            f"and this one has {len(tokens):,}: {text[:60]!r}..."
        )
