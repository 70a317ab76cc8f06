"""Turn a visual question answering dataset into a larger, less biased one, and train on it."""

from importlib import import_module
from typing import Any

from wrapt import register_post_import_hook

__version__ = "0.1.0"

# Imported on first use, so that `kddaug --help` does not wait for torch.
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
    "push": "commands.push",
    "export": "commands.export",
    "write_report": "commands.report",
    "run_demo": "commands.demo",
    "Corpus": "corpus.store",
    "Recipe": "recipes.catalogue",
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


# `AutoModel` learns of our models as soon as transformers is imported, before or after this package.
register_post_import_hook(
    lambda _: [import_module(f"{__name__}.students.{name}.network") for name in ("updn", "engine")], "transformers"
)
