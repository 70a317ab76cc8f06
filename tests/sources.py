"""Small source folders and commands for the tests."""

import base64
import json
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
from forked import ROOT, Program

from kddaug_hf import augment, import_corpus
from kddaug_hf.corpus.schema import ROW_SCHEMA, schema_of
from kddaug_hf.text.answers import answer_type
from kddaug_hf.text.lexicon import Lexicon
from kddaug_hf.text.questions import question_type
from kddaug_hf.transforms import Detections, Rules

TINY = {"hidden_size": 16, "max_steps": 12, "precision": "fp32", "word_vectors": "random"}
BASIC = {"recipe": "basic", "paraphrases": 0}
OBJECTS = ["dog", "cat", "hot dog,hotdog", "table", "person"]
ATTRIBUTES = ["red", "blue", "wooden"]


def flags(options):
    return [text for name, value in options.items() for text in (f"--{name.replace('_', '-')}", str(value))]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def run_together(folders, *arguments):
    """How `kddaug` finishes on one process in each of the `folders`, given the variables that a launcher sets."""
    count = str(len(folders))
    shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port()), "ACCELERATE_USE_CPU": "true"}
    shared |= {"WORLD_SIZE": count, "LOCAL_WORLD_SIZE": count}
    programs = [
        Program("-m", "kddaug_hf", *arguments, cwd=folder, RANK=str(rank), LOCAL_RANK=str(rank), **shared)
        for rank, folder in enumerate(folders)
    ]
    return [program.finish() for program in programs]


def run_on_two_processes(*arguments):
    first, second = run_together([ROOT, ROOT], *arguments)
    assert first.status == second.status == 0, first.errors + second.errors
    return first.output + second.output


def run_python(*arguments, cwd=ROOT, timeout=300, **environment):
    """The output of a new interpreter. Where that need not be new, `forked.run_forked` is seconds quicker."""
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(
        command, env=os.environ | environment, cwd=cwd, capture_output=True, text=True, timeout=timeout
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def row(image, question, answer, nouns, question_id=None):
    return {
        "question_id": str(question_id or f"{image}-{question}"),
        "image_id": str(image),
        "question": question,
        "question_type": question_type(question),
        "answer_type": answer_type(answer),
        "answer": answer,
        "labels": [answer],
        "scores": [1.0],
        "human_answers": [answer],
        "method": "human",
        "nouns": nouns,
    }


def rows_table(rows):
    return pa.Table.from_pylist(rows, ROW_SCHEMA)


def objects_table(scenes):
    """`scenes` map an image to its boxes: (name, score, attribute, attribute's score)."""
    columns = ("names", "scores", "attributes", "attribute_scores")
    records = [
        {"image_id": str(image), **{name: [box[i] for box in boxes] for i, name in enumerate(columns)}}
        for image, boxes in scenes.items()
    ]
    return pa.Table.from_pylist(records, schema_of("objects"))


def fitted(rows, scenes):
    """The rows as a table, and the paper's rules."""
    table = rows_table(rows)
    return table, Rules(
        table, Detections(objects_table(scenes), table["image_id"].unique().to_pylist(), Lexicon([*OBJECTS, "pants"]))
    )


def features_of(image, regions, size=6):
    return np.random.default_rng(int(image)).random((regions, size), np.float32)


def tsv_line(image, boxes, columns=10, features=None):
    def packed(values, dtype):
        return base64.b64encode(np.asarray(values, dtype).tobytes()).decode()

    features = features_of(image, len(boxes)) if features is None else features
    regions = [str(len(boxes)), packed([[64, 48, 320, 480]] * len(boxes), "<f4"), packed(features, "<f4")]
    if columns == 6:
        return "\t".join([str(image), "640", "480", *regions])
    names = [line.split(",")[0] for line in OBJECTS]
    labels = [
        packed([names.index(box[0]) for box in boxes], "<i8"),
        packed([box[1] for box in boxes], "<f4"),
        packed([ATTRIBUTES.index(box[2]) for box in boxes], "<i8"),
        packed([box[3] for box in boxes], "<f4"),
    ]
    return "\t".join([f"COCO_train2014_{int(image):012d}", "480", "640", *labels, *regions])


def write_source(folder, splits, scenes, columns=10):
    """A VQA-CP folder from `row`s by split."""
    folder.mkdir(parents=True, exist_ok=True)
    for split, rows in splits.items():
        questions = [{name: r[name] for name in ("question_id", "image_id", "question", "nouns")} for r in rows]
        annotations = [
            {"question_id": r["question_id"], "answers": [{"answer": answer} for answer in r["human_answers"]]}
            for r in rows
        ]
        (folder / f"vqacp_v2_{split}_questions.json").write_text(json.dumps(questions))
        (folder / f"vqacp_v2_{split}_annotations.json").write_text(json.dumps(annotations))
    if scenes:
        (folder / "features.tsv").write_text("".join(tsv_line(*scene, columns) + "\n" for scene in scenes.items()))
    (folder / "objects_vocab.txt").write_text("\n".join(OBJECTS) + "\n")
    (folder / "attributes_vocab.txt").write_text("\n".join(ATTRIBUTES) + "\n")
    return folder


SCENES = {
    1: [("dog", 0.9, "red", 0.9), ("dog", 0.95, "blue", 0.9), ("table", 0.9, "wooden", 0.9)],
    2: [("dog", 0.9, "red", 0.9), ("cat", 0.9, "blue", 0.9)],
    3: [("cat", 0.9, "red", 0.9)],
}
SPLITS = {
    "train": [
        row(1, "How many dogs are there?", "2", ["dog"], 11),
        row(2, "What color is the cat?", "blue", ["cat"], 21),
        row(2, "Is the dog asleep?", "no", ["dog"], 22),
    ],
    "test": [row(3, "What color is the cat?", "red", ["cat"], 31)],
}


def relabel(corpus, **options):
    """Augment a corpus again, with the teacher that it has."""
    return augment(corpus, **{"teacher": Path(corpus) / "teacher", "precision": "fp32"} | BASIC | options)


def snippets(markdown, language="python"):
    return re.findall(rf"^```{language}\n(.*?)^```", markdown, re.DOTALL | re.MULTILINE)


def run_snippet(markdown):
    """Run a card's Python, and return its variables."""
    variables = {}
    exec(snippets(markdown)[0], variables)
    return variables


def reimport_with_another_question(world, corpus):
    """Leave the corpus's augmented configs outdated."""
    source = shutil.copytree(world, corpus.parent / "changed")
    path = source / "demo_train_questions.json"
    path.write_text(path.read_text().replace("?", " now?", 1))
    import_corpus(source, corpus)
