"""Turn a visual question answering dataset into a larger, less biased one, and train on it."""

import sys
from importlib import import_module
from pathlib import Path
from typing import Any

__version__ = "0.1.0"

# Each is imported on first use.
_EXPORTS = {
    "import_corpus": "commands.import_corpus",
    "augment": "commands.augment",
    "train": "commands.train",
    "evaluate": "commands.evaluate",
    "predict": "commands.predict",
    "score": "commands.score",
    "compare": "commands.compare",
    "subset": "commands.subset",
    "resplit": "commands.resplit",
    "review": "commands.review",
    "push": "commands.push",
    "export": "commands.export",
    "write_report": "commands.report",
    "run_demo": "commands.demo",
    "Corpus": "corpus.store",
    "Recipe": "pipeline.recipe",
    "Step": "pipeline.recipe",
    "Candidate": "teachers.base",
    "KddaugError": "errors",
    "Engine": "students.engine.network",
    "EngineConfig": "students.engine.network",
    "UpDn": "students.updn.network",
    "UpDnConfig": "students.updn.network",
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_EXPORTS[name]}"), name)


def _is_our_command() -> bool:
    if sys.argv[:1] == ["-m"]:  # Python is still looking for the module that -m names.
        return sys.orig_argv[-len(sys.argv)] == __name__
    return any(Path(program).name in ("kddaug", "kddaug.exe") for program in sys.argv[:1])


# Importing our networks makes them known to `AutoModel`. The command puts that off, so that --help is instant.
if not _is_our_command():
    import_module(f"{__name__}.students.updn.network")
    import_module(f"{__name__}.students.engine.network")
