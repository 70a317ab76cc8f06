"""The settings that several commands share."""

from dataclasses import dataclass

from kddaug_hf.settings.base import Settings, option
from kddaug_hf.settings.names import DETECTOR


@dataclass(frozen=True, kw_only=True)
class SeedSettings(Settings):
    seed: int = option(0, "seed of every random choice", least=0, most=2**32 - 1)


@dataclass(frozen=True, kw_only=True)
class PrecisionSettings(Settings):
    precision: str | None = option(
        None,
        "number format; int8 is fp32, except that BLIP encodes pictures with 8-bit integers "
        "(default: bf16 where the hardware computes it natively, else int8 on an x86 CPU, else fp32)",
        choices=("fp32", "bf16", "int8"),
    )


@dataclass(frozen=True, kw_only=True)
class DetectSettings(PrecisionSettings):
    detector: str | None = option(
        None,
        f"finds objects and features where a corpus has only pictures (default: {DETECTOR})",
        metavar="MODEL",
        path=True,
    )


@dataclass(frozen=True, kw_only=True)
class JoinSettings(Settings):
    join: str | None = option(
        None,
        "your own import of the source, for the configs that the corpus was shared without",
        metavar="CORPUS",
        path=True,
    )
