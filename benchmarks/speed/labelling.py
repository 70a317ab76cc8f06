"""Time labelling at the paper's model size against one full float32 pass per pair.

    python -m benchmarks.labelling SOURCE WORK

SOURCE is a folder that `kddaug augment` accepts, with 36 x 2048 features; WORK is a scratch folder.
The teacher is trained for a few steps only, since its accuracy does not change the time.
"""

from typing import cast

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import kddaug_hf
from benchmarks.plain import PlainLabeller, largest_difference
from benchmarks.running import paths_parser, require_empty, timed
from kddaug_hf.corpus.features import FeatureStore
from kddaug_hf.hardware import compute_dtype, processes
from kddaug_hf.models.predictor import Predictor
from kddaug_hf.models.storage import StoredModel
from kddaug_hf.models.updn import UpDn
from kddaug_hf.transforms import Label

PLAIN_BATCH = 512


def main() -> None:
    parser = paths_parser(__doc__, "source", "work")
    parser.add_argument("--plain-pairs", type=int, default=8192, help="pairs that the plain way labels")
    parser.add_argument("--paraphrases", type=int, default=3, help="as for `kddaug augment`")
    args = parser.parse_args()
    require_empty(parser, args.work)

    folder, teacher_folder = args.work / "corpus", args.work / "teacher"
    kddaug_hf.import_corpus(args.source, folder)
    # Every answer is a class, so that a slice's output layer is no narrower than the full data's.
    kddaug_hf.train(folder, teacher_folder, model="lmh", hidden_size=1024, min_answer_count=1, max_steps=40)
    results = []
    for name, precision in (("default", None), ("float32", "fp32")):
        summary = kddaug_hf.augment(
            folder, teacher=teacher_folder, recipe="basic", precision=precision, paraphrases=args.paraphrases
        )
        seconds = next(step["seconds"] for step in summary["steps"] if step["name"] == "label")
        results.append((f"augment, {name}", kddaug_hf.Corpus(folder).table("basic"), seconds))
        if name == "default" and compute_dtype(None) == compute_dtype("fp32"):
            break

    corpus = kddaug_hf.Corpus(folder)
    features, rows = FeatureStore(corpus), corpus.table()
    teacher = cast(UpDn, StoredModel(teacher_folder).load())
    unlabelled = next(corpus.work.glob("pairs/*/index.json")).parent
    pairs = pa.concat_tables(pq.read_table(path) for path in sorted(unlabelled.glob("*.parquet")))
    dataset = datasets.Dataset(pairs)
    mapped, seconds = timed(lambda: dataset.map(Label([Predictor(teacher, features)], rows), batched=True))
    results.append(("datasets.map, default", mapped.with_format("arrow")[:], seconds))

    sample = np.random.default_rng(0).permutation(len(pairs))[: args.plain_pairs]
    plain, chosen = PlainLabeller(teacher.to(processes().device), features, rows), pairs.take(sample)
    plain(chosen.slice(0, PLAIN_BATCH))  # Warm up.
    starts = range(0, len(chosen), PLAIN_BATCH)
    expected, seconds = timed(lambda: [label for i in starts for label in plain(chosen.slice(i, PLAIN_BATCH))])
    plain_rate = len(chosen) / seconds

    print(
        f"{len(pairs):,} pairs of {len(pairs['image_id'].unique()):,} images; "
        f"{len(teacher.config.answers):,} answers; "
        f"{processes().device}; default precision {compute_dtype(None)}\n"
    )
    print(
        f"{'':24}{'pairs/s':>10}{'ratio':>8}{'largest difference':>21}\n"
        f"{'plain, float32':24}{plain_rate:10,.0f}{1:7.1f}x"
    )
    for name, labelled, seconds in results:
        rate, difference = len(labelled) / seconds, largest_difference(labelled.take(sample), expected)
        print(f"{name:24}{rate:10,.0f}{rate / plain_rate:7.1f}x{difference:21.1e}")


if __name__ == "__main__":
    main()
