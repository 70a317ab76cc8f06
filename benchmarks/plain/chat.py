"""A chat model the usual way: with the picture encoded again for each question."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from PIL import Image
from torch import Tensor

from kddaug_hf.models.answering import AnsweringNetwork
from kddaug_hf.models.prompts import LONGEST_REPLY


def user_turn(picture: Image.Image, prompt: str) -> dict[str, Any]:
    return {"role": "user", "content": [{"type": "image", "image": picture}, {"type": "text", "text": prompt}]}


@dataclass
class PlainChat:
    model: Any
    processor: Any
    processor_options: dict[str, Any]

    def inputs(self, messages: list[dict[str, Any]]) -> Any:
        return self.processor.apply_chat_template(
            messages,
            add_generation_prompt=messages[-1]["role"] == "user",
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            processor_kwargs=dict(self.processor_options),
        ).to(self.model.device)

    @torch.no_grad()
    def reply(self, picture: Image.Image, prompt: str) -> tuple[str, float]:
        """The greedy reply, and its probability."""
        inputs = self.inputs([user_turn(picture, prompt)])
        output = self.model.generate(
            **inputs, max_new_tokens=LONGEST_REPLY, do_sample=False, output_logits=True, return_dict_in_generate=True
        )
        text = self.processor.decode(output.sequences[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
        return text.strip(), float(torch.cat(output.logits).softmax(1).amax(1).prod())

    @torch.no_grad()
    def replies(self, pictures: list[Image.Image], prompts: list[str]) -> list[str]:
        """The greedy replies, from one padded batch."""
        inputs = self.processor.apply_chat_template(
            [[user_turn(picture, prompt)] for picture, prompt in zip(pictures, prompts, strict=True)],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            processor_kwargs=self.processor_options | {"padding": True, "padding_side": "left"},
        ).to(self.model.device)
        tokens = self.model.generate(**inputs, max_new_tokens=LONGEST_REPLY, do_sample=False)
        texts = self.processor.batch_decode(tokens[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
        return [text.strip() for text in texts]

    def answer_loss(self, picture: Image.Image, prompt: str, answer: str) -> Tensor:
        """The negative log-likelihood of the answer's tokens, up to the one that ends its turn."""
        question = user_turn(picture, prompt)
        start = self.inputs([question])["input_ids"].shape[1]
        inputs = self.inputs([question, {"role": "assistant", "content": [{"type": "text", "text": answer}]}])
        tokens = inputs["input_ids"][0]
        end = tokens.tolist().index(self.model.generation_config.eos_token_id, start) + 1
        logits = self.model(**inputs).logits[0]
        return torch.nn.functional.cross_entropy(logits[start - 1 : end - 1], tokens[start:end], reduction="sum")


def trl_trainer(
    model: Any,
    processor: Any,
    like: AnsweringNetwork,
    conversations: list[tuple[Image.Image, list[tuple[str, str]]]],
    batch_size: int,
    work: Path,
) -> Any:
    """TRL's trainer for one epoch over pictures with their prompts and answers, with the LoRA that `like` gets."""
    from peft import LoraConfig
    from trl import SFTConfig, SFTTrainer

    records = []
    for picture, turns in conversations:
        messages = [
            {"role": role, "content": text}
            for turn in turns
            for role, text in zip(("user", "assistant"), turn, strict=True)
        ]
        records.append({"images": [picture], "messages": messages})
    settings = SFTConfig(
        output_dir=str(work),
        per_device_train_batch_size=batch_size,
        num_train_epochs=1,
        max_length=None,
        use_cpu=model.device.type == "cpu",
        bf16=model.dtype == torch.bfloat16,
        activation_checkpointing=False,  # Its default saves memory and costs time.
        save_strategy="no",
        logging_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    lora = LoraConfig(r=like.defaults.lora_rank, lora_alpha=like.defaults.lora_alpha, target_modules=like.lora_targets)
    return SFTTrainer(
        model, settings, train_dataset=Dataset.from_list(records), processing_class=processor, peft_config=lora
    )
