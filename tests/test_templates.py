import json
import re
import shutil
from collections import Counter
from itertools import combinations

import pytest
from datasets import load_dataset
from forked import run_forked
from hypothesis import given
from hypothesis import strategies as st

from kddaug_hf import Corpus, KddaugError, augment, export, import_corpus, push
from kddaug_hf.recipes.catalogue import default_recipe
from kddaug_hf.scenes.executor import NoAnswer, execute
from kddaug_hf.scenes.families import families_of
from kddaug_hf.scenes.programs import Node, read_program
from kddaug_hf.scenes.scene import Scene
from kddaug_hf.transforms import Templates
from shapes import VALUES, scene, write_clevr
from sources import SCENES, SPLITS, run_snippet, write_source

WIDE = {"description_length": 3, "counting": 10, "relations": 20, "same_attribute": 20}


@pytest.fixture(scope="module")
def clevr(tmp_path_factory):
    return write_clevr(tmp_path_factory.mktemp("clevr"))


@pytest.fixture(scope="module")
def real(shared_data, tmp_path_factory):
    return Corpus(augment(shared_data / "clevr", tmp_path_factory.mktemp("real") / "corpus")["corpus"])


def nodes_of(stored):
    """From the `program` column."""
    return [Node(node["function"], tuple(node["inputs"]), tuple(node["value_inputs"])) for node in stored]


def read_english(question, described):
    """The answer, from the question's words alone."""
    objects = described["objects"]

    def fitting(text):
        text, link, anchor = re.fullmatch(
            r"(.*?)(?: (left|right|behind|in front|that ha\w+ the same \w+)(?: of| as)? the (.*))?", text
        ).groups()
        words = {word.removesuffix("s") for word in text.split()} - {"object", "other"}
        found = [
            i
            for i, thing in enumerate(objects)
            if words <= {value for value in thing.values() if isinstance(value, str)}
        ]
        if not link:
            return found
        (other,), name = fitting(anchor), link.split()[-1]
        if link.startswith("that"):
            return [i for i in found if i != other and objects[i][name] == objects[other][name]]
        return [i for i in found if i in described["relationships"][name][other]]

    def one(text, family):
        (thing,) = fitting(text)
        return objects[thing][family]

    readings = {
        r"What (\w+) is the (.*)": lambda family, text: one(text, family),
        r"Is there (?:a|an|another) (.*)": lambda text: bool(fitting(text)),
        r"How many (.*) are there(.*)": lambda text, link: len(fitting(text + link)),
        r"Are there as many (.*) as (.*)": lambda a, b: len(fitting(a)) == len(fitting(b)),
        r"Are there more (.*) than (.*)": lambda a, b: len(fitting(a)) > len(fitting(b)),
        r"Are there fewer (.*) than (.*)": lambda a, b: len(fitting(a)) < len(fitting(b)),
        r"Does the (.*) have the same (\w+) as the (.*)": lambda a, family, b: one(a, family) == one(b, family),
    }
    (answer,) = [
        read(*match.groups()) for pattern, read in readings.items() if (match := re.fullmatch(pattern, question[:-1]))
    ]
    return ("yes" if answer else "no") if isinstance(answer, bool) else str(answer)


def test_the_executor_reproduces_every_real_answer(real):
    scenes = {row["image_id"]: Scene.of(row) for row in real.table("scenes").to_pylist()}
    rows = [row for split in real.splits() for row in real.table("original", split).to_pylist()]
    assert len(rows) == 12_500
    assert [execute(nodes_of(row["program"]), scenes[row["image_id"]]) for row in rows] == [
        row["answer"] for row in rows
    ]


def test_the_default_matches_the_papers_rates_and_every_question_means_its_answer(real, shared_data):
    rows, listed = (
        real.table("templates").to_pylist(),
        json.loads((shared_data / "clevr/scenes/CLEVR_train_scenes.json").read_text()),
    )
    scenes = {described["image_filename"].removesuffix(".png"): described for described in listed["scenes"]}
    assert all(read_english(row["question"], scenes[row["image_id"]]) == row["answer"] for row in rows)
    per_scene = {method: count / 1000 for method, count in Counter(row["method"] for row in rows).items()}
    assert per_scene == pytest.approx({"query": 16.7, "exist": 3.1}, rel=0.05)
    unique = Counter(row["program"][1]["function"] for row in rows if row["question_type"] == "query_size")
    assert [unique[f"filter_{family}"] / 1000 for family in VALUES] == pytest.approx([0.24, 2.93, 0.25, 0.75], abs=0.06)
    assert sum(row["answer"] == "yes" for row in rows) / 1000 == pytest.approx(per_scene["exist"] / 2, rel=0.06)


def test_wider_questions_mean_their_answers_and_cover_every_unique_description(clevr, tmp_path):
    augment(clevr, tmp_path / "corpus", **WIDE)
    rows, scenes = (
        Corpus(tmp_path / "corpus").table("templates").to_pylist(),
        {f"train_{i}": scene(i) for i in range(20)},
    )
    assert all(read_english(row["question"], scenes[row["image_id"]]) == row["answer"] for row in rows)
    assert (
        len({(row["image_id"], row["question"]) for row in rows})
        == len({row["question_id"] for row in rows})
        == len(rows)
    )
    assert {"relate", "same_color", "equal_size", "count", "less_than"} <= {
        n["function"] for r in rows for n in r["program"]
    }
    assert not [
        row for row in rows if re.search(r"(cube|sphere|cylinder) object|\ba [aeiou]|\ban [^aeiou]", row["question"])
    ]

    plain = (r for r in rows if r["method"] == "query" and sum(n["function"] == "unique" for n in r["program"]) == 1)
    expected = Counter(
        (image, tuple(thing[family] for family in families))
        for image, described in scenes.items()
        for thing in described["objects"]
        for length in (1, 2, 3)
        for families in combinations(VALUES, length)
    )
    found = {(r["image_id"], tuple(value for node in r["program"] for value in node["value_inputs"])) for r in plain}
    assert found == {description for description, count in expected.items() if count == 1}


def test_templates_map_in_any_batches_streamed_or_not(clevr, tmp_path):
    augment(clevr, tmp_path / "corpus", **WIDE)
    corpus, scenes = (
        Corpus(tmp_path / "corpus"),
        load_dataset(str(tmp_path / "corpus"), "scenes", split="train").select(range(20)),
    )
    templates = Templates(families_of(corpus.table("scenes"), complete=True), **WIDE)
    for source in (scenes, scenes.to_iterable_dataset()):
        mapped = source.map(
            templates, batched=True, batch_size=7, remove_columns=scenes.column_names, features=templates.features
        )
        assert list(mapped) == corpus.table("templates").to_pylist()


def test_scenes_alone_with_a_users_own_attributes_are_enough(tmp_path, hub):
    objects = [
        {"name": "Mug", "glaze": "Matte", "color": "orange"},
        {"name": "bowl", "glaze": "shiny", "color": "orange"},
    ]
    (tmp_path / "shelf.json").write_text(json.dumps([{"image_id": 7, "objects": objects}]))
    augment(tmp_path / "shelf.json", tmp_path / "corpus", description_length=2)
    answers = {row["question"]: row["answer"] for row in Corpus(tmp_path / "corpus").table("templates").to_pylist()}
    assert (
        answers.items()
        >= {"What glaze is the orange mug?": "matte", "What color is the shiny object?": "orange"}.items()
    )
    push(tmp_path / "corpus", "lab/shelf", "v1")
    assert run_snippet(hub.repos["dataset", "lab/shelf"].files("v1")["README.md"].decode())["row"]["image_id"] == "7"


def test_an_incomplete_scene_is_asked_nothing_uncertain(tmp_path):
    things = [
        ("car", ["red"]),
        ("car", []),
        ("cups", ["blue", "tall"]),
        ("hat", ["red", "white"]),
        ("man", ["small"]),
        ("person", []),
    ]
    objects = {
        str(i): {"name": name, "attributes": attributes, "x": 1, "y": 1, "relations": []}
        for i, (name, attributes) in enumerate(things)
    }
    (tmp_path / "train_sceneGraphs.json").write_text(json.dumps({"007": {"width": 9, "objects": objects}}))
    asked = {}
    for seed in range(30):
        augment(tmp_path / "train_sceneGraphs.json", tmp_path / "corpus", seed=seed, **WIDE)
        asked |= {row["question"]: row["answer"] for row in Corpus(tmp_path / "corpus").table("templates").to_pylist()}
    assert asked.pop("What color are the cups?") == "blue"
    assert asked and all(
        answer == ("yes" if q == "Are there any blue cups?" else "no") and q.endswith(" cups?")
        for q, answer in asked.items()
    )


def test_detections_and_gqas_real_graphs_give_questions(shared_data, tmp_path):
    augment(write_source(tmp_path / "source", SPLITS, SCENES), tmp_path / "detected", recipe="templates")
    rows = Corpus(tmp_path / "detected").table("templates").to_pylist()
    asked = {(row["image_id"], row["question"]): row["answer"] for row in rows if row["method"] == "query"}
    assert asked == {("1", "What material is the table?"): "wood", ("2", "What color is the dog?"): "red"}
    with pytest.raises(KddaugError, match="--train-split validation"):
        augment(shared_data / "gqa", tmp_path / "gqa")
    assert augment(shared_data / "gqa", tmp_path / "gqa", train_split="val")["rows"] > 5


def test_other_scenes_make_the_rows_outdated_and_validation_scenes_make_none(clevr, tmp_path):
    source = shutil.copytree(clevr, tmp_path / "source")
    augment(source, tmp_path / "corpus")
    assert {
        image.split("_")[0] for image in Corpus(tmp_path / "corpus").table("templates")["image_id"].to_pylist()
    } == {"train"}
    path = source / "CLEVR_train_scenes.json"
    path.write_text(path.read_text().replace("metal", "rubber"))
    import_corpus(source, tmp_path / "corpus")
    with pytest.raises(KddaugError, match="made from other"):
        Corpus(tmp_path / "corpus").require_current("templates")


def test_an_export_in_clevrs_layout_imports_as_it_was(clevr, tmp_path):
    augment(clevr, tmp_path / "corpus", **WIDE)
    export(tmp_path / "corpus", "templates", tmp_path / "out", format="clevr")
    import_corpus(tmp_path / "out", tmp_path / "again")
    before, after = Corpus(tmp_path / "corpus"), Corpus(tmp_path / "again")
    columns = ["image_id", "question", "question_type", "answer", "program", "method"]
    assert after.table(columns=columns) == before.table("templates", columns=columns)
    assert after.table("scenes").to_pylist() == before.table("scenes").to_pylist()[:20]
    assert before.table("original", "test")["answer"].to_pylist() == [None]


@pytest.mark.parametrize("script", ["clevr", "gqa"])
def test_the_dataset_scripts_publish(hub, clevr, tmp_path, script):
    source = shutil.copytree(clevr, tmp_path / "download")
    if script == "gqa":
        (source / "CLEVR_train_scenes.json").rename(source / "train_sceneGraphs.json")
    run_forked(f"dataset_scripts/{script}.py", source, "--out", tmp_path / "corpus", "--repo", f"lab/{script}")
    assert "templates/train-00000.parquet" in hub.repos["dataset", f"lab/{script}"].files("v1.0")


NODES = st.fixed_dictionaries(
    {
        "function": st.sampled_from(
            [
                "scene",
                "unique",
                "count",
                "exist",
                "relate",
                "union",
                "less_than",
                "query_color",
                "same_size",
                "filter_color",
                "x",
                3,
            ]
        )
    },
    optional={
        "inputs": st.lists(st.integers(-1, 3), max_size=3) | st.none(),
        "value_inputs": st.lists(st.sampled_from(["red", "left", 1]), max_size=2),
    },
)


@given(st.lists(NODES, max_size=5) | st.recursive(st.none() | st.text(max_size=3), st.lists))
def test_any_program_gives_an_answer_or_a_clear_refusal(given_program):
    things = Scene([[("color", "red")], [("color", "blue")]], [{"name": "left", "related": [[1], []]}])
    try:
        answer = execute(nodes_of(read_program("here", given_program)), things)
    except KddaugError, NoAnswer:
        return
    assert answer in ("yes", "no", "red", "blue", "0", "1", "2")


def test_an_ambiguous_or_uncertain_reference_has_no_answer():
    program = [Node("scene"), Node("filter_color", (0,), ("red",)), Node("unique", (1,)), Node("query_size", (2,))]
    red = [("color", "red"), ("size", "small")]
    assert execute(program, Scene([red, [("color", "blue")]])) == "small"
    for other in (red, [("size", "large")]):
        with pytest.raises(NoAnswer):
            execute(program, Scene([red, other]))


def test_only_scenes_like_clevrs_make_templates_the_default_beside_questions(clevr, tmp_path):
    source = shutil.copytree(clevr, tmp_path / "source")
    import_corpus(source, tmp_path / "clevr")
    for path in source.glob("*_scenes.json"):
        path.write_text(path.read_text().replace('"shape"', '"name"'))
    import_corpus(source, tmp_path / "own")
    chosen = [default_recipe(Corpus(tmp_path / name)).name for name in ("clevr", "own")]
    assert chosen == ["templates", "balanced"]
    assert augment(tmp_path / "own", recipe="templates", counting=5)["counts"]["number"]


def test_a_scenes_keys_may_have_any_letter_case(tmp_path):
    things = [{"ID": "a1", "Object ID": "b", "Name": "mug", "Attributes": {"Glaze": "matte"}, "X": 1, "Y": 2}]
    (tmp_path / "shelf.json").write_text(json.dumps([{"Image_ID": 7, "Split": "val", "Objects": things}]))
    import_corpus(tmp_path / "shelf.json", tmp_path / "corpus")
    (row,) = Corpus(tmp_path / "corpus").table("scenes").to_pylist()
    assert (row["split"], row["objects"][0]["position"]) == ("validation", [1, 2])
    assert Scene.of(row).objects == [{"name": "mug", "glaze": "matte"}]


def test_a_scenes_numbers_may_be_text_and_a_position_is_never_an_attribute(tmp_path):
    things = [{"name": "mug.", "x": "1.5", "y": "2"}, {"name": "\uff4dug", "x": "n/a", "y": 3}]
    described = {"image_id": 7, "objects": things, "relationships": {"left": [[1.0], ["0"]]}}
    (tmp_path / "shelf.json").write_text(json.dumps([described]))
    import_corpus(tmp_path / "shelf.json", tmp_path / "corpus")
    (row,) = Corpus(tmp_path / "corpus").table("scenes").to_pylist()
    assert [thing["position"] for thing in row["objects"]] == [[1.5, 2], None]
    assert (Scene.of(row).objects, row["relationships"][0]["related"]) == ([{"name": "mug"}] * 2, [[1], [0]])
