"""Time every feature through the command, the functions and `datasets.map`, against the plain way.

    python -m benchmarks WORK [--only CASE ...] [--inputs NAME ...]

It prints one Markdown table. WORK keeps the inputs for later runs, and needs 20 GB.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from benchmarks.measuring import PLAIN, WAYS, Timing, watched
from benchmarks.running import paths_parser
from benchmarks.speed import (
    blip,
    chat,
    engine,
    files,
    labelling,
    layouts,
    pairing,
    pictures,
    plain_pictures,
    templates,
    training,
)
from benchmarks.workloads import COLLECTIONS, PHOTOS, SCENES, Workload

_DATA, _MODELS = ("slice", "everything"), ("slice", "paper size")
CASES: dict[Callable[[Workload], Iterable[Timing]], Iterable[str]] = {
    files.start_up: [""],
    files.importing: [*_DATA, "paper size"],
    layouts.importing_layouts: layouts.SIZES,
    pairing.augmenting: _DATA,
    pairing.balancing: _DATA,
    pairing.balancing_by_rules: _DATA,
    pairing.nouns: _DATA,
    pairing.composition: _DATA,
    pairing.paraphrases: _DATA,
    pairing.many_paraphrases: ["everything"],
    pairing.filtering: _DATA,
    pictures.pictures: PHOTOS,
    blip.blip: ["daquar"],
    chat.chat: ["daquar"],
    labelling.labelling: _MODELS,
    templates.templates: SCENES,
    training.objectives: _MODELS,
    training.fine_tuning: _MODELS,
    engine.engine: ["compact", "paper size"],
    labelling.evaluation: _MODELS,
    files.exporting: _DATA,
    files.reporting: _DATA,
    plain_pictures.importing_pictures: COLLECTIONS,
    plain_pictures.previews: COLLECTIONS,
    plain_pictures.augmenting_pictures: COLLECTIONS,
    plain_pictures.steps: COLLECTIONS,
    plain_pictures.sharing: COLLECTIONS,
}


def table_row(name: str, timings: list[Timing]) -> str:
    """One feature on one input: each way's items a second, with its ratio to the plain way."""
    rates = {found.way: found.items / max(found.seconds, 0.005) for found in timings}  # Steps report hundredths.

    def cell(way: str) -> str:
        if way not in rates:
            return ""
        rate = f"{float(f'{rates[way]:.3g}'):,.10g}"
        return f"{rate} ({rates[way] / rates[PLAIN]:.1f}x)" if way != PLAIN and PLAIN in rates else rate

    memory = max((found.memory for found in timings if found.way != PLAIN), default=0) / 1e9
    notes = "; ".join(found.note for found in timings if found.note)
    cells = [timings[0].feature, name, timings[0].unit, *map(cell, WAYS), f"{memory:.1f}", notes]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = paths_parser(__doc__, "work")
    parser.add_argument(
        "--only", nargs="+", choices=[case.__name__ for case in CASES], metavar="CASE", help="%(choices)s"
    )
    parser.add_argument("--inputs", nargs="+", metavar="NAME", help="such as slice, everything or 'paper size'")
    parser.add_argument("--shared", type=Path, default=Path("../shared"), help="holds data/ and tools/real_slice.py")
    args = parser.parse_args()
    results: dict[str, dict[str, list[Timing]]] = defaultdict(lambda: defaultdict(list))
    chosen = [
        (case, name)
        for case, names in CASES.items()
        for name in names
        if case.__name__ in (args.only or [case.__name__]) and name in (args.inputs or [name])
    ]
    try:
        for case, name in chosen:
            workload = Workload(name, args.work.resolve(), args.shared.resolve())
            for found in watched(case, workload):
                results[found.feature][name].append(found)
                print(name, *found, sep="; ", file=sys.stderr)
            workload.clean()
    finally:  # A run that stops still shows what it has measured.
        print("| Feature | Input | Items | Plain | Command | Function | `map` | GB | Notes |")
        print("|---|---|---|--:|--:|--:|--:|--:|---|")
        for by_input in results.values():
            for name, timings in by_input.items():
                print(table_row(name, timings))


if __name__ == "__main__":
    main()
