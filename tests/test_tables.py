import csv
import io
import json
import uuid
import zipfile

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from huggingface_hub import HfApi, hf_hub_download
from PIL import Image

from hub_stand_in import Repo
from kddaug_hf import Corpus, KddaugError, import_corpus
from kddaug_hf.cli.main import main
from kddaug_hf.corpus.pictures import PictureStore
from kddaug_hf.pictures import open_picture

ROWS = [("a", "How many dogs, in all?", "007"), ("a", "Is it wet?", "None"), ("b", "What is the price?", "1.50")]


def png(color, mode="RGB", size=(8, 6), kind="PNG", **options):
    Image.new(mode, size, color).save(content := io.BytesIO(), kind, **options)
    return content.getvalue()


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "source/pics").mkdir(parents=True)
    for name, color in (("a", "red"), ("b", "blue")):
        (tmp_path / f"source/pics/{name}.png").write_bytes(png(color))
    return tmp_path / "source"


def imported(source, out, split="train", **options):
    import_corpus(source, out, **options)
    rows = Corpus(out).table("original", split, ["image_id", "question", "answer"])
    return list(zip(*rows.to_pydict().values(), strict=True))


def csv_text(header, rows=ROWS, **options):
    csv.writer(text := io.StringIO(), **options).writerows([header, *rows])
    return text.getvalue()


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


HEADER = ["image", "question", "answer"]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
FORMS = {
    "q.csv": csv_text(HEADER),
    "semicolons.csv": "\ufeffsep=;\n" + csv_text(["Image Path", "QUESTION", "Answer "], delimiter=";"),
    "titled.csv": "Questions about pets\n\n" + csv_text(HEADER, [ROWS[0], [], ["", "", ""], *ROWS[1:]]),
    "old-mac.csv": csv_text(HEADER, lineterminator="\r", quoting=csv.QUOTE_ALL),
    "indexed.csv": csv_text(["", *HEADER], [(i, *row) for i, row in enumerate(ROWS)]),
    "paths.tsv": csv_text(HEADER, [(f"pics\\{row[0]}.png", *row[1:]) for row in ROWS], delimiter="\t"),
    "lists.csv": csv_text(["file_name", "question", "answers"], [(f"{i}.PNG", q, repr([a, a])) for i, q, a in ROWS]),
    "q.jsonl": "\n\n".join(map(json.dumps, RECORDS)).replace('"1.50"', "1.50"),
    "array.jsonl": json.dumps(RECORDS, indent=1).replace("How many", " How\\u00a0many"),
    "lines.json": "\n".join(map(json.dumps, RECORDS)),
    "questions.json": json.dumps({"info": {"year": 1}, "data": RECORDS}),
    "vizwiz.json": json.dumps(
        [{"image": f"{i}.png", "question": q, "answers": [{"answer": a}] * 10} for i, q, a in ROWS]
    ),
    "gqa_questions.json": json.dumps(
        {f"0{n}": {"imageId": i, "question": q, "answer": a} for n, (i, q, a) in enumerate(ROWS)}
    ),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_of_a_table_gives_the_same_rows(folder, tmp_path, name):
    (folder / name).write_bytes(FORMS[name].encode())
    assert imported(folder, tmp_path / "one") == imported(folder / name, tmp_path / "two") == ROWS
    rows = Corpus(tmp_path / "one").table().to_pylist()
    assert [row["question_type"] for row in rows] == ["how many", "is it", "what is the"]
    assert len({row["question_id"] for row in rows}) == 3
    assert PictureStore(Corpus(tmp_path / "one"))["b"].getpixel((0, 0)) == (0, 0, 255)


def test_columns_can_be_named_and_the_message_lists_them(folder, tmp_path):
    (folder / "q.csv").write_text(csv_text(["Bild", "Frage", "Antwort"]))
    options = {}
    for option, name in (("question", "frage"), ("image", "Bild"), ("answer", "Antwort")):
        with pytest.raises(KddaugError, match=rf"Bild, Frage, Antwort.*--{option}-column"):
            import_corpus(folder, tmp_path / "corpus", **options)
        options[f"{option}_column"] = name
    assert imported(folder, tmp_path / "corpus", **options) == ROWS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,question,answer\na,Red, or blue?,red\n", "line 2 has more cells"),
        ('image,question,answer\na,"Why?,x\nb,How?,y\n', "check its quotes"),
        ("image,question,answer,split\na,Why?,x,spare\n", "the split `spare`"),
        ("image,question,answer,question_id\na,Why?,x,1\nb,Why?,x,1\n", "more than one record for question 1"),
        ("image,question,answer,answer\na,Why?,x,y\n", "more than one column named `answer`"),
    ],
)
def test_a_faulty_table_is_refused_by_line_and_nothing_is_written(folder, tmp_path, text, message):
    (folder / "q.csv").write_text(text)
    with pytest.raises(KddaugError, match=message):
        import_corpus(folder, tmp_path / "corpus")
    assert not (tmp_path / "corpus").exists()


def test_unreadable_pictures_are_named_and_counted_and_never_stored(folder, tmp_path):
    (folder / "secret.txt").write_text("not a picture")
    (folder / "pics/cut.png").write_bytes(png("red", size=(99, 99))[:-40])
    extra = [(name, "Why?", "x") for name in ("secret.txt", "cut", "gone", "gone")]
    (folder / "q.csv").write_text(csv_text(HEADER, [*ROWS, *extra, ("b", "Who?", ""), ("b", "?", "x")]))
    result = import_corpus(folder, tmp_path / "corpus")
    assert set(result["unreadable"]) == {"secret.txt", "cut", "gone"}
    assert result["left_out"] == {"no answer": 1, "no question": 1, "no readable picture": 4}
    assert result["configs"] == {"original": {"train": 3}, "images": {"train": 2}}


def test_namesakes_in_two_splits_stay_apart_and_a_bare_ambiguous_name_is_refused(tmp_path):
    for split, color in (("train", "red"), ("valid", "blue")):
        (tmp_path / "s" / split).mkdir(parents=True)
        (tmp_path / "s" / split / "1.png").write_bytes(png(color))
        (tmp_path / "s" / split / "metadata.csv").write_text("file_name,question,answer\n1.png,Why?,x\n")
    ((other, _, _),) = imported(tmp_path / "s", tmp_path / "corpus", "validation")
    pictures = PictureStore(Corpus(tmp_path / "corpus"))
    assert [pictures[image].getpixel((0, 0)) for image in ("1", other)] == [(255, 0, 0), (0, 0, 255)]
    (tmp_path / "s/train").rename(tmp_path / "s/x")
    (tmp_path / "s/valid").rename(tmp_path / "s/y")
    (tmp_path / "s/q.csv").write_text("image,question,answer\n1,Why?,x\n")
    with pytest.raises(KddaugError, match="give its path"):
        import_corpus(tmp_path / "s/q.csv", tmp_path / "other")


def test_a_changed_picture_is_imported_again(folder, tmp_path):
    (folder / "q.csv").write_text(csv_text(HEADER))
    for color in ((1, 2, 3), (3, 2, 1)):
        (folder / "pics/a.png").write_bytes(png(color))
        import_corpus(folder / "q.csv", tmp_path / "corpus")
        assert PictureStore(Corpus(tmp_path / "corpus"))["a"].getpixel((0, 0)) == color


RED, BLUE = ({"bytes": png(color), "path": None} for color in ("red", "blue"))
SHAPES = {
    "vqav2": [
        {
            "image": RED,
            "image_id": 9,
            "question": "Why?",
            "question_id": 1,
            "multiple_choice_answer": "x",
            "answers": [{"answer": "x"}],
        }
    ],
    "ok-vqa": [
        {"image": RED, "question_id": "1", "question": "Why?", "answers": ["y", "x", "x"], "question_type": "Plants"}
    ],
    "vqa-rad": [{"image": picture, "question": "Why?", "answer": "x"} for picture in (RED, BLUE, RED)],
    "cauldron": [
        {"images": [RED], "texts": [{"user": "Why?\nGive a short answer.", "assistant": "x."}] * 2},
        {"images": [RED, BLUE], "texts": [{"user": "Which?", "assistant": "y."}]},
    ],
}


def upload(tables):
    """Each table is one config's validation split."""
    repo, api = f"lab/d{uuid.uuid4().hex[:8]}", HfApi()
    api.create_repo(repo, repo_type="dataset")
    configs = [
        {"config_name": name, "data_files": [{"split": "validation", "path": f"{name}.parquet"}]} for name in tables
    ]
    files = {"README.md": f"---\nconfigs: {json.dumps(configs)}\n---\n".encode()}
    for name, table in tables.items():
        pq.write_table(table, content := io.BytesIO())
        files[f"{name}.parquet"] = content.getvalue()
    for name, content in files.items():
        api.upload_file(path_or_fileobj=content, path_in_repo=name, repo_id=repo, repo_type="dataset")
    return repo


@pytest.mark.parametrize("shape", SHAPES)
def test_the_hubs_shapes_load_and_a_repeated_picture_is_stored_once(tmp_path, shape):
    rows = imported(upload({"default": pa.Table.from_pylist(SHAPES[shape])}), tmp_path / "c", train_split="validation")
    assert {row[1:] for row in rows} == {("Why?", "x")}
    assert set(Corpus(tmp_path / "c").table()["question_type"].to_pylist()) == {"why"}
    pictures = PictureStore(Corpus(tmp_path / "c"))
    assert (len(rows), len(pictures.images)) == {"vqa-rad": (3, 2), "cauldron": (2, 1)}.get(shape, (1, 1))
    assert pictures[rows[0][0]].getpixel((0, 0)) == (255, 0, 0)


def test_gqas_two_configs_are_joined_and_a_hub_path_reaches_no_local_file(folder, tmp_path):
    pictures = [{"id": "007", "image": RED}, {"id": "8", "image": {"bytes": None, "path": str(folder / "pics/b.png")}}]
    questions = [
        {"id": f"0{n}", "imageId": image, "question": "Why?", "answer": "x"} for n, image in enumerate(("007", "8"))
    ]
    repo = upload({"instructions": pa.Table.from_pylist(questions), "pictures": pa.Table.from_pylist(pictures)})
    assert imported(repo, tmp_path / "corpus", "validation") == [("007", "Why?", "x")]
    assert PictureStore(Corpus(tmp_path / "corpus")).images == ["007"]


def test_a_saved_dataset_gives_its_class_labels_by_name(folder, tmp_path):
    features = datasets.Features(
        image=datasets.Image(), question=datasets.Value("string"), label=datasets.ClassLabel(names=["no", "yes"])
    )
    rows = datasets.Dataset.from_dict({"image": [RED], "question": ["Is it?"], "label": [1]}, features)
    datasets.DatasetDict(train=rows).save_to_disk(tmp_path / "saved")
    assert imported(tmp_path / "saved", tmp_path / "corpus")[0][1:] == ("Is it?", "yes")


def test_coco_boxes_become_the_objects(folder, tmp_path):
    (folder / "q.csv").write_text(csv_text(HEADER))
    boxes = {
        "images": [{"id": i, "file_name": f"{name}.png", "width": 8, "height": 6} for i, name in enumerate("ab")],
        "annotations": [{"image_id": 1, "category_id": 5, "bbox": [2, 3, 4, 3]}],
        "categories": [{"id": 5, "name": "Hot Dog"}],
    }
    (folder / "_annotations.coco.json").write_text(json.dumps(boxes))
    import_corpus(folder, tmp_path / "corpus")
    objects = Corpus(tmp_path / "corpus").table("objects", columns=["image_id", "names", "boxes"]).to_pydict()
    assert objects == {"image_id": ["a", "b"], "names": [[], ["hot dog"]], "boxes": [[], [[0.25, 0.5, 0.75, 1]]]}


@pytest.mark.parametrize(
    ("content", "color"),
    [
        (png(90, "L"), (90, 90, 90)),
        (png(40_000, "I;16"), (255, 255, 255)),
        (png((255, 0, 0), "P", kind="GIF"), (255, 0, 0)),
        (png((0, 0, 0, 0), "RGBA"), (255, 255, 255)),
        (png((0, 255, 255, 0), "CMYK", kind="JPEG"), (255, 0, 0)),
    ],
)
def test_every_mode_opens_as_the_colour_that_a_person_sees(content, color):
    assert open_picture(content).getpixel((0, 0)) == pytest.approx(color, abs=2)


def test_greys_below_zero_stay_apart():
    scan = io.BytesIO()
    Image.fromarray(np.array([[-1000, -500, 0, 1000]], np.int32)).save(scan, "TIFF")
    assert np.asarray(open_picture(scan.getvalue()))[0, :, 0].tolist() == [0, 63, 127, 255]


def test_a_rotated_photo_opens_upright_and_a_huge_one_is_refused():
    exif = Image.Exif()
    exif[0x0112] = 6
    assert open_picture(png("red", kind="JPEG", exif=exif)).size == (6, 8)
    with pytest.raises(KddaugError, match="more than 150,000,000 pixels"), pytest.warns(Image.DecompressionBombWarning):
        open_picture(png(0, "1", (13_000, 13_000)))


def test_the_real_photos_and_gqa_import(shared_data, tmp_path):
    configs = import_corpus(shared_data / "photos", tmp_path / "photos")["configs"]
    assert configs == {"original": {"train": 1800, "validation": 600}, "images": {"train": 800}}
    assert Corpus(tmp_path / "photos").table()["image_id"][0].as_py() == "1374"
    assert Corpus(tmp_path / "photos").manifest["source"]["layout"] == "table"
    assert imported(shared_data / "gqa", tmp_path / "gqa", "test_dev")[0] == (
        "n578564",
        "What is hanging above the chalkboard?",
        "picture",
    )


def lines(*rows):
    return csv_text(HEADER, rows)


@pytest.mark.parametrize(
    "files",
    [
        {"TrainData.csv": lines(ROWS[0]), "testset.csv": lines(ROWS[2])},
        {"train_data/q.csv": lines(ROWS[0]), "test_data/q.csv": lines(ROWS[2])},
        {
            "train.csv": lines(ROWS[0]),
            "test.csv": lines(ROWS[2]),
            "predictions.csv": lines(ROWS[2]),
            "notes.json": "{}",
        },
        {"q.json": json.dumps({"test": RECORDS[2:], "train": RECORDS[:1]})},
        {"q.csv": csv_text([*HEADER, "Set"], [(*ROWS[0], "Training"), (*ROWS[2], "TEST")])},
    ],
)
def test_no_test_row_lands_in_training_however_the_splits_are_named(folder, tmp_path, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    assert [imported(folder, tmp_path / "corpus", split) for split in ("train", "test")] == [ROWS[:1], ROWS[2:]]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"data.csv": lines(*ROWS), "test.csv": lines(ROWS[2])}, "holds most of the test rows too"),
        ({"train_all.csv": lines(*ROWS), "train_easy.csv": lines(ROWS[2])}, "repeat each other's train questions"),
        ({"train_test.csv": lines(*ROWS)}, "suggests both"),
        ({"q.csv": "image,question,answer1,answer2,label\na,Why?,x,y,1\n"}, "from 0 or from 1"),
        ({"q.tsv": 'image\tquestion\tanswer\na\tWhy?\t"stop\nb\tHow?\tx\nb\tHow long?\t12"\n'}, "not closed"),
        ({"q.jsonl": '{"image": "a", "question": "Why \\ud83d?", "answer": "x"}'}, "half of a character"),
    ],
)
def test_an_ambiguous_source_is_refused_with_its_cause(folder, tmp_path, files, message):
    for name, text in files.items():
        (folder / name).write_text(text)
    with pytest.raises(KddaugError, match=message):
        import_corpus(folder, tmp_path / "corpus")


@pytest.mark.parametrize(
    "cell", ['[{"answer": "2", "sure": true}, "2", "3", null]', "[2 2 3]", "[2, 2, 3]", "2|2|3", "['2' '2' '3']"]
)
def test_a_cell_may_list_several_peoples_answers(folder, tmp_path, cell):
    (folder / "q.csv").write_text(csv_text(["image", "question", "answers"], [("a", "How many?", cell)]))
    import_corpus(folder, tmp_path / "corpus")
    assert Corpus(tmp_path / "corpus").table()["human_answers"].to_pylist() == [["2", "2", "3"]]


def test_a_data_frames_floats_are_whole_numbers_and_its_gaps_no_answers(folder, tmp_path):
    (folder / "pics/a.png").rename(folder / "pics/42.png")
    pq.write_table(
        pa.table({"image": [42.0] * 2, "question": ["A?", "B?"], "answer": [2.0, float("nan")]}), folder / "q.parquet"
    )
    assert imported(folder, tmp_path / "corpus") == [("42", "A?", "2")]


def test_a_copy_is_one_picture_and_a_missing_one_never_takes_a_namesakes_pixels(tmp_path):
    for name, color in (("train/a", "red"), ("train/copy", "red"), ("test/gone", "blue")):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.png").write_bytes(png(color))
    (tmp_path / "train/metadata.csv").write_text(
        lines(*((f"{name}.png", "Why?", "x") for name in ("a", "copy", "gone")))
    )
    (tmp_path / "test/metadata.csv").write_text(lines(("gone.png", "Why?", "x")))
    assert [row[0] for row in imported(tmp_path, tmp_path / "corpus")] == ["a", "a"]
    assert PictureStore(Corpus(tmp_path / "corpus")).images == ["a", "gone"]


def test_a_csv_on_the_hub_keeps_its_text(folder, tmp_path):
    repo, text = (
        f"lab/d{uuid.uuid4().hex[:8]}",
        lines(("a", "Who?", "007"), ("b", "How much?", "1.50"), ("b", "Range?", "[0, 1]")),
    )
    HfApi().create_repo(repo, repo_type="dataset")
    HfApi().upload_file(path_or_fileobj=text.encode(), path_in_repo="data/train.csv", repo_id=repo, repo_type="dataset")
    assert [row[2] for row in imported(repo, tmp_path / "corpus", images=folder)] == ["007", "1.50", "[0, 1]"]


@pytest.mark.parametrize(("column", "layout"), [("multiple_choice_answer", "vqa"), ("answer", "table")])
def test_a_table_with_vqas_own_column_counts_as_vqa(folder, tmp_path, column, layout):
    (folder / "q.csv").write_text(csv_text(["image", "question", column]))
    import_corpus(folder, tmp_path / "corpus")
    assert Corpus(tmp_path / "corpus").manifest["source"]["layout"] == layout


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("more.csv", lines(ROWS[2]).encode(), "names no split"),
        ("part2.csv", lines(("b", "Caf\xe9?", "x")).encode("cp1252"), "is not UTF-8"),
        ("part2.csv", b"b,Why?,x\nb,How?,y\n", "names no split"),
        ("part2.csv", b"image,Frage,answer\nb,Why?,x\n", "no column of questions"),
    ],
)
def test_no_file_of_questions_is_left_out_with_only_a_warning(folder, tmp_path, name, content, cause):
    (folder / "train.csv").write_text(lines(*ROWS[:2]))
    (folder / name).write_bytes(content)
    with pytest.raises(KddaugError, match=f"{name}.*{cause}"):
        import_corpus(folder, tmp_path / "corpus")


def test_importing_again_keeps_the_licence_and_credit_unless_new_ones_are_given(folder, tmp_path):
    for count, options, expected in (
        (1, {"license": "mit", "credit": "Us"}, ["mit", "Us"]),
        (2, {}, ["mit", "Us"]),
        (3, {"license": "odbl"}, ["odbl", "Us"]),
    ):
        (folder / "q.csv").write_text(lines(*ROWS[:count]))
        import_corpus(folder, tmp_path / "corpus", **options)
        assert [Corpus(tmp_path / "corpus").manifest["source"][name] for name in ("license", "credit")] == expected


def test_another_seed_keeps_a_corpus_validation_split(folder, tmp_path):
    (folder / "q.csv").write_text(lines(*ROWS))
    drawn = {
        out: {tuple(imported(folder, tmp_path / out.format(seed), validation=0.5, seed=seed)) for seed in range(6)}
        for out in ("same", "new{}")
    }
    assert (len(drawn["same"]), len(drawn["new{}"])) == (1, 2)


def test_only_blank_question_ids_are_filled_in(folder, tmp_path):
    rows = [(*row, given) for row, given in zip(ROWS, ("17", "", "train-0"), strict=True)]
    (folder / "q.csv").write_text(csv_text([*HEADER, "question_id"], rows))
    import_corpus(folder, tmp_path / "corpus")
    assert Corpus(tmp_path / "corpus").table()["question_id"].to_pylist() == ["17", "train-1", "train-0"]


@pytest.mark.parametrize(("column", "options"), [("answer", {}), ("said", {"answer_column": "said"})])
def test_bars_separate_peoples_answers_in_any_column_of_answers(folder, tmp_path, column, options):
    rows = [("a", "What color?", "blue|red | red"), ("b", "What is written?", "|x|")]
    (folder / "q.csv").write_text(csv_text(["image", "question", column], rows))
    assert [row[2] for row in imported(folder, tmp_path / "corpus", **options)] == ["red", "|x|"]
    assert Corpus(tmp_path / "corpus").table()["human_answers"].to_pylist() == [["blue", "red", "red"], ["|x|"]]


def test_options_choose_a_hub_datasets_config_and_columns_over_the_usual_ones(tmp_path):
    usual = {"image": RED, "question": "Why?", "answer": "x"}
    chosen = usual | {"crop": BLUE, "reworded": "How?", "checked": "y"}
    repo = upload({name: pa.Table.from_pylist([row]) for name, row in (("one", usual), ("two", chosen))})
    with pytest.raises(KddaugError, match="one and two; choose with --source-config"):
        import_corpus(repo, tmp_path / "corpus")
    options = "--source-config two --question-column reworded --answer-column checked --image-column crop"
    assert main(["import", repo, "--out", str(tmp_path / "corpus"), *options.split()]) == 0
    corpus = Corpus(tmp_path / "corpus")
    (row,) = corpus.table(split="validation").to_pylist()
    assert (row["question"], row["answer"]) == ("How?", "y")
    assert PictureStore(corpus)[row["image_id"]].getpixel((0, 0)) == (0, 0, 255)


@pytest.mark.parametrize("stray", [["model.pth", "run/model.pth"], ["notes.tsv"]])
def test_stray_files_beside_photos_are_not_taken_for_features(folder, tmp_path, stray):
    (folder / "q.csv").write_text(lines(*ROWS))
    for name in stray:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(f"day\tphotos\tnote\nMonday\t12\t{name}\n")
    assert imported(folder, tmp_path / "corpus") == ROWS
    with pytest.raises(KddaugError, match="features"):
        import_corpus(folder, tmp_path / "other", features=folder / stray[0])


def test_an_image_folder_on_the_hub_keeps_its_text_and_reaches_no_local_file(folder, tmp_path):
    repo, outside = f"lab/d{uuid.uuid4().hex[:8]}", tmp_path / "outside.png"
    outside.write_bytes(png("green"))
    rows = [("a.png", "Who?", "007"), ("b.png", "How much?", "1.50"), (outside, "Why?", "1")]
    (folder / "pics/metadata.csv").write_text(csv_text(["file_name", "question", "answer"], rows))
    (folder / "pics").rename(folder / "train")
    HfApi().create_repo(repo, repo_type="dataset")
    HfApi().upload_folder(repo_id=repo, folder_path=folder, repo_type="dataset")
    assert imported(repo, tmp_path / "corpus") == [("a", "Who?", "007"), ("b", "How much?", "1.50")]
    assert PictureStore(Corpus(tmp_path / "corpus"))["b"].getpixel((0, 0)) == (0, 0, 255)


@pytest.mark.parametrize(
    "row",
    [
        ("a", "Look closely.\nRed, green, or blue?", "red"),
        ("a", "Look closely.\nOf these, which is red, a or b?", "a"),
        ("a", "Which numbers?", "these:\n1,2,3"),
    ],
)
def test_a_quoted_cell_may_have_commas_on_its_second_line(folder, tmp_path, row):
    (folder / "q.csv").write_text(lines(row))
    assert imported(folder, tmp_path / "corpus") == [tuple(cell.replace("\n", " ") for cell in row)]


def test_an_image_folder_may_list_its_pictures_as_file_names(folder, tmp_path):
    records = [{"file_names": [f"{i}.png"], "question": q, "answer": a} for i, q, a in ROWS]
    (folder / "pics/metadata.jsonl").write_text("\n".join(map(json.dumps, records)))
    assert imported(folder, tmp_path / "corpus") == ROWS
    assert PictureStore(Corpus(tmp_path / "corpus")).images == ["a", "b"]


@pytest.mark.parametrize("word", ["eval", "evaluation"])
def test_an_eval_folder_is_the_test_split_as_in_datasets(folder, tmp_path, word):
    for name, row in zip(("train", "val", word), ROWS, strict=True):
        (folder / name).mkdir()
        (folder / name / "q.csv").write_text(lines(row))
    counts = import_corpus(folder, tmp_path / "corpus")["configs"]["original"]
    assert counts == {"train": 1, "validation": 1, "test": 1}


@pytest.mark.parametrize("named", [False, True])
def test_cocos_own_archive_gives_only_its_instances_as_boxes(folder, tmp_path, named):
    (folder / "q.csv").write_text(lines(ROWS[0]))
    box = {"image_id": 1, "bbox": [2, 3, 4, 3]}
    notes = {
        "captions": {"image_id": 1, "caption": "A dog."},
        "instances": box | {"category_id": 18},
        "person_keypoints": box | {"category_id": 1},
    }
    shared = {
        "images": [{"id": 1, "file_name": "a.png", "width": 8, "height": 6}],
        "categories": [{"id": 1, "name": "person"}, {"id": 18, "name": "dog"}],
    }
    files = {f"annotations/{k}_train2014.json": json.dumps(shared | {"annotations": [v]}) for k, v in notes.items()}
    (path := (tmp_path if named else folder) / "annotations_trainval2014.zip").write_bytes(zipped(files))
    import_corpus(folder, tmp_path / "corpus", boxes=[path] * named)
    assert Corpus(tmp_path / "corpus").table("objects")["names"].to_pylist() == [["dog"]]


@pytest.mark.parametrize(("given", "nearest"), [("CC0", "cc0-1.0"), ("Apache2", "apache-2.0")])
def test_a_licence_that_the_hub_lacks_is_refused_with_the_nearest(folder, tmp_path, given, nearest):
    (folder / "q.csv").write_text(lines(*ROWS))
    with pytest.raises(KddaugError, match=f"Did you mean {nearest}"):
        import_corpus(folder, tmp_path / "corpus", license=given)


def on_the_hub(hub, files):
    hub.repos["dataset", name := f"lab/d{uuid.uuid4().hex[:8]}"] = repo = Repo(private=False)
    repo.commit(files)
    return name


PICTURES = {"a.png": png("red"), "b.png": png("blue")}
NAMING = csv_text(["file_name", "question", "answer"], [(f"{i}.png", q, a) for i, q, a in ROWS]).encode()
REPOS = {
    "zipped folder": {"train.zip": zipped(PICTURES | {"metadata.csv": NAMING})},
    "zipped csv": {"train.zip": zipped({"train.csv": NAMING}), **PICTURES},
    "csv and pictures": {"train.csv": NAMING, **PICTURES},
    "csv and archive": {"train.csv": NAMING, "images.zip": zipped(PICTURES)},
    "csv among pictures": {"train.csv": NAMING} | {f"train/{name}": content for name, content in PICTURES.items()},
    "json and pictures": {"train.jsonl": "\n".join(map(json.dumps, RECORDS)).encode(), **PICTURES},
}


@pytest.mark.parametrize("layout", REPOS)
def test_a_hub_dataset_keeps_the_pictures_that_its_repo_holds(hub, tmp_path, layout):
    assert imported(on_the_hub(hub, REPOS[layout]), tmp_path / "corpus") == ROWS
    assert PictureStore(Corpus(tmp_path / "corpus"))["b"].getpixel((0, 0)) == (0, 0, 255)


def test_a_hub_archive_keeps_its_splits_and_reaches_no_file_outside_its_own_download(hub, tmp_path):
    (outside := tmp_path / "outside.png").write_bytes(png("green"))
    cached = hf_hub_download(on_the_hub(hub, {"other.png": png("green")}), "other.png", repo_type="dataset")
    names = ["a.png", "b.png", outside, "../" * 30 + str(outside), cached]
    files = {"train/a.png": png("red"), "test/b.png": png("blue")}
    for split in ("train", "test"):
        files[f"{split}/metadata.csv"] = csv_text(
            ["file_name", "question", "answer"], [(n, "Why?", "x") for n in names]
        )
    assert imported(on_the_hub(hub, {"data.zip": zipped(files)}), tmp_path / "corpus") == [("a", "Why?", "x")]
    assert PictureStore(Corpus(tmp_path / "corpus")).images == ["a", "b"]


@pytest.mark.parametrize(
    "tables",
    [
        {"questions.csv": lines(*ROWS[:2]), "holdout.csv": lines(ROWS[2])},
        {"questions.csv": lines(*ROWS[:2], ("holdout/b.png", *ROWS[2][1:]))},
    ],
)
def test_held_out_rows_that_datasets_would_call_train_stay_held_out(hub, folder, tmp_path, tables):
    repo = on_the_hub(hub, {name: text.encode() for name, text in tables.items()})
    assert imported(repo, tmp_path / "corpus", "test", images=folder) == ROWS[2:]
