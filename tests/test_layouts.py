"""Each way of keeping questions gives the rows that a plain table does."""

import base64
import csv
import datetime
import io
import json
import os
from collections import Counter

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from kddaug_hf import Corpus, KddaugError, import_corpus
from kddaug_hf.cli.main import main
from kddaug_hf.corpus.pictures import PictureStore
from kddaug_hf.readers.formats import READERS
from kddaug_hf.readers.layout import find_layout
from kddaug_hf.readers.prompts import Prompt, bare_answer, parse_prompt
from kddaug_hf.readers.source import read_rows
from kddaug_hf.readers.source_pictures import SourcePictures
from kddaug_hf.settings.importing import SOURCE_FORMATS, ImportSettings

ROWS = [("a", "What color is the kite?", "green"), ("a", "How many jars?", "3"), ("b", "Is the gate open?", "yes")]
BY_PICTURE = {"a": [row[1:] for row in ROWS[:2]], "b": [ROWS[2][1:]]}
COLORS = {"a": (255, 0, 0), "b": (0, 0, 255)}


def png(name, size=(8, 6)):
    Image.new("RGB", size, COLORS[name]).save(content := io.BytesIO(), "PNG", compress_level=0)
    return content.getvalue()


def encoded(name, size=(8, 6)):
    return base64.b64encode(png(name, size)).decode()


def sheet(rows, **options):
    csv.writer(text := io.StringIO(), **options).writerows(rows)
    return text.getvalue()


def lines(records):
    return "\n".join(map(json.dumps, records))


def workbook(formats=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        page = book.create_sheet(title)
        for row in rows:
            page.append(row)
        for cell, number_format in dict(formats).items():
            page[cell].number_format = number_format
    book.save(content := io.BytesIO())
    return content.getvalue()


def parquet(records):
    pq.write_table(pa.Table.from_pylist(records), content := io.BytesIO())
    return content.getvalue()


@pytest.fixture
def read(tmp_path):
    """Write the files beside the pictures a and b, and read them."""

    def read(files, **options):
        if not any(name.endswith(".png") for name in files):
            files = files | {f"pics/{name}.png": png(name) for name in COLORS}
        for name, content in files.items():
            (path := tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
            content = json.dumps(content, indent=1) if isinstance(content, list | dict) else content
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        settings = ImportSettings(**options)
        layout = find_layout(tmp_path / "source", settings)
        return read_rows(layout, SourcePictures(layout), settings)

    return read


def values(source, *columns, split="train"):
    return list(
        zip(
            *source.splits[split].select(columns or ["image_id", "question", "answer"]).to_pydict().values(),
            strict=True,
        )
    )


def chat(turns, role="role", text="content", roles=("user", "assistant"), mark="<image>\n"):
    messages = [{role: who, text: said} for turn in turns for who, said in zip(roles, turn, strict=True)]
    messages[0][text] = mark + messages[0][text]
    return messages


def parts(turns, picture):
    messages = [{"role": m["role"], "content": [{"type": "text", "text": m["content"]}]} for m in chat(turns, mark="")]
    messages[0]["content"].insert(0, picture)
    return [{"role": "system", "content": "You are helpful."}, *messages]


def each(record):
    return [record(name, turns) for name, turns in BY_PICTURE.items()]


def qas(turns):
    return [{"question": question, "answer": answer} for question, answer in turns]


def task(name, turns):
    results = [
        {"from_name": f"r{n}", "to_name": f"q{n}", "value": {"text": [answer]}} for n, (_, answer) in enumerate(turns)
    ]
    data = {"image": f"/data/local-files/?d=pics/{name}.png"} | {f"q{n}": turn[0] for n, turn in enumerate(turns)}
    skipped = {"was_cancelled": True, "result": [results[0] | {"value": {"text": ["wrong"]}}]}
    return {"id": 1, "data": data, "annotations": [skipped, skipped, {"result": results}]}


LAYOUTS = {
    "conversations": {
        "from and value": {
            "d.json": each(
                lambda i, t: {"id": 7, "image": f"{i}.png", "conversations": chat(t, "from", "value", ("human", "gpt"))}
            )
        },
        "a picture listed for each turn": {
            "d.json": each(lambda i, t: {"images": [f"{i}.png"] * len(t), "messages": chat(t)})
        },
        "a picture inside the text": {
            "d.json": each(
                lambda i, t: {"conversations": chat(t, "from", "value", mark=f"Picture 1: <img>pics/{i}.png</img>\n")}
            )
        },
        "a picture among the parts": {
            "d.jsonl": lines(each(lambda i, t: {"messages": parts(t, {"type": "image", "image": f"file://{i}.png"})}))
        },
        "an address among the parts": {
            "d.jsonl": lines(
                each(
                    lambda i, t: {
                        "messages": parts(
                            t, {"type": "image_url", "image_url": {"url": f"https://host.invalid/{i}.png?size=1"}}
                        )
                    }
                )
            )
        },
        "history": {
            "d.jsonl": lines(
                each(lambda i, t: {"query": t[-1][0], "response": t[-1][1], "history": t[:-1], "images": [i]})
            )
        },
        "instruction": {
            "d.json": [{"instruction": f"<image>{q}", "input": "", "output": a, "images": [i]} for i, q, a in ROWS]
        },
        "prompt and completion": {
            "d.parquet": parquet(
                [
                    {
                        "images": [{"bytes": png(i), "path": f"{i}.png"}],
                        "prompt": chat([(q, a)])[:1],
                        "completion": chat([(q, a)])[1:],
                    }
                    for i, q, a in ROWS
                ]
            )
        },
        "a solution beside": {
            "d.jsonl": lines(
                {"image": i, "messages": chat([(q, a)])[:1], "solution": f"<think>Hm.</think><answer> {a} </answer>"}
                for i, q, a in ROWS
            )
        },
        "both sides in a record": {
            "d.json": each(
                lambda i, t: {
                    "images": [i],
                    "texts": [{"user": f"{q}\nBe succinct.", "assistant": f"{a}."} for q, a in t],
                }
            )
        },
        "in a cell": {"d.csv": sheet([["image", "messages"], *each(lambda i, t: [i, json.dumps(chat(t))])])},
    },
    "nested": {
        "under the picture's id": {"d.json": [{"id": "c", "qas": []}, *each(lambda i, t: {"id": i, "qas": qas(t)})]},
        "under images": {
            "d.json": {"version": 1, "images": each(lambda i, t: {"filename": f"{i}.png", "qa_pairs": qas(t)})}
        },
        "keyed by picture": {"d.json": {f"{i}.png": qas(t) for i, t in BY_PICTURE.items()}},
        "side by side": {
            "d.jsonl": lines(
                each(lambda i, t: {"image": i, "questions": [q for q, _ in t], "answers": [a for _, a in t]})
            )
        },
        "pairs": {"d.json": each(lambda i, t: {"image": i, "qa": t})},
        "a file for each picture": {f"{i}.json": {"image": f"{i}.png", "qa": qas(t)} for i, t in BY_PICTURE.items()},
    },
    "wide": {
        "columns": {
            "d.csv": sheet(
                [
                    ["id", "image", "Question 1", "Answer 1", "Question 2", "Answer 2"],
                    *each(lambda i, t: [1, i, *sum(t, ())]),
                ]
            )
        }
    },
    "label-studio": {"tasks": {"d.json": each(task)}},
    "linked": {
        "answers in another file": {
            "train_questions.json": {
                "questions": [{"id": n, "img_id": i, "question": q} for n, (i, q, _) in enumerate(ROWS)]
            },
            "train_answers.json": {
                "answers": [{"id": 9 - n, "question_id": n, "answer": ROWS[n][2]} for n in (2, 0, 1)]
            },
            "train_predictions.json": [{"question_id": n, "answer": "wrong"} for n in range(3)],
        },
        "file names in another list": {
            "d.json": {
                "images": [{"id": i, "file_name": f"pics/{i}.png"} for i in "ab"],
                "annotations": [{"image_id": i, "question": q, "answer": a} for i, q, a in ROWS],
            }
        },
    },
    "headerless": {
        "bars": {"d.txt": sheet(ROWS, delimiter="|"), "README.txt": "Why? Caf\xe9".encode("cp1252")},
        "a topic before the question": {
            "d.txt": sheet([(n, i, "topic", q, a) for n, (i, q, a) in enumerate(ROWS)], delimiter="\t")
        },
        "lists": {"questions.json": [[q, a, i] for i, q, a in ROWS]},
        "a workbook": {"d.xlsx": workbook(Sheet1=ROWS)},
    },
    "table": {
        "keyed": {
            "d.json": {
                str(n): {"Image_ID": f"{i}.PNG", "Question": q, "Ground_Truth": a} for n, (i, q, a) in enumerate(ROWS)
            }
        },
        "keyed under a name": {
            "d.json": {"data": {str(n): {"img": i, "question": q, "answer": a} for n, (i, q, a) in enumerate(ROWS)}}
        },
        "a data frame's columns": {
            "d.json": {
                name: {str(n): row[i] for n, row in enumerate(ROWS)}
                for i, name in enumerate(["image", "question", "answer"])
            }
        },
        "text and label": {"d.json": lines({"image": i, "text": q, "label": a} for i, q, a in ROWS)},
        "instructions": {
            "d.jsonl": lines(
                {"image": i, "question": f"<image>\n{q} Please answer with one word.", "answer": a} for i, q, a in ROWS
            )
        },
        "a model's response beside": {
            "d.jsonl": lines({"image": i, "query": q, "answer": a, "response": "wrong"} for i, q, a in ROWS)
        },
        "weights": {
            "d.json": [
                {"image": i, "question": q, "label": {"ids": ["wrong", a], "weights": [0.3, 1]}} for i, q, a in ROWS
            ]
        },
        "a workbook with a title": {
            "d.xlsx": workbook(
                Notes=[["Ask Kim"]],
                Data=[
                    [None, "Kites"],
                    [],
                    [None, "Image", "Question", "Answer"],
                    *([None, i, q, int(a) if a.isdigit() else a] for i, q, a in ROWS),
                ],
            )
        },
        "a workbook and its saved copy": {
            "d.xlsx": workbook(S=[["image", "question", "answer"], *ROWS]),
            "d.csv": sheet([["image", "question", "answer"], *ROWS]),
        },
    },
    "vqa": {
        "ids with endings": {
            "questions.json": {
                "questions": [
                    {"question_id": n, "image_id": f"{i}.png", "question": q} for n, (i, q, _) in enumerate(ROWS)
                ]
            },
            "annotations.json": {
                "annotations": [
                    {"question_id": n, "image_id": f"{i}.png", "answers": [a]} for n, (i, _, a) in enumerate(ROWS)
                ]
            },
        }
    },
}


@pytest.mark.parametrize(("reader", "name"), [(reader, name) for reader in LAYOUTS for name in LAYOUTS[reader]])
def test_every_layout_gives_the_same_rows(read, reader, name):
    source = read(LAYOUTS[reader][name])
    assert values(source) == ROWS
    assert values(source, "label_source", "choices", "context") == [("human", None, None)] * 3
    assert [used["reader"] for used in source.reading["readers"]] == [reader]
    assert len(set(values(source, "question_id"))) == 3
    assert values(read({}, format=reader)) == ROWS


def test_format_overrules_the_reader_or_says_why_it_cannot(read):
    assert ("vqa", *READERS) == SOURCE_FORMATS
    files = {"d.json": [{"image": "a", "question": "Why?", "answer": "x", "messages": chat([("How?", "y")])}]}
    assert values(read(files)) == [("a", "Why?", "x")]
    assert values(read(files, format="conversations")) == [("a", "How?", "y")]
    with pytest.raises(KddaugError, match="not laid out as --format wide expects, but as --format table"):
        read(files, format="wide")


def test_base64_pictures_of_any_size_are_stored_once_and_the_csv_limit_is_left_alone(tmp_path):
    cells = [encoded("a", (300, 300)), "0", "data:image/png;base64," + encoded("b")]
    rows = [(n, cell, *row[1:]) for n, (cell, row) in enumerate(zip(cells, ROWS, strict=True))]
    (tmp_path / "d.tsv").write_text(sheet([["index", "image", "question", "answer"], *rows], delimiter="\t"))
    limit = csv.field_size_limit()
    import_corpus(tmp_path / "d.tsv", tmp_path / "corpus")
    corpus = Corpus(tmp_path / "corpus")
    pixels = [PictureStore(corpus)[image].getpixel((0, 0)) for image in corpus.table()["image_id"].to_pylist()]
    assert pixels == [COLORS[row[0]] for row in ROWS]
    assert (len(PictureStore(corpus).images), csv.field_size_limit()) == (2, limit)


def test_turns_without_one_picture_and_rows_in_another_language_are_counted(read):
    turns = [("Why?", "x"), ("<image>And which is red?", "y")]
    source = read(
        {
            "d.json": [
                {"images": ["a", "b"], "messages": chat(turns)},
                {"messages": chat(turns[:1], mark="")},
                {
                    "images": ["b"],
                    "messages": chat([("\u95e8\u5f00\u7740\u5417\uff1f", "x"), ("Tell me all.", "x" * 2001)]),
                },
            ]
        }
    )
    assert values(source) == [("a", "Why?", "x")]
    reasons = ["several pictures", "no picture", "a question in another language", "a reply of over 2,000 characters"]
    assert +source.left_out == Counter(reasons)


def test_what_the_first_records_lack_is_still_read(read):
    stubs = [{"id": number, "active": False} for number in range(60)]
    chats = [{"messages": chat([("Why?", "x")], mark="")}] * 60 + [{"image": "a", "messages": chat([ROWS[0][1:]])}]
    source = read(
        {
            "train.json": chats,
            "validate.json": [{"image": "a", "qas": [{"answer": "x"}, *qas([ROWS[1][1:]])]}],
            "test_questions.json": [*stubs, dict(zip(HEADER, ROWS[2], strict=True))],
        }
    )
    assert [row for split in source.splits for row in values(source, split=split)] == ROWS
    assert +source.left_out == {"no picture": 60, "no question": 61}


def test_a_line_that_comes_with_every_question_is_no_context(read):
    def record(number):
        opening = "The patient is 60." if number == 0 else "You are a radiologist."
        return {"image": f"{number}.png", "messages": chat([(f"{opening}\nIs there a mass?", "no")])}

    contexts = values(read({"d.json": [record(number) for number in range(21)]}), "context")
    assert contexts == [("The patient is 60.",), *[(None,)] * 20]


KITE, OPTIONS = "What color is the kite?", ["red", "green", "pale blue"]


@pytest.mark.parametrize(
    ("text", "prompt"),
    [
        (
            f"{KITE}\nWhen the provided information is insufficient, respond with 'Unanswerable'.\nKeep it brief.",
            Prompt(KITE),
        ),
        (f"Based on the image, respond to this question with a short answer: {KITE} Short answer:", Prompt(KITE)),
        (f"<|vision_start|><|image_pad|><|vision_end|>{KITE} Yes or no.", Prompt(KITE)),
        ("What is shown in <image 1>?", Prompt("What is shown in the image?")),
        ("How tall is it? Answer in metres.", Prompt("How tall is it? Answer in metres.")),
        ("The answer is no. Is that right?", Prompt("The answer is no. Is that right?")),
        ("Is it vitamin A. or vitamin B.?", Prompt("Is it vitamin A. or vitamin B.?")),
        (f"It is noon.\nLook up.\n{KITE}\nOCR: SALE", Prompt(KITE, "It is noon.\nLook up.\nOCR: SALE")),
        (
            f"Context: N/A\nQuestion: {KITE}\nChoices:\nA. red\nB. green\nC. pale blue\nAnswer with the letter.",
            Prompt(KITE, None, OPTIONS),
        ),
        (
            "Hint: Please answer the question and provide the correct option letter, e.g., A, B, C, D, at the end."
            f"\nQuestion: {KITE}\nChoices:\n(A) red\n(B) green\n(C) pale blue",
            Prompt(KITE, None, OPTIONS),
        ),
        (f"{KITE}\nOptions: A: red, B: green, C: pale blue", Prompt(KITE, None, OPTIONS)),
        (
            f"{KITE} (a) red (b) green (c) pale blue. Answer with the option's letter from the given choices directly.",
            Prompt(KITE, None, OPTIONS),
        ),
        (
            f"{KITE}\nMake your selection from the four choices given to correctly answer the question."
            "\nOptions: red, green, pale blue.",
            Prompt(KITE, None, OPTIONS),
        ),
        (
            "Pick the right option.\nA. No answer.\nB. E. coli",
            Prompt("Pick the right option.", None, ["No answer.", "E. coli"]),
        ),
    ],
)
def test_a_prompt_is_taken_apart_and_loses_only_stock_text(text, prompt):
    assert parse_prompt(text, is_for_chat=True) == prompt


@pytest.mark.parametrize(
    "reply", ["Answer: 3", "I count.\nFinal answer: 3", "<think>Hm.</think>\n3", "So $\\boxed{3}$."]
)
def test_a_reply_loses_its_tags(reply):
    assert bare_answer(reply, is_for_chat=True) == "3"


DIGITS = ["1", "2", "3"]


def asked(keys, choices=OPTIONS, column="answer", **fields):
    return {"d.json": [{"image": "a", "question": KITE, "choices": choices, column: key} | fields for key in keys]}


def inline(options, key):
    return {"d.json": [{"image": "a", "question": KITE + options, "answer": key}]}


def in_columns(names, keys, column="answer"):
    return {"d.csv": sheet([["image", "question", *names, column], *(["a", KITE, *OPTIONS, key] for key in keys)])}


@pytest.mark.parametrize(
    ("files", "choices", "answers"),
    [
        (asked([1, 2]), OPTIONS, OPTIONS[1:]),
        (asked([1, 3]), OPTIONS, OPTIONS[::2]),
        (asked([1, 2], DIGITS), DIGITS, ["2", "3"]),
        (asked(["1", "2"], DIGITS), DIGITS, ["1", "2"]),
        (asked([1], column="correct_choice_idx", direct_answers=["lime"] * 10), OPTIONS, ["green"]),
        (asked(["(B)", "c", "Green.", "A. red"]), OPTIONS, ["green", "pale blue", "green", "red"]),
        (asked(["A"], ["B", "A"]), ["B", "A"], ["A"]),
        (asked(["B"], ["A. red", "B. green"]), OPTIONS[:2], ["green"]),
        (asked(["B"], {"B": "green", "A": "red"}), OPTIONS[:2], ["green"]),
        (asked(["green"], ["red", "blue"]), ["blue", "green", "red"], ["green"]),
        (asked([["B"]], column="answers"), OPTIONS, ["green"]),
        (inline("\nA.1\nB.2\nC.3", "B"), DIGITS, ["2"]),
        (inline("\na. red\nb. green", "b"), OPTIONS[:2], ["green"]),
        (inline("\nA - red\nB - green", "B"), OPTIONS[:2], ["green"]),
        (inline("\nOptions:\n1. red\n2. green", 2), OPTIONS[:2], ["green"]),
        (asked(["B"], repr(OPTIONS)), OPTIONS, ["green"]),
        (in_columns("ABC", "BC"), OPTIONS, OPTIONS[1:]),
        (in_columns(["Option A", "Option B", "Option C"], ["green"], "Correct answer"), OPTIONS, ["green"]),
        (in_columns(["answer1", "answer2", "answer3"], "13", "correct_option"), OPTIONS, OPTIONS[::2]),
        (in_columns(["choice0", "choice1", "choice2"], "1", "label"), OPTIONS, ["green"]),
        (
            {"d.json": [{"image": "a", "messages": chat([(f"{KITE}\nA. B\nB. A", "The answer is A.")])}]},
            ["B", "A"],
            ["B"],
        ),
        (
            {"d.json": [{"image": "a", "question": f"{KITE}\nOptions: A: red, B: green", "answer": "B"}]},
            OPTIONS[:2],
            ["green"],
        ),
    ],
)
def test_the_answer_to_multiple_choice_is_the_options_text(read, files, choices, answers):
    rows = values(read(files), "question", "choices", "answer", "human_answers")
    assert rows == [(KITE, choices, answer, [answer]) for answer in answers]


def test_a_hint_is_context_and_naming_the_key_keeps_the_choices(read):
    assert values(read(asked([0], hint="It is noon.")), "context") == [("It is noon.",)]
    files = {"d.json": [{"image": "a", "question": KITE, "options": OPTIONS, "key": "B", "said": ["lime"] * 2}]}
    assert values(read(files, answer_column="key"), "answer", "choices") == [("green", OPTIONS)]
    assert values(read(files, answer_column="said"), "answer", "choices") == [("lime", None)]


def test_a_picture_in_a_folder_named_by_its_record_is_found(read):
    records = {name: {"question": "Why?", "answer": "x", "image": "image.png"} for name in "ab"}
    source = read({"d.json": records, **{f"pics/{name}/image.png": png(name) for name in "ab"}})
    assert len(set(values(source, "image_id"))) == 2


HEADER = ["image", "question", "answer"]
TRAIN, TEST = sheet([HEADER, *ROWS[:2]]), sheet([HEADER, ROWS[2]])
IN_FOLDERS = {"Train_Images/a.png": png("a"), "test/b.png": png("b")}


def with_column(name, *cells):
    return {"d.csv": sheet([[*HEADER, name], *([*row, cell] for row, cell in zip(ROWS, cells, strict=True))])}


@pytest.mark.parametrize(
    ("files", "options"),
    [
        (with_column("group", "train", "Train", "test"), {}),
        (with_column("phrase_type", "free", "para", "test_para"), {}),
        (with_column("is_test", "False", "0", "TRUE"), {}),
        (with_column("batch", "old", "", "held-out"), {"split_column": "batch"}),
        ({"d.csv": sheet([HEADER, *ROWS]), **IN_FOLDERS}, {}),
        (
            {
                "d.csv": sheet(
                    [HEADER, *(("/x/test/train/a.png", *row[1:]) for row in ROWS[:2]), ("test\\b.png", *ROWS[2][1:])]
                )
            },
            {},
        ),
        ({"d.csv": sheet([HEADER, *ROWS]), "lists/test.txt": "b.png\n"}, {}),
        ({"d.csv": sheet([HEADER, *ROWS]), "splits.json": {"train": ["a"], "test": ["b"]}}, {}),
        (
            {
                "d.json": [
                    dict(zip(HEADER, row, strict=True), notes={"split": {"a": "train", "b": "test"}[row[0]]})
                    for row in ROWS
                ]
            },
            {},
        ),
        ({"d.csv": TRAIN, "holdout.csv": TEST}, {}),
        ({"train.csv": TRAIN, "test.xlsx": workbook(S=[HEADER, ROWS[2]])}, {}),
        ({"d.xlsx": workbook(Test=[HEADER, ROWS[2]], Training=[HEADER, *ROWS[:2]])}, {}),
        (
            {
                "d.json": {
                    "data": [dict(zip(HEADER, row, strict=True)) for row in ROWS[:2]],
                    "test": [dict(zip(HEADER, ROWS[2], strict=True))],
                }
            },
            {},
        ),
        (
            {
                "test.csv": TEST,
                "train_questions.json": [{"question_id": n, "image_id": "a", "question": ROWS[n][1]} for n in (0, 1)],
                "train_annotations.json": [
                    {"question_id": n, "image_id": "a", "answers": [ROWS[n][2]]} for n in (0, 1)
                ],
            },
            {},
        ),
    ],
)
def test_test_rows_stay_test_rows(read, files, options):
    source = read(files, **options)
    assert {split: values(source, split=split) for split in source.splits} == {"train": ROWS[:2], "test": ROWS[2:]}


def test_a_split_column_is_found_though_its_test_rows_come_last(read):
    records = [{"image": "a", "question": f"Is the count {n}?", "answer": "x"} | {"kind": "train"} for n in range(1200)]
    source = read({"d.jsonl": lines([*records, records[0] | {"kind": "test", "image": "b"}])})
    assert {split: len(rows) for split, rows in source.splits.items()} == {"train": 1200, "test": 1}


@pytest.mark.parametrize(
    ("files", "options"),
    [
        (with_column("Set", "Base", "Base", "Jungle"), {}),
        (with_column("object", "train", "bus", "test tube"), {}),
        (with_column("split", "7-10", "4-6", "7-10"), {"split_column": "none"}),
        ({"train.csv": with_column("origin", "train2014", "train2014", "val2014")["d.csv"]}, {}),
        ({"d.csv": sheet([HEADER, *ROWS]), "test/a.png": png("a"), "test/b.png": png("b")}, {}),
        ({"d.csv": sheet([HEADER, *ROWS]), "train/a.png": png("a"), "blood test/b.png": png("b")}, {}),
        ({"kitchen.csv": TRAIN, "yard.csv": TEST}, {"train_split": "train"}),
        ({"part-1.csv": TRAIN, "part-2.csv": TEST}, {}),
    ],
)
def test_a_word_that_only_looks_like_a_split_moves_no_row(read, files, options):
    assert values(read(files, **options)) == ROWS


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (with_column("batch", "old", "new", "test"), "--split-column batch"),
        (with_column("is_valid", "1", "1", "0"), "may mark the validation rows"),
        ({"test.csv": with_column("split", "train", "test", "test")["d.csv"]}, "named as a test file"),
        ({"d.csv": TRAIN, "unseen.csv": TEST}, "some may hold the test rows"),
        ({"train.csv": TRAIN, "test.csv": "image,Frage,answer\nb,Name it,x\n"}, "no column of questions"),
        ({"train.csv": TRAIN, "test.tar.gz": ""}, "may hold the test split"),
        ({"train.csv": TRAIN, "test.ods": ""}, "Save it as xlsx or CSV"),
        ({"train.csv": TRAIN, "test.xlsx": "cut"}, "cannot be read as a workbook"),
        (in_columns(["answer1", "answer2", "answer3"], "12", "label"), "from 0 or from 1"),
        (asked(["red", "red", "pink"]), "record 3: the answer `pink` is none of its options"),
        (asked([0, 1, "n/a"]), "record 3: the answer `n/a` is none of its options"),
        ({"d.json": [{"image": "a", "messages": chat([("Why?", "x")], roles=("user", "doctor"))}]}, "role `doctor`"),
        ({"d.xlsx": workbook(S=[HEADER, {"XFD": "far"}])}, "past column 1,000"),
        ({"d.txt": "a|Why?|x|y\n"}, "answers may be in column 3 or 4"),
        ({"d.json": [{"image": "a", "questions": ["Why?", "How?"], "answers": ["x"]}]}, "not as many answers"),
        (
            {"d.xlsx": workbook(S=[HEADER, ["a", "How old?", datetime.date(2025, 3, 4)]], formats={"C2": "d-mmm"})},
            "row 2: `answer` holds the date",
        ),
        (
            {"d.json": [{"image": "a", "question": "Why?", "answer": "x", "label_source": "gpt"}]},
            "`label_source` is `gpt`",
        ),
    ],
)
def test_a_doubtful_source_is_refused_with_its_cause(read, files, cause):
    with pytest.raises(KddaugError, match=cause):
        read(files)


def test_a_folder_that_cannot_be_listed_stops_the_import(read, monkeypatch):
    def scandir(path, real=os.scandir):
        if str(path).endswith("/test"):
            raise PermissionError(13, "Permission denied", path)
        return real(path)

    monkeypatch.setattr(os, "scandir", scandir)  # Permissions do not bind root.
    with pytest.raises(KddaugError, match="test cannot be read"):
        read({"train/d.csv": TRAIN, "test/d.csv": TEST})


def test_a_workbooks_numbers_are_read_as_it_shows_them(read):
    cells = {"0.00": 1.5, "0%": 0.5, "000": 7, "General": 0.1 + 0.2, "h:mm": datetime.time(9, 5), '"$"#,##0': 1200}
    rows = [["a", f"What is number {n}?", value] for n, value in enumerate(cells.values())]
    content = workbook({f"C{n}": shown for n, shown in enumerate(cells, 2)}, S=[HEADER, *rows])
    assert [row[2] for row in values(read({"d.xlsx": content}))] == ["1.50", "50%", "007", "0.3", "9:05", "$1,200"]


def test_a_models_label_is_never_read_as_a_persons(read):
    header = ["image_id", "question", "answer", "confidence", "method", "source_question_id"]
    rows = [["a", "Which sign?", "'+|-", "0,5", "what", "7"], ["b", "Why?", "x", "", "human", ""]]
    source = read({"d.csv": sheet([header, *rows], delimiter=";")})
    columns = ("answer", "method", "confidence", "source_question_id", "human_answers", "labels")
    assert values(source, *columns) == [
        ("+|-", "what", 0.5, "7", None, ["+|-"]),
        ("x", "human", None, None, ["x"], None),
    ]
    assert values(source, "label_source") == [(None,), ("human",)]


def test_an_edited_turn_keeps_its_origin_but_not_its_soft_label(read):
    entry = {"question": "Why?", "answer": "x", "labels": ["x", "y"], "scores": [0.75, 0.25], "confidence": 0.5}
    entry |= {"method": "other", "label_source": "teacher"}
    turns = [[("Why?", "x")], [("Why?", "z")], [("Why?", "x"), ("How?", "z")]]
    source = read({"d.json": [{"image": "a", "messages": chat(edited), "provenance": [entry]} for edited in turns]})
    same, changed = ("x", "teacher", [0.75, 0.25], 0.5), ("z", "teacher", [1], None)
    assert values(source, "answer", "label_source", "scores", "confidence") == [same, changed, same, changed]


def test_the_summary_names_the_reader_columns_and_splits_and_shows_rows(read, tmp_path, capsys):
    read(with_column("group", "train", "train", "test"))
    assert main(["import", str(tmp_path / "source"), "--out", str(tmp_path / "corpus")]) == 0
    text = capsys.readouterr().out
    assert "Read as `table`: question from question; answer from answer; picture from image; split from group" in text
    assert "test: d.csv, by `group`" in text
    assert all(question in text for _, question, _ in ROWS)
