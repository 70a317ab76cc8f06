"""Time BLIP's labelling against one float32 `generate` call per pair, and compare their answers.

    python -m benchmarks.blip CORPUS WORK

CORPUS was augmented with BLIP, and still has its work folder. The pairs are those that the run labelled for
its first few pictures, each of which is encoded anew.
"""

import json
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
from datasets import Dataset

from benchmarks.plain import generate_one
from benchmarks.running import paths_parser, require_empty, timed
from kddaug_hf import Corpus
from kddaug_hf.arrays import about
from kddaug_hf.corpus.pictures import PictureStore
from kddaug_hf.models.picture_teachers import mend, picture_teacher
from kddaug_hf.settings import TEACHER
from kddaug_hf.text.answers import normalize
from kddaug_hf.transforms import Label


def main() -> None:
    parser = paths_parser(__doc__, "corpus", "work")
    parser.add_argument("--pictures", type=int, default=30)
    parser.add_argument("--plain-pairs", type=int, default=60)
    parser.add_argument("--teacher", default=TEACHER)
    args = parser.parse_args()
    require_empty(parser, args.work)
    corpus = Corpus(args.corpus)
    index = max(corpus.work.glob("pairs/*/index.json"), key=lambda path: path.stat().st_mtime)
    shards = range(json.loads(index.read_text())["count"])
    pairs = pa.concat_tables(pq.read_table(index.with_name(f"{shard:05d}.parquet")) for shard in shards)
    pairs = pairs.filter(about(pairs, pairs["image_id"].unique()[: args.pictures].to_pylist()))
    pictures, rows = PictureStore(corpus), corpus.table()
    pictures.work = args.work

    results = {}
    for precision in (None, "fp32"):
        teacher = picture_teacher(args.teacher, pictures, precision)
        label = Label([teacher], rows)
        results[precision or "default"] = timed(partial(Dataset(pairs).map, label, batched=True))
    sample = list(range(0, len(pairs), max(1, len(pairs) // args.plain_pairs)))
    asked = [(pictures[pair["image_id"]], pair["question"]) for pair in pairs.take(sample).to_pylist()]
    generate_one(teacher.model, teacher.processor, *asked[0])  # Warm up.
    expected, seconds = timed(lambda: [generate_one(teacher.model, teacher.processor, *pair)[0] for pair in asked])

    plain_rate = len(sample) / seconds
    print(f"{len(pairs):,} pairs of {args.pictures} pictures\nplain, float32: {plain_rate:.2f} pairs/s")
    for name, (labelled, seconds) in results.items():
        same = sum(
            normalize(labelled[i]["answer"]) == normalize(mend(text)) for i, text in zip(sample, expected, strict=True)
        )
        rate = len(pairs) / seconds
        print(f"{name}: {rate:.1f} pairs/s, {rate / plain_rate:.1f}x; {same} of {len(sample)} answers are the same")


if __name__ == "__main__":
    main()
