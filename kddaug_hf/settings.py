"""Every setting, once: its type, default and help. Each is a keyword, a command option and a YAML key."""

import math
import re
from dataclasses import Field, dataclass, field, fields
from pathlib import Path
from typing import Any

from kddaug_hf.errors import KddaugError

SENTENCE_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
DETECTOR, CLIP, TEACHER = "google/owlvit-base-patch32", "openai/clip-vit-base-patch32", "Salesforce/blip-vqa-base"
REPO, VERSION = r"\w[\w.-]*/\w[\w.-]*", r"\w[\w.+-]*"
BACKBONE, PIXELS, ATTRIBUTES = "microsoft/resnet-101", "pixels", "attributes"
RECIPES = ("balanced", "basic", "extra", "templates")
MODELS = ("updn", "lmh", "rubi", "css", "css+", "engine")
FORMATS = ("trl", "vqa", "clevr", "csv")
_SHARE = {"least": 0, "most": 1}


def option(default: Any, text: str, **limits: Any) -> Any:
    """A field with its help `text`, and any of `choices`, `least`, `above`, `most`, `metavar` and `path`."""
    return field(default=default, metadata={"help": text, **limits})


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def is_hub_id(name: str | Path) -> bool:
    """Whether `name` is `org/name` or `org/name@version`, and no such path exists."""
    return bool(re.fullmatch(f"{REPO}(@{VERSION})?", str(name), re.ASCII)) and not Path(name).exists()


def public_name(name: str | Path) -> str:
    """A Hub id as it is, but only the last part of a local path: what is recorded may be published."""
    return str(name) if is_hub_id(name) else Path(name).resolve().name


def _teaches(value: object) -> bool:
    """In Python, a teacher object may stand where a model's name does."""
    return hasattr(value, "opinion")


@dataclass(kw_only=True)
class Settings:
    def __post_init__(self) -> None:
        for setting in fields(self):
            value, limits, name = getattr(self, setting.name), setting.metadata, flag(setting.name)
            if isinstance(setting.default, tuple):
                values = [value] if isinstance(value, str | Path | float) or _teaches(value) else value
                setattr(self, setting.name, tuple(item if _teaches(item) else str(item) for item in values))
                if wrong := [item for item in values if item not in limits.get("choices", [item])]:
                    raise KddaugError(f"{name} must be one of {', '.join(limits['choices'])}, not {wrong[0]!r}.")
            elif isinstance(value, Path):
                setattr(self, setting.name, str(value))
            elif value is None:
                continue
            elif "choices" in limits and value not in limits["choices"]:
                raise KddaugError(f"{name} must be one of {', '.join(limits['choices'])}, not {value!r}.")
            elif isinstance(value, float) and not math.isfinite(value):
                raise KddaugError(f"{name} must be a finite number, not {value}.")
            elif "least" in limits and value < limits["least"]:
                raise KddaugError(f"{name} must be at least {limits['least']}, not {value}.")
            elif "above" in limits and value <= limits["above"]:
                raise KddaugError(f"{name} must be more than {limits['above']}, not {value}.")
            elif "most" in limits and value > limits["most"]:
                raise KddaugError(f"{name} must be at most {limits['most']}, not {value}.")

    def only(self, kind: type["Settings"]) -> dict[str, Any]:
        """The values of the settings that `kind` defines."""
        return {setting.name: getattr(self, setting.name) for setting in fields(kind)}

    def record(self) -> dict[str, Any]:
        """The values to store beside a result, free of local paths."""
        values = self.only(type(self))
        for setting in fields(self):
            value = values[setting.name]
            if isinstance(value, tuple):
                values[setting.name] = [type(item).__name__ if _teaches(item) else public_name(item) for item in value]
            elif isinstance(value, type):
                values[setting.name] = value.__name__
            elif value is not None and setting.metadata.get("path"):
                values[setting.name] = public_name(value)
        return values


@dataclass(kw_only=True)
class SeedSettings(Settings):
    seed: int = option(0, "seed of every random choice", least=0, most=2**32 - 1)


@dataclass(kw_only=True)
class PrecisionSettings(Settings):
    precision: str | None = option(
        None, "number format (default: bf16 where the hardware computes it natively)", choices=("fp32", "bf16")
    )


@dataclass(kw_only=True)
class DetectSettings(PrecisionSettings):
    detector: str | None = option(
        None,
        f"finds objects and features where a corpus has only pictures (default: {DETECTOR})",
        metavar="MODEL",
        path=True,
    )


@dataclass(kw_only=True)
class JoinSettings(Settings):
    join: str | None = option(
        None,
        "your own import of the source, for the configs that the corpus was shared without",
        metavar="CORPUS",
        path=True,
    )


@dataclass(kw_only=True)
class ImportSettings(SeedSettings):
    features: tuple[str, ...] = option(
        (), "a bottom-up TSV file, or a folder of TSV or .pth files (default: found in SOURCE)", metavar="PATH"
    )
    objects_vocab: str | None = option(
        None, "the detector's object names (default: objects_vocab.txt in SOURCE)", metavar="FILE", path=True
    )
    attributes_vocab: str | None = option(
        None, "the detector's attribute names (default: attributes_vocab.txt in SOURCE)", metavar="FILE", path=True
    )
    images: str | None = option(None, "the folder of pictures (default: found in SOURCE)", metavar="FOLDER", path=True)
    boxes: tuple[str, ...] = option(
        (), "a COCO-format file of boxes, in place of detection (default: found in SOURCE)", metavar="FILE"
    )
    scenes: tuple[str, ...] = option(
        (), "a JSON file of scenes or scene graphs (default: found in SOURCE)", metavar="FILE"
    )
    families: str | None = option(
        None, "a YAML file that sorts bare attributes into families (default: common ones)", metavar="FILE", path=True
    )
    question_column: str | None = option(None, "a table's column of questions (default: recognised)", metavar="NAME")
    answer_column: str | None = option(None, "a table's column of answers (default: recognised)", metavar="NAME")
    image_column: str | None = option(
        None, "a table's column of pictures, paths or names (default: recognised)", metavar="NAME"
    )
    source_config: tuple[str, ...] = option((), "a config of a Hub dataset that has several", metavar="NAME")
    train_split: str | None = option(None, "the split to train on, in a source with no training split", metavar="SPLIT")
    validation: float | None = option(
        None, "move this share of the training images to a validation split", metavar="SHARE", above=0, most=0.9
    )
    license: str | None = option(None, "the source's licence, as a Hub id such as cc-by-4.0", metavar="ID")
    credit: str | None = option(None, "who made the source, for the card (default: as its files state)", metavar="TEXT")


@dataclass(kw_only=True)
class FitSettings(SeedSettings, PrecisionSettings):
    """How a teacher or a student learns from the original rows."""

    hidden_size: int | None = option(None, "width of the model (default: 1024, less for small data)", least=1)
    epochs: float | None = option(None, "passes over the original rows (default: 30, more for tiny data)", above=0)
    batch_size: int | None = option(
        None, "rows a step, over all processes (default: 512, less for small data)", least=1
    )
    learning_rate: float | None = option(None, "the optimiser's rate (default: 0.002, more for small data)", above=0)
    decay_share: float = option(0.5, "last share of the steps, over which the rate falls to zero", **_SHARE)
    max_steps: int | None = option(None, "most steps in each phase of training", least=1)
    rows_per_image: int | None = option(
        None, "most rows of one image that are drawn into a batch together (default: 4)", least=1
    )
    dropout: bool = option(True, "train with dropout")
    min_answer_count: int | None = option(
        None, "training rows that an answer needs to be a class (default: 9, less for small data)", least=1
    )
    word_vectors: str | None = option(
        None,
        f"initial word vectors: `random`, a GloVe text file or a model (default: {SENTENCE_MODEL}, if it can be had)",
        metavar="SOURCE",
        path=True,
    )
    css_word_share: float = option(0.5, "share of batches in which CSS masks words, not regions", **_SHARE)


@dataclass(kw_only=True)
class OwnStudentSettings(Settings):
    student: str | None = option(None, "your own PreTrainedModel class, in place of UpDn", metavar="MODULE:CLASS")


@dataclass(kw_only=True)
class StudentSettings(JoinSettings, DetectSettings, OwnStudentSettings, FitSettings):
    """What the students of a comparison share."""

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
        None, "passes over the augmented rows (default: 5 for finetune, less for small data; see the docs)", above=0
    )
    finetune_learning_rate: float | None = option(
        None, "Adamax's rate on the augmented rows (default: 0.0002 for finetune; see the docs)", above=0
    )


@dataclass(kw_only=True)
class TrainSettings(StudentSettings):
    model: str | None = option(
        None, "the student and its objective (default: updn, or engine for questions with programs)", choices=MODELS
    )
    augmented: str | None = option(None, "also train on this augmented config", metavar="CONFIG")
    control: bool = option(False, "take the steps that --augmented would, on the original rows alone")
    init: str | None = option(None, "a trained model that replaces the first phase", metavar="MODEL", path=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.student and self.model not in (None, "updn"):
            raise KddaugError(f"--model {self.model} needs its own architecture; --student trains with the plain loss.")

    @property
    def needs_objects(self) -> bool:
        return self.model in ("css", "css+") and not self.init


@dataclass(kw_only=True)
class CompareSettings(StudentSettings):
    model: tuple[str, ...] = option((), "a kind of student (default: as for train)", choices=MODELS)
    augmented: tuple[str, ...] = option((), "a config to compare (default: all)", metavar="CONFIG")
    seeds: int = option(3, "runs of each student, with the seeds from --seed on", least=1)
    in_domain: str | None = option(
        None, "measure in-domain accuracy on this corpus, with students of its own", metavar="CORPUS", path=True
    )
    shares: tuple[str, ...] = option((), "compare on this share of the training images, such as 0.05", metavar="SHARE")
    alone: bool = option(False, "also train on each config without the original rows")


@dataclass(kw_only=True)
class SubsetSettings(JoinSettings, SeedSettings):
    pictured: bool = option(False, "first drop the images that have no picture, from every split")


@dataclass(kw_only=True)
class ResplitSettings(JoinSettings, SeedSettings):
    split: tuple[str, ...] = option((), "a split whose rows are used (default: all that have answers)")
    test_share: float = option(
        0.33, "chance that a question type's answer goes to the test split", metavar="SHARE", above=0, most=0.9
    )
    validation: float = option(
        0.1, "share of the training images that become the in-domain split", metavar="SHARE", above=0, most=0.9
    )


@dataclass(kw_only=True)
class QuestionSettings(SeedSettings):
    allow_sensitive: bool = option(False, "also ask about people's race, religion, sexuality, health or looks")


@dataclass(kw_only=True)
class TemplateSettings(QuestionSettings):
    description_length: int = option(
        1, "templates: most attributes that describe the object asked about", least=1, most=6
    )
    counting: int = option(0, "templates: counting questions to draw for each scene", least=0, most=1000)
    relations: int = option(0, "templates: one-step relation questions to draw for each scene", least=0, most=1000)
    same_attribute: int = option(0, "templates: same-attribute questions to draw for each scene", least=0, most=1000)


@dataclass(kw_only=True)
class PairSettings(QuestionSettings):
    """Which new pairs are made."""

    recipe: str | None = option(
        None,
        "which rows to make (default: balanced, or templates for scenes like CLEVR's)",
        choices=RECIPES,
    )
    object_threshold: float | None = option(
        None,
        "score above which a detected object counts (default: 0.8 for imported features, 0.05 for OWL-ViT)",
        **_SHARE,
    )
    attribute_threshold: float = option(0.4, "score above which a detected attribute counts", **_SHARE)
    paraphrases: int = option(3, "basic: most paraphrases of a question; 0 needs no sentence model", least=0)
    paraphrase_model: str = option(SENTENCE_MODEL, "the encoder that finds paraphrases", metavar="MODEL", path=True)
    paraphrase_threshold: float = option(0.95, "cosine above which two questions are paraphrases", **_SHARE)
    keep: float | None = option(
        None,
        "the CLIP filter: keep this share of the pairs (default: 0.1 for extra, else all)",
        metavar="SHARE",
        above=0,
        most=1,
    )

    @property
    def kept_share(self) -> float:
        return self.keep or (0.1 if self.recipe == "extra" else 1.0)


@dataclass(kw_only=True)
class AugmentSettings(JoinSettings, ImportSettings, DetectSettings, FitSettings, TemplateSettings, PairSettings):
    name: str | None = option(None, "name of the new config (default: the recipe's)", metavar="CONFIG")
    max_rows: int | None = option(None, "keep this many rows, sampled by seed", least=1)
    dry_run: bool = option(False, "give the counts and an estimate of the time, and write no rows")
    growth: float = option(5.0, "balanced: most new rows for each original one", above=0)
    min_confidence: float | None = option(
        None, "balanced: least confidence of a label (default: 0.35 with a pretrained teacher, else 0.3)", **_SHARE
    )
    clip: str | None = option(
        None, f"a CLIP-like model (default: that of the corpus's embeddings, or {CLIP})", metavar="MODEL", path=True
    )
    keep_initial: float = option(
        1.0,
        "the CLIP rank: share of each kind's initial answers that stay (the paper's delta)",
        metavar="SHARE",
        **_SHARE,
    )
    teacher: tuple[str, ...] = option(
        (), "a pretrained VQA model, or one of ours (default: as the audit decides)", metavar="MODEL"
    )
    in_domain_teacher: tuple[str, ...] = option(
        (), "a teacher whose prediction an initial answer replaces", metavar="MODEL"
    )
    train_teacher: bool = option(False, "train an LMH-CSS teacher pair on the data, beside any that are named")
    rules_only: bool = option(False, "label by rule alone, with no teacher (SimpleAug)")
    teacher_weights: str = option(
        "dynamic",
        "dynamic, average, in-domain, out-of-distribution, or one number a teacher, such as 0.3,0.7",
        metavar="WEIGHTS",
    )
    initial_answers: bool | None = option(None, "use the rules' answers in labels (default: as the audit decides)")
    max_labels: int = option(10, "most answers stored in a soft label", least=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rules_only and (
            self.teacher or self.in_domain_teacher or self.train_teacher or self.initial_answers is False
        ):
            raise KddaugError(
                "--rules-only labels with initial answers and no teacher; drop it, or the options on those."
            )
        if self.clip and min(self.kept_share, self.keep_initial) == 1 and self.keep is None:
            raise KddaugError("--clip names the model for --keep or --keep-initial; give one of those too.")

    def require_own_recipe(self) -> None:
        """Refuse a setting that would be ignored."""
        for setting, recipe in self._of_other_recipes().items():
            if getattr(self, setting.name) not in (setting.default, 0):
                raise KddaugError(f"{flag(setting.name)} is for --recipe {recipe}, and this run's is {self.recipe}.")

    def record(self) -> dict[str, Any]:
        unused = {"dry_run", *(setting.name for setting in self._of_other_recipes() if self.recipe in RECIPES)}
        return {name: value for name, value in super().record().items() if name not in unused}

    def _of_other_recipes(self) -> dict[Field[Any], str]:
        """A setting whose help begins with a recipe's name is for that recipe alone."""
        owners = {setting: setting.metadata["help"].partition(":")[0] for setting in fields(self)}
        return {setting: recipe for setting, recipe in owners.items() if recipe in RECIPES and recipe != self.recipe}

    @property
    def names_teachers(self) -> bool:
        return bool(self.teacher or self.in_domain_teacher or self.train_teacher or self.rules_only)


@dataclass(kw_only=True)
class PredictSettings(PrecisionSettings, OwnStudentSettings):
    detector: str | None = option(
        None, "where the model's detector is now, if it was a folder", metavar="MODEL", path=True
    )


@dataclass(kw_only=True)
class ScoreSettings(JoinSettings):
    split: str | None = option(None, "the split to score (default: test, or validation if only that has answers)")
    official: bool = option(False, "reproduce the official VQA scorer, which does not always normalise answers")


@dataclass(kw_only=True)
class EvaluateSettings(ScoreSettings, DetectSettings, OwnStudentSettings):
    bias_branch: bool = option(False, "predict with an LMH model's bias branch, as the in-domain teacher does")
    predictions: str | None = option(None, "also write the answers to this file, for the VQA server", metavar="FILE")


@dataclass(kw_only=True)
class PushSettings(Settings):
    public: bool = option(False, "make a new repo public, or allow a push to a public one")
    without: tuple[str, ...] = option((), "configs to leave out, such as images,features", metavar="CONFIGS")


@dataclass(kw_only=True)
class ExportSettings(JoinSettings):
    format: str | None = option(
        None,
        "TRL's vision conversations, VQA's or CLEVR's JSON, or a spreadsheet (default: trl, or csv for a .csv file)",
        choices=FORMATS,
    )
    split: str | None = option(None, "the split to export (default: all)")
    as_config: str | None = option(None, "add the conversations to the corpus, under this name", metavar="NAME")


@dataclass(kw_only=True)
class DemoSettings(SeedSettings, PrecisionSettings):
    pictures: int = option(600, "training pictures to generate", least=40)
    max_steps: int | None = option(None, "most steps in each phase of training", least=1)
