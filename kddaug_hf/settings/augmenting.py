"""The settings of `augment` and `demo`."""

from dataclasses import dataclass

from kddaug_hf.errors import KddaugError
from kddaug_hf.settings.base import SHARE, Settings, option, part
from kddaug_hf.settings.common import JoinSettings, PrecisionSettings, SeedSettings
from kddaug_hf.settings.importing import ImportSettings
from kddaug_hf.settings.names import CLIP, SENTENCE_MODEL
from kddaug_hf.settings.training import FitSettings, ModelSettings

METHODS = (
    "yes/no",
    "color",
    "number",
    "what",
    "other",
    "paraphrase",
    "exist",
    "absent",
    "attribute",
    "query",
    "similar",
)


@dataclass(frozen=True, kw_only=True)
class QuestionSettings(SeedSettings):
    allow_sensitive: bool = option(False, "also ask about people's origin, beliefs, sexuality, health, looks or means")


@dataclass(frozen=True, kw_only=True)
class TemplateSettings(QuestionSettings):
    title = "Template questions"

    description_length: int = option(
        1, "most attributes that describe the object asked about", least=1, most=6, recipe="templates"
    )
    counting: int = option(0, "counting questions to draw for each scene", least=0, most=1000, recipe="templates")
    relations: int = option(
        0, "one-step relation questions to draw for each scene", least=0, most=1000, recipe="templates"
    )
    same_attribute: int = option(
        0, "same-attribute questions to draw for each scene", least=0, most=1000, recipe="templates"
    )


@dataclass(frozen=True, kw_only=True)
class PairSettings(QuestionSettings):
    title = "Pairing pictures with questions"

    pairing: str | None = option(
        None,
        "ask of a picture what was asked of pictures with its objects, or of similar ones (default: as fits the data)",
        choices=("objects", "similar"),
    )
    object_threshold: float | None = option(
        None,
        "score above which a detected object counts (default: 0.8 for imported features, 0.05 for OWL-ViT)",
        metavar="SCORE",
        **SHARE,
    )
    attribute_threshold: float = option(0.4, "score above which a detected attribute counts", metavar="SCORE", **SHARE)
    paraphrases: int = option(3, "most paraphrases of a question; 0 needs no sentence model", least=0, recipe="basic")
    paraphrase_model: str = option(SENTENCE_MODEL, "the encoder that finds paraphrases", metavar="MODEL", path=True)
    paraphrase_threshold: float = option(
        0.95, "cosine above which two questions are paraphrases", metavar="SCORE", **SHARE
    )
    keep: float | None = option(
        None,
        "the CLIP filter: keep this share of the pairs (default: 0.1 for extra, else all)",
        metavar="SHARE",
        above=0,
        most=1,
    )
    keep_initial: float = option(
        1.0,
        "the CLIP rank: share of the initial answers that stay (the paper's delta)",
        metavar="SHARE",
        **SHARE,
    )
    clip: str | None = option(
        None, f"a CLIP-like model (default: that of the corpus's embeddings, or {CLIP})", metavar="MODEL", path=True
    )
    skip_method: tuple[str, ...] = option((), "make no rows of this method", choices=METHODS)
    growth: float = option(5.0, "most new rows for each original one", above=0, recipe="balanced")


@dataclass(frozen=True, kw_only=True)
class LabelSettings(Settings):
    title = "Teachers and labels"

    teacher: tuple[str, ...] = option(
        (), "a pretrained model, one of ours, or a server as URL#NAME (default: as the audit decides)", metavar="MODEL"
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
    min_confidence: float | None = option(
        None,
        "least confidence of a label (default: 0.3 to 0.7, as fits the teacher and the pairing)",
        metavar="SCORE",
        **SHARE,
        recipe="balanced",
    )
    max_labels: int = option(10, "most answers stored in a soft label", least=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rules_only and (
            self.teacher or self.in_domain_teacher or self.train_teacher or self.initial_answers is False
        ):
            raise KddaugError(
                "--rules-only labels with initial answers and no teacher; drop it, or the options on those."
            )

    @property
    def names_teachers(self) -> bool:
        """Whether the user said who labels."""
        return bool(self.teacher or self.in_domain_teacher or self.train_teacher or self.rules_only)


@dataclass(frozen=True, kw_only=True)
class AugmentSettings(JoinSettings, SeedSettings):
    recipe: str | None = option(
        None, "balanced, basic, extra or templates (default: balanced, or templates for scenes like CLEVR's)"
    )
    name: str | None = option(None, "name of the new config (default: the recipe's)", metavar="CONFIG")
    max_rows: int | None = option(
        None, "keep this many rows, sampled by seed; up to 1,000 make a quick preview", least=1
    )
    dry_run: bool = option(False, "give the counts and an estimate of the time, and write no rows")
    source: ImportSettings = part(ImportSettings)
    pairs: PairSettings = part(PairSettings)
    labels: LabelSettings = part(LabelSettings)
    templates: TemplateSettings = part(TemplateSettings)
    fit: FitSettings = part(FitSettings)
    models: ModelSettings = part(ModelSettings)


@dataclass(frozen=True, kw_only=True)
class DemoSettings(SeedSettings, PrecisionSettings):
    pictures: int = option(600, "training pictures to generate", least=40)
    max_steps: int | None = option(None, "most steps in each phase of training", least=1)
