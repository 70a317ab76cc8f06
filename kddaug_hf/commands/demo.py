"""`kddaug demo`: a generated sample through everything, with no download."""

from pathlib import Path
from typing import Any

from kddaug_hf.atomic import require_ours, update_folder
from kddaug_hf.commands.augment import augment
from kddaug_hf.commands.compare import compare
from kddaug_hf.demo.world import write_world
from kddaug_hf.hardware import processes
from kddaug_hf.progress import log
from kddaug_hf.settings.augmenting import DemoSettings
from kddaug_hf.settings.base import command

_MARKER = "synthetic.txt"
NOTICE = "This data is synthetic: it shows how the tool works, not how much it gains on real photos."


@command(DemoSettings)
def run_demo(out: str | Path, *, settings: DemoSettings) -> dict[str, Any]:
    """Generate data in `out`, augment it, and compare students with and without."""
    out = Path(out)
    if processes().is_main_process:
        require_ours(out, _MARKER, "demo folder")
        log.info("Drawing %d pictures.", 2 * settings.pictures)
        with update_folder(out) as stage:
            write_world(stage / "source", settings.pictures, settings.seed)
            (stage / _MARKER).write_text(NOTICE + "\n")
    processes().wait_for_everyone()

    shared: dict[str, Any] = {"seed": settings.seed, "precision": settings.precision, "max_steps": settings.max_steps}
    summary = augment(out / "source", out / "corpus", word_vectors="random", **shared)
    comparison = compare(out / "corpus", seeds=1, word_vectors="random", **shared)
    return {"synthetic": True, "notice": NOTICE, "augment": summary, **comparison}
