"""The settings of the commands that train and score students."""

from dataclasses import dataclass

from kddaug_hf.errors import KddaugError
from kddaug_hf.settings.base import SHARE, option
from kddaug_hf.settings.common import DetectSettings, JoinSettings, PrecisionSettings, SeedSettings
from kddaug_hf.settings.names import ATTRIBUTES, BACKBONE, PIXELS, SENTENCE_MODEL

MODELS = ("updn", "lmh", "rubi", "css", "css+", "engine")
FROM_SCRATCH = ("joint", "alone")  # The schedules with no first phase on the original rows.


@dataclass(frozen=True, kw_only=True)
class FitSettings(SeedSettings, PrecisionSettings):
    """How a teacher or a student learns from the original rows."""

    title = "Training"

    hidden_size: int | None = option(
        None, "width of UpDn or the engine (default: 1024 for UpDn, less for small data)", least=1
    )
    epochs: float | None = option(None, "passes over the original rows (default: by the student and the data)", above=0)
    batch_size: int | None = option(
        None, "rows a step, over all processes (default: by the student and the data)", least=1
    )
    learning_rate: float | None = option(None, "the optimiser's rate (default: by the student and the data)", above=0)
    micro_batch_size: int | None = option(
        None, "most rows that go through the model at once; gradients add up over the batch", least=1
    )
    decay_share: float | None = option(
        None, "last share of the steps, over which the rate falls to zero (default: 0.5)", **SHARE
    )
    max_steps: int | None = option(None, "most steps in each phase of training", least=1)
    rows_per_image: int | None = option(
        None, "most rows of one image that are drawn into a batch together (default: by the student)", least=1
    )
    dropout: bool = option(True, "train UpDn with dropout")
    min_answer_count: int | None = option(
        None, "training rows that an answer needs to be a class (default: 9, less for small data)", least=1
    )
    word_vectors: str | None = option(
        None,
        f"initial word vectors: `random`, a GloVe text file or a model (default: {SENTENCE_MODEL})",
        metavar="SOURCE",
        path=True,
    )
    css_word_share: float = option(0.5, "share of batches in which CSS masks words, not regions", **SHARE)


@dataclass(frozen=True, kw_only=True)
class ModelSettings(DetectSettings):
    """What it takes to open a stored model."""

    server_requests: int = option(16, "most requests that a server is sent at once", least=1)
    student: str | None = option(None, "your own PreTrainedModel class, in place of UpDn", metavar="MODULE:CLASS")
    picture_size: int | None = option(
        None, "side, in pixels, at which SmolVLM, Idefics3 or Qwen-VL sees a picture (default: about 512)", least=32
    )
    base_model: str | None = option(
        None, "where a tuned model's base is now, if it was a folder", metavar="MODEL", path=True
    )


@dataclass(frozen=True, kw_only=True)
class StudentSettings(JoinSettings, ModelSettings, FitSettings):
    """What the students of a comparison share."""

    title = "The student"

    lora_rank: int | None = option(None, "rank of a pretrained model's LoRA adapter (default: 16)", least=1)
    backbone: str | None = option(
        None,
        f"what the engine looks at: a ResNet's features, `{PIXELS}`, or the scenes' own `{ATTRIBUTES}` "
        f"(default: the corpus's grid, or {BACKBONE})",
        metavar="MODEL",
        path=True,
    )
    compact: bool | None = option(
        None, "use the small engine (default: unless it reads a ResNet's features of much data)"
    )
    schedule: str | None = option(
        None,
        "how to use the augmented rows (default: as recorded with them)",
        choices=("finetune", "mixed", "joint", "alone"),
    )
    finetune_epochs: float | None = option(
        None, "passes in the phase that has the augmented rows (default: by the student and the schedule)", above=0
    )
    finetune_learning_rate: float | None = option(
        None, "the optimiser's rate in that phase (default: by the student and the schedule)", above=0
    )


@dataclass(frozen=True, kw_only=True)
class TrainSettings(StudentSettings):
    model: str | None = option(
        None,
        f"the student: {', '.join(MODELS)}, or a pretrained model (default: by the corpus)",
        metavar="MODEL",
        path=True,
    )
    augmented: str | None = option(None, "also train on this augmented config", metavar="CONFIG")
    control: bool = option(False, "take the steps that --augmented would, on the original rows alone")
    init: str | None = option(None, "a trained model that replaces the first phase", metavar="MODEL", path=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.student and self.model not in (None, "updn"):
            raise KddaugError(f"--model {self.model} needs its own architecture; --student trains with the plain loss.")


@dataclass(frozen=True, kw_only=True)
class CompareSettings(StudentSettings):
    model: tuple[str, ...] = option((), "a kind of student (default: as for train)", metavar="MODEL")
    augmented: tuple[str, ...] = option((), "a config to compare (default: all)", metavar="CONFIG")
    seeds: int = option(3, "runs of each student, with the seeds from --seed on", least=1)
    in_domain: str | None = option(
        None, "measure in-domain accuracy on this corpus, with students of its own", metavar="CORPUS", path=True
    )
    shares: tuple[str, ...] = option((), "compare on this share of the training images, such as 0.05", metavar="SHARE")
    alone: bool = option(False, "also train on each config without the original rows")
    teachers: bool = option(True, "also score the configs' teachers, and a pretrained student before its tuning")
    validation_only: bool = option(False, "leave the test split unscored, while you are still choosing settings")


@dataclass(frozen=True, kw_only=True)
class PredictSettings(ModelSettings):
    detector: str | None = option(
        None, "where the model's detector is now, if it was a folder", metavar="MODEL", path=True
    )


@dataclass(frozen=True, kw_only=True)
class ScoreSettings(JoinSettings):
    split: str | None = option(None, "the split to score (default: test, or validation if only that has answers)")
    official: bool = option(False, "reproduce the official VQA scorer, which does not always normalise answers")


@dataclass(frozen=True, kw_only=True)
class EvaluateSettings(ScoreSettings, ModelSettings):
    bias_branch: bool = option(False, "predict with an LMH model's bias branch, as the in-domain teacher does")
    predictions: str | None = option(None, "also write the answers to this file, for the VQA server", metavar="FILE")
