"""The fast path: each picture is encoded once, and its questions and their answers are packed behind it."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache

from kddaug_hf.models.answering import Pictures
from kddaug_hf.models.chat.branches import rivals
from kddaug_hf.models.chat.conversation import Conversation, Question, Reply, WeightedAnswer
from kddaug_hf.models.chat.encoding import encode_picture, encoder_outputs, text_tokens
from kddaug_hf.models.chat.tree import TokenTree
from kddaug_hf.models.picture_cache import PictureCache

# Longer packs make fewer and fuller passes through the model, but take more memory, and attention costs the
# square of their length. A pack takes no new picture once it has this many tokens.
_PACK_TOKENS_ON_CPU = 512
_PACK_TOKENS_ON_GPU = 1024


class Pack:
    """One sequence with some pictures and questions, and what the model has computed of it so far."""

    def __init__(self, model: Any, keeps_states: bool) -> None:
        self.tree = TokenTree()
        self.prompt_ends: dict[int, int] = {}  # The last node of each prompt, by the position of its question.
        self.picture_ends: dict[str, int] = {}  # The last node of each image's tokens.
        self._model = model
        self._pictures: list[dict[str, Tensor]] = []
        self._states = DynamicCache(config=model.config) if keeps_states else None
        self._computed = 0

    def add_picture(self, image: str, encoded: dict[str, Tensor]) -> None:
        self.picture_ends[image] = self.tree.start(encoded["tokens"].tolist(), encoded["positions"].tolist())
        self._pictures.append(encoded)

    def add_prompt(self, position: int, image: str, tokens: list[int]) -> None:
        self.prompt_ends[position] = self.tree.extend(self.picture_ends[image], tokens)[-1]

    def logits_after(self, nodes: Sequence[int]) -> Tensor:
        """Run the model over the nodes that are new. Returns what it expects after `nodes`: (nodes, vocabulary)."""
        device, dtype = self._model.device, self._model.dtype
        first = self._computed
        self._computed = len(self.tree)
        is_hidden = ~torch.from_numpy(self.tree.visibility(first)).to(device)
        mask = torch.zeros(is_hidden.shape, dtype=dtype, device=device).masked_fill(is_hidden, torch.finfo(dtype).min)
        positions = torch.tensor(self.tree.positions[first:], device=device).T
        output = self._model(
            input_ids=torch.tensor([self.tree.tokens[first:]], device=device),
            attention_mask=mask[None, None],
            position_ids=positions if len(positions) == 1 else positions[:, None],
            mm_encoder_outputs=encoder_outputs(self._pictures, device) if first == 0 else None,
            cache=self._states,
            use_cache=self._states is not None,
            logits_to_keep=torch.tensor(nodes, device=device) - first,
        )
        return output.logits[0].float()


class PackedPath:
    def __init__(self, model: Any, conversation: Conversation, cache: PictureCache) -> None:
        self._model = model
        self._conversation = conversation
        self._cache = cache

    def replies(self, pictures: Pictures, questions: Sequence[Question]) -> list[list[Reply]]:
        """For each question the greedy reply, then its rivals."""
        replies: dict[int, list[Reply]] = {}
        for pack in self.packs(pictures, questions, keeps_states=True):
            replies |= self._generate(pack)
        return [replies[position] for position in range(len(questions))]

    def losses(
        self, pictures: Pictures, questions: Sequence[Question], answers: Sequence[Sequence[WeightedAnswer]]
    ) -> Iterator[Tensor]:
        """For each pack in turn, the weighted negative log-likelihood of its questions' `answers`."""
        for pack in self.packs(pictures, questions, keeps_states=False):
            # For each token of each answer: the node that predicts it, the token, and its answer's weight.
            nodes_before: list[int] = []
            targets: list[int] = []
            weights: list[float] = []
            for position, prompt_end in pack.prompt_ends.items():
                for tokens, weight in answers[position]:
                    nodes_before += [prompt_end, *pack.tree.extend(prompt_end, tokens[:-1])]
                    targets += tokens
                    weights += [weight] * len(tokens)
            # A question's answers all start at one node, whose logits are computed once.
            nodes, rows = torch.tensor(nodes_before).unique(return_inverse=True)
            log_probabilities = pack.logits_after(nodes.tolist()).log_softmax(1)[rows, targets]
            yield -(log_probabilities.new_tensor(weights) * log_probabilities).sum()

    def packs(self, pictures: Pictures, questions: Sequence[Question], keeps_states: bool) -> Iterator[Pack]:
        """Packs that hold all the questions. A picture is in more than one only if its questions fill a pack."""
        most_tokens = _PACK_TOKENS_ON_CPU if self._model.device.type == "cpu" else _PACK_TOKENS_ON_GPU
        by_picture: dict[str, list[int]] = {}
        for position, question in enumerate(questions):
            by_picture.setdefault(question.image, []).append(position)

        pack = Pack(self._model, keeps_states)
        for image, positions in by_picture.items():
            encoded = self._encoded(pictures, image)
            # A long picture is worth repeating only for at least as many tokens of questions.
            most_text = max(most_tokens, len(encoded["tokens"]))
            # Neighbours in this order begin alike, and so share the most tokens.
            for position in sorted(positions, key=lambda position: questions[position].prompt):
                if image in pack.picture_ends:
                    is_full = len(pack.tree) - pack.picture_ends[image] > most_text
                else:
                    is_full = len(pack.tree) > most_tokens
                if is_full:
                    yield pack
                    pack = Pack(self._model, keeps_states)
                if image not in pack.picture_ends:
                    pack.add_picture(image, encoded)
                tokens = text_tokens(self._model, self._conversation, questions[position].prompt)
                pack.add_prompt(position, image, tokens)
        if pack.prompt_ends:
            yield pack

    def _encoded(self, pictures: Pictures, image: str) -> dict[str, Tensor]:
        return self._cache.get(
            pictures.digest_of(image), lambda: encode_picture(self._model, self._conversation, pictures, image)
        )

    def _generate(self, pack: Pack) -> dict[int, list[Reply]]:
        """Extend all unfinished replies together, a token at a time."""
        replies = {position: [Reply([], [])] for position in pack.prompt_ends}
        # Each unfinished reply, with the position of its question and its last node.
        growing = [(replies[position][0], position, node) for position, node in pack.prompt_ends.items()]
        while growing:
            steps = pack.logits_after([node for _, _, node in growing]).log_softmax(1)
            values, tokens = steps.max(1)
            grown = []
            for (reply, position, node), step, token, value in zip(
                growing, steps, tokens.tolist(), values.tolist(), strict=True
            ):
                is_greedy = reply is replies[position][0]
                new_replies = rivals(self._conversation, reply, step) if is_greedy else []
                replies[position] += new_replies
                reply.tokens.append(token)
                reply.log_probabilities.append(value)
                grown += [(longer, position, node) for longer in (reply, *new_replies)]
            growing = [
                (reply, position, pack.tree.append(node, reply.tokens[-1]))
                for reply, position, node in grown
                if not self._conversation.is_finished(reply)
            ]
        return replies
