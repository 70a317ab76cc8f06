"""Template questions, which the paper describes but does not time."""

from collections.abc import Iterator

import kddaug_hf
from benchmarks.measuring import COMMAND, FUNCTION, MAP, Timing, command, mapped, timed, timing
from benchmarks.workloads import Workload
from kddaug_hf.scenes.families import families_of
from kddaug_hf.transforms import Templates


def templates(data: Workload) -> Iterator[Timing]:
    """The command's and the function's times include writing the config, the card and the report."""
    for way, run in (
        (COMMAND, command("augment", data.copy(data.corpus))),
        (FUNCTION, timed(kddaug_hf.augment, data.copy(data.corpus))),
    ):
        yield timing("Templates", "questions", way, run.result["rows"], run)
    scenes = kddaug_hf.Corpus(data.corpus).table("scenes")
    run = mapped(Templates(families_of(scenes, complete=True)), scenes)
    yield timing("Templates", "questions", MAP, len(run.result), run)
