"""Small sources in CLEVR's layout."""

import json
import random

from benchmarks.drawings import draw

VALUES = {
    "size": ["small", "large"],
    "color": ["red", "blue", "green", "yellow"],
    "material": ["metal", "rubber"],
    "shape": ["cube", "sphere", "cylinder"],
}


def scene(seed, split="train"):
    rng = random.Random(seed)
    objects = [
        {family: rng.choice(values) for family, values in VALUES.items()}
        | {"pixel_coords": [rng.uniform(40, 440), rng.uniform(40, 280), 9]}
        for _ in range(rng.randint(1, 6))
    ]
    xs = [thing["pixel_coords"][0] for thing in objects]
    sides = {
        name: [[j for j, y in enumerate(xs) if sign * y < sign * x] for x in xs]
        for name, sign in (("left", 1), ("right", -1))
    }
    return {"image_filename": f"{split}_{seed}.png", "split": split, "objects": objects, "relationships": sides}


def question(described, color, dialect=("function", "value_inputs")):
    function, values = dialect
    program = [
        {function: "scene", "inputs": []},
        {function: "filter_color", "inputs": [0], values: [color]},
        {function: "count", "inputs": [1]},
    ]
    answer = sum(thing["color"] == color for thing in described["objects"])
    return {
        "image_filename": described["image_filename"],
        "question": f"How many {color} things?",
        "program": program,
        "answer": answer,
    }


def write_clevr(folder, count=20):
    folder.mkdir(parents=True, exist_ok=True)
    for split, seeds, dialect in (
        ("train", range(count), ("function", "value_inputs")),
        ("val", range(900, 906), ("type", "side_inputs")),
    ):
        scenes = [scene(seed, split) for seed in seeds]
        questions = [question(described, color, dialect) for described in scenes for color in VALUES["color"]]
        for kind, records in (("scenes", scenes), ("questions", questions)):
            (folder / f"CLEVR_{split}_{kind}.json").write_text(json.dumps({"info": {"split": split}, kind: records}))
        for described in scenes:
            draw(described).save(folder / described["image_filename"])
    unanswered = [{"image_filename": "test_0.png", "question": "What is it?", "question_index": 0, "split": "test"}]
    (folder / "CLEVR_test_questions.json").write_text(json.dumps({"questions": unanswered}))
    return folder
