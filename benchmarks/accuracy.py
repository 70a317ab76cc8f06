"""Run the main job with default settings, through the command, and print accuracy and time for each seed.

    python -m benchmarks.accuracy SOURCE WORK [--seeds 0 1 2] [--truth GENERATOR.py]

SOURCE has train, validation (in-domain) and test (out-of-distribution) splits. For a synthetic source,
GENERATOR.py defines `true_answer(question, scene)` for the scenes in SOURCE/truth.json.
"""

import argparse
import json
import runpy
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from kddaug_hf import Corpus
from kddaug_hf.accuracy import harmonic_mean


def kddaug(*arguments: object) -> dict[str, Any]:
    command = [sys.executable, "-m", "kddaug_hf", *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def right_share(corpus: Path, source: Path, generator: Path) -> float:
    """The share of the new colour and number rows whose answer is true, in percent."""
    true_answer, scenes = runpy.run_path(str(generator))["true_answer"], json.loads((source / "truth.json").read_text())
    rows = Corpus(corpus).table("basic", columns=["image_id", "question", "answer", "method"]).to_pylist()
    rows = [row for row in rows if row["method"] in ("color", "number")]
    return 100 * sum(true_answer(row["question"], scenes[row["image_id"]]) == row["answer"] for row in rows) / len(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("source", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--truth", type=Path)
    args = parser.parse_args()

    for seed in args.seeds:
        folder, started, cells = args.work / f"seed-{seed}", time.monotonic(), []
        folder.mkdir(parents=True)  # In an existing folder, finished steps would be reused instead of timed.
        corpus = folder / "corpus"
        rows = kddaug("augment", args.source, "--out", corpus, "--recipe", "basic", "--seed", seed)["rows"]
        for name, options in (("original", []), ("basic", ["--augmented", "basic"])):
            kddaug("train", corpus, "--out", folder / name, "--seed", seed, *options)
            near, far = (
                kddaug("evaluate", folder / name, corpus, "--split", s)["overall"] for s in ("validation", "test")
            )
            cells.append(f"{name} {near:.1f} / {far:.1f} / HM {harmonic_mean(near, far):.1f}")
        cells.append(f"{rows:,} rows in {(time.monotonic() - started) / 60:.1f} min")
        if args.truth:
            cells.append(f"{right_share(corpus, args.source, args.truth):.1f}% of colour and number rows right")
        print(f"seed {seed}: " + "; ".join(cells), flush=True)


if __name__ == "__main__":
    main()
