"""Check a corpus's `balanced` rows against COCO's annotated boxes.

    python -m benchmarks.coco CORPUS BOXES.parquet

BOXES has an `image_id` and a list of `objects` for each picture. Only nouns that are COCO classes can be checked.
"""

import pyarrow.parquet as pq

from benchmarks.running import paths_parser
from kddaug_hf import Corpus
from kddaug_hf.text.forms import plain_form
from kddaug_hf.text.lexicon import PEOPLE, Lexicon

ALIASES = {
    "plane": "airplane", "phone": "cell phone", "table": "dining table", "sofa": "couch", "doughnut": "donut",
    "hydrant": "fire hydrant", "racket": "tennis racket", "television": "tv", "fridge": "refrigerator",
}  # fmt: skip


def main() -> None:
    args = paths_parser(__doc__, "corpus", "boxes").parse_args()
    corpus, columns = Corpus(args.corpus), pq.read_table(args.boxes, columns=["image_id", "objects"]).to_pydict()
    boxes = dict(zip(map(str, columns["image_id"]), map(set, columns["objects"]), strict=True))
    lexicon, rows = Lexicon(corpus.object_names()), corpus.table("balanced").to_pylist()
    classes = {lexicon.noun(name): name for names in boxes.values() for name in names} | ALIASES

    granted, answers = [], []
    for row in (row for row in rows if row["image_id"] in boxes):
        there, last = boxes[row["image_id"]], row["nouns"][-1]
        for noun in row["nouns"][:-1] if row["method"] == "absent" else row["nouns"]:
            if noun in classes or noun in PEOPLE:
                granted.append(classes.get(noun, "person") in there)
        if last in classes and (plain_form(row["question"], last, lexicon) or ("",))[0] == "exist":
            answers.append((row["answer"], (classes[last] in there) == (row["answer"] == "yes")))

    yes_no, original = sum(row["answer_type"] == "yes/no" for row in rows), corpus.require("original")["rows"]
    print(f"{len(rows):,} rows, {len(rows) / original:.2f} for each original one; {yes_no / len(rows):.1%} yes/no")
    print(f"{sum(granted) / len(granted):.1%} of {len(granted):,} objects taken for granted are confirmed")
    right, denials = sum(right for _, right in answers), sum(answer == "no" for answer, _ in answers)
    print(
        f"{right / len(answers):.1%} of {len(answers):,} plain existence answers; {denials / len(answers):.1%} are no"
    )


if __name__ == "__main__":
    main()
