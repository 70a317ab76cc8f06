"""What a pretrained network offers, so that BLIP and chat models teach and learn through the same code."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import pyarrow as pa
from PIL import Image
from torch import Tensor, nn

from kddaug_hf.digests import content_digest, digest
from kddaug_hf.progress import bar
from kddaug_hf.teachers.base import Candidate
from kddaug_hf.text.answers import normalize

MOST_CANDIDATES = 3
_PAIRS_AT_ONCE = 64


class Pictures(Protocol):
    """Pictures by image id, such as a corpus's `PictureStore`."""

    def __getitem__(self, image: str) -> Image.Image: ...

    def digest_of(self, image: str) -> str: ...


class OnePicture:
    """A picture that is in no corpus, under the id `image`."""

    image = "picture"

    def __init__(self, picture: Image.Image) -> None:
        self._picture = picture

    def __getitem__(self, image: str) -> Image.Image:
        return self._picture

    def digest_of(self, image: str) -> str:
        return digest(self._picture.size, content_digest(self._picture.tobytes()))


@dataclass(frozen=True)
class TuningDefaults:
    """How a kind of network is tuned where the user sets nothing."""

    epochs: int
    learning_rate: float
    batch_size: int  # Rows for each step of the optimizer.
    rows_per_picture: int  # How many rows about one picture go into a batch together, and so share its cost.
    augmented_epochs: int = 2  # Over the original and the new rows, afterwards.
    muon_rate: float | None = None  # If given, those epochs use Muon at this rate, in place of Adam.
    lora_rank: int = 16
    lora_alpha: int = 32


class Answerer(Protocol):
    def answer(self, pictures: Pictures, pairs: pa.Table) -> list[list[Candidate]]: ...


class AnsweringNetwork(Protocol):
    """A pretrained model that answers questions about pictures.

    LoRA layers are put into `module` in place, so `answer` and `loss` must call its layers and never read their
    weights. What is cached for a picture must not depend on any of the `lora_targets`.
    """

    kind: str  # "blip" or "chat".
    identity: str  # A digest of all that its untuned answers depend on: revision, number format and picture size.
    module: nn.Module  # The stock transformers model: frozen, in eval mode, on this process's device.
    processor: Any  # The stock processor.
    processor_options: dict[str, Any]  # The keywords with which it is called; a model's card repeats them.
    lora_targets: list[str]  # The full names, within `module`, of the linear layers to adapt.
    defaults: TuningDefaults
    is_tuned: bool  # False until an adapter is added. A tuned network's replies are taken as they are, uncut.

    def answer(self, pictures: Pictures, pairs: pa.Table) -> list[list[Candidate]]:
        """For each pair, up to `MOST_CANDIDATES` answers. The first is that of stock greedy `generate`.

        `pairs` has `image_id` and `question`, perhaps `context` and `choices`, and any order and length.
        """
        ...

    def prepare(self, pictures: Pictures, rows: pa.Table) -> None:
        """Do now any work on training `rows` that is faster for all of them together."""
        ...

    def loss(self, pictures: Pictures, rows: pa.Table) -> Tensor:
        """The mean over `rows` of the sum, over `weighted_answers`, of weight x negative log-likelihood.

        An answer's likelihood is that of all its tokens and the end token. The question takes no loss.
        """
        ...


def weighted_answers(rows: pa.Table) -> list[list[tuple[str, float]]]:
    """For each row, the texts to learn and their weights, which sum to 1. A row without an answer has none.

    Labels are normal forms, so the row's own answer is learnt as it was written: "T-shirt", not "t shirt".
    """
    targets: list[list[tuple[str, float]]] = []
    for row in rows.select(["answer", "labels", "scores"]).to_pylist():
        scores: dict[str, float] = dict(zip(row["labels"] or [], row["scores"] or [], strict=True))
        scores = {label: score for label, score in scores.items() if score > 0}
        answer = (row["answer"] or "").strip()
        if answer and not scores:
            scores = {answer: 1.0}
        total = sum(scores.values())
        spellings: dict[str, str] = {normalize(answer): answer}
        targets.append([(spellings.get(normalize(label), label), score / total) for label, score in scores.items()])
    return targets


def positions_by_picture(pairs: pa.Table) -> dict[str, list[int]]:
    """The positions in `pairs` of each image's pairs, with the images in the order of their first pair."""
    positions: dict[str, list[int]] = {}
    for position, image in enumerate(pairs["image_id"].to_pylist()):
        positions.setdefault(image, []).append(position)
    return positions


def picture_chunks(pairs: pa.Table) -> Iterator[list[int]]:
    """The positions in `pairs`, a few whole pictures at a time. Where that takes several chunks, a bar follows them."""
    chunks: list[list[int]] = []
    for positions in positions_by_picture(pairs).values():
        if not chunks or len(chunks[-1]) >= _PAIRS_AT_ONCE:
            chunks.append([])
        chunks[-1] += positions
    if len(chunks) <= 1:
        yield from chunks
        return
    with bar("Answering pairs", total=len(pairs)) as progress:
        for chunk in chunks:
            yield chunk
            progress.update(len(chunk))


def merged_candidates(answers: Iterable[tuple[str, float]]) -> list[Candidate]:
    """Candidates from texts and their probabilities, the greedy answer first.

    Texts with one normal form add up, and empty ones go. The first stays first, and the others follow by probability.
    """
    by_form: dict[str, Candidate] = {}
    for text, probability in answers:
        form = normalize(text)
        if form in by_form:
            earlier = by_form[form]
            by_form[form] = Candidate(earlier.answer, earlier.probability + probability)
        elif form:
            by_form[form] = Candidate(text, probability)
    candidates = list(by_form.values())
    others = sorted(candidates[1:], key=lambda candidate: -candidate.probability)
    return (candidates[:1] + others)[:MOST_CANDIDATES]
