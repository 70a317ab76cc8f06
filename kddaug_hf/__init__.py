"""Turn a visual question answering dataset into a larger, less biased one, and train on it."""

import sys
from importlib import import_module
from pathlib import Path

lazy from kddaug_hf.commands.augment import augment
lazy from kddaug_hf.commands.compare import compare
lazy from kddaug_hf.commands.demo import run_demo
lazy from kddaug_hf.commands.evaluate import evaluate
lazy from kddaug_hf.commands.export import export
lazy from kddaug_hf.commands.import_corpus import import_corpus
lazy from kddaug_hf.commands.predict import predict
lazy from kddaug_hf.commands.push import push
lazy from kddaug_hf.commands.report import write_report
lazy from kddaug_hf.commands.resplit import resplit
lazy from kddaug_hf.commands.review import review
lazy from kddaug_hf.commands.score import score
lazy from kddaug_hf.commands.subset import subset
lazy from kddaug_hf.commands.train import train
lazy from kddaug_hf.corpus.store import Corpus
lazy from kddaug_hf.errors import KddaugError
lazy from kddaug_hf.pipeline.recipe import Recipe, Step
lazy from kddaug_hf.students.engine.network import Engine, EngineConfig
lazy from kddaug_hf.students.updn.network import UpDn, UpDnConfig
lazy from kddaug_hf.teachers.base import Candidate

__version__ = "0.1.0"
__all__ = [
    "Candidate",
    "Corpus",
    "Engine",
    "EngineConfig",
    "KddaugError",
    "Recipe",
    "Step",
    "UpDn",
    "UpDnConfig",
    "augment",
    "compare",
    "evaluate",
    "export",
    "import_corpus",
    "predict",
    "push",
    "resplit",
    "review",
    "run_demo",
    "score",
    "subset",
    "train",
    "write_report",
]


def _is_our_command() -> bool:
    if sys.argv[:1] == ["-m"]:  # Python is still looking for the module that -m names.
        return sys.orig_argv[-len(sys.argv)] == __name__
    return any(Path(program).name in ("kddaug", "kddaug.exe") for program in sys.argv[:1])


# Importing our networks makes them known to `AutoModel`. The command puts that off, so that --help is instant.
if not _is_our_command():
    import_module(f"{__name__}.students.updn.network")
    import_module(f"{__name__}.students.engine.network")
