"""The share of a config's rows that are right, in a synthetic world.

    python -m benchmarks.truth CORPUS TRUTH.json GENERATOR.py

GENERATOR.py defines `true_answer(question, scene)` for the scenes in TRUTH.json.
"""

import json
import runpy
from collections import defaultdict

from benchmarks.running import paths_parser
from kddaug_hf import Corpus
from kddaug_hf.corpus.manifest import augmented_configs


def main() -> None:
    args = paths_parser(__doc__, "corpus", "truth", "generator").parse_args()
    true_answer, scenes = runpy.run_path(str(args.generator))["true_answer"], json.loads(args.truth.read_text())
    corpus = Corpus(args.corpus)
    for config in augmented_configs(corpus.configs):
        right = defaultdict(list)
        for row in corpus.table(config, columns=["image_id", "question", "answer", "method"]).to_pylist():
            for group in ("all", row["method"]):
                right[group].append(true_answer(row["question"], scenes[row["image_id"]]) == row["answer"])
        print(config, *(f"{group} {sum(hits) / len(hits):.1%} of {len(hits):,};" for group, hits in right.items()))


if __name__ == "__main__":
    main()
