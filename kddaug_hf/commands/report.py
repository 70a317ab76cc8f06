"""`kddaug report`: the page that shows what a recipe made."""

from pathlib import Path
from typing import Any

from kddaug_hf.atomic import atomic_file, require_replaceable
from kddaug_hf.corpus.manifest import augmented_configs
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.errors import KddaugError
from kddaug_hf.report.page import REPORT, SIGNATURE, render_report
from kddaug_hf.settings.base import command
from kddaug_hf.settings.common import JoinSettings


@command(JoinSettings)
def write_report(corpus: str | Path, out: str | Path | None = None, *, settings: JoinSettings) -> dict[str, Any]:
    """Write the report to `out`: by default into the corpus or, for one on the Hub, the current folder."""
    source = Corpus(corpus, settings.join)
    if not augmented_configs(source.configs):
        raise KddaugError(f"{corpus} has no augmented config to report on; `kddaug augment` makes one.")
    source.require_current(augmented_configs(source.configs)[-1])
    path = Path(out or (REPORT if source.location.repo else source.folder / REPORT))
    require_replaceable(path, SIGNATURE)
    with atomic_file(path) as temporary:
        temporary.write_text(render_report(source), encoding="utf-8")
    return {"written": [str(path)]}
