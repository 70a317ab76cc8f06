"""The settings of `augment` and `demo`."""

from dataclasses import Field, dataclass, fields
from typing import Any

from kddaug_hf.errors import KddaugError
from kddaug_hf.settings.base import SHARE, flag, option
from kddaug_hf.settings.common import DetectSettings, JoinSettings, PrecisionSettings, SeedSettings
from kddaug_hf.settings.importing import ImportSettings
from kddaug_hf.settings.names import CLIP, SENTENCE_MODEL
from kddaug_hf.settings.training import FitSettings

RECIPES = ("balanced", "basic", "extra", "templates")


@dataclass(frozen=True, kw_only=True)
class QuestionSettings(SeedSettings):
    allow_sensitive: bool = option(False, "also ask about people's race, religion, sexuality, health or looks")


@dataclass(frozen=True, kw_only=True)
class TemplateSettings(QuestionSettings):
    title = "Template questions"

    description_length: int = option(
        1, "templates: most attributes that describe the object asked about", least=1, most=6
    )
    counting: int = option(0, "templates: counting questions to draw for each scene", least=0, most=1000)
    relations: int = option(0, "templates: one-step relation questions to draw for each scene", least=0, most=1000)
    same_attribute: int = option(0, "templates: same-attribute questions to draw for each scene", least=0, most=1000)


@dataclass(frozen=True, kw_only=True)
class PairSettings(QuestionSettings):
    """Which new pairs are made."""

    title = "Pairing"

    recipe: str | None = option(
        None,
        "which rows to make (default: balanced, or templates for scenes like CLEVR's)",
        choices=RECIPES,
    )
    object_threshold: float | None = option(
        None,
        "score above which a detected object counts (default: 0.8 for imported features, 0.05 for OWL-ViT)",
        **SHARE,
    )
    attribute_threshold: float = option(0.4, "score above which a detected attribute counts", **SHARE)
    paraphrases: int = option(3, "basic: most paraphrases of a question; 0 needs no sentence model", least=0)
    paraphrase_model: str = option(SENTENCE_MODEL, "the encoder that finds paraphrases", metavar="MODEL", path=True)
    paraphrase_threshold: float = option(0.95, "cosine above which two questions are paraphrases", **SHARE)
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


@dataclass(frozen=True, kw_only=True)
class AugmentSettings(JoinSettings, ImportSettings, DetectSettings, FitSettings, TemplateSettings, PairSettings):
    name: str | None = option(None, "name of the new config (default: the recipe's)", metavar="CONFIG")
    max_rows: int | None = option(None, "keep this many rows, sampled by seed", least=1)
    dry_run: bool = option(False, "give the counts and an estimate of the time, and write no rows")
    growth: float = option(5.0, "balanced: most new rows for each original one", above=0)
    min_confidence: float | None = option(
        None, "balanced: least confidence of a label (default: 0.35 with a pretrained teacher, else 0.3)", **SHARE
    )
    clip: str | None = option(
        None, f"a CLIP-like model (default: that of the corpus's embeddings, or {CLIP})", metavar="MODEL", path=True
    )
    keep_initial: float = option(
        1.0,
        "the CLIP rank: share of each kind's initial answers that stay (the paper's delta)",
        metavar="SHARE",
        **SHARE,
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


@dataclass(frozen=True, kw_only=True)
class DemoSettings(SeedSettings, PrecisionSettings):
    pictures: int = option(600, "training pictures to generate", least=40)
    max_steps: int | None = option(None, "most steps in each phase of training", least=1)
