"""Time template generation at CLEVR's full size, through the command, the function and `datasets.map`.

    python -m benchmarks.templates SCENES.json WORK

The scenes are repeated under new names, which gives each copy its own draws.
"""

import json
import shutil
import subprocess
import sys
from itertools import cycle, islice

import kddaug_hf
from benchmarks.running import paths_parser, require_empty, timed
from kddaug_hf.recipes.templates import families_of
from kddaug_hf.transforms import Templates


def main() -> None:
    parser = paths_parser(__doc__, "scenes", "work")
    parser.add_argument("--count", type=int, default=70_000)
    args = parser.parse_args()
    require_empty(parser, args.work)
    args.work.mkdir(parents=True, exist_ok=True)
    given, source, folder = (
        json.loads(args.scenes.read_text())["scenes"],
        args.work / "scenes.json",
        args.work / "corpus",
    )
    copies = [
        scene | {"image_filename": f"{i}.png", "split": "train"}
        for i, scene in enumerate(islice(cycle(given), args.count))
    ]
    source.write_text(json.dumps({"scenes": copies}))

    command = [sys.executable, "-m", "kddaug_hf", "augment", str(source), "--out", str(folder), "--json"]
    output, seconds = timed(lambda: subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    print(f"{json.loads(output)['rows']:,} questions from {args.count:,} scenes\ncommand, with import: {seconds:.1f} s")
    shutil.rmtree(folder / ".work")
    print(f"function, on the corpus: {timed(lambda: kddaug_hf.augment(folder))[1]:.1f} s")
    corpus = kddaug_hf.Corpus(folder)
    scenes, templates = corpus.dataset("scenes"), Templates(families_of(corpus.table("scenes"), complete=True))
    options = {"batched": True, "remove_columns": scenes.column_names, "features": templates.features}
    print(f"datasets.map: {timed(lambda: scenes.map(templates, **options))[1]:.1f} s")


if __name__ == "__main__":
    main()
