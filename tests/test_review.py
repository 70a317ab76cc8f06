"""Applying reviewers' sheets, and what their decisions do to a corpus."""

import csv
import json
import shutil
from datetime import date

import openpyxl
import pyarrow.parquet as pq
import pytest
from datasets import Dataset
from hypothesis import given, settings
from hypothesis import strategies as st
from reviewed import stored, write_small_corpus
from scipy.stats import binomtest

import kddaug_hf
from kddaug_hf import Corpus, KddaugError, review
from kddaug_hf.cli.main import main
from kddaug_hf.demo.world import write_world
from kddaug_hf.exports.sheet import plain_text
from kddaug_hf.reviews.precision import wilson_interval
from kddaug_hf.reviews.transform import Review
from kddaug_hf.reviews.verdicts import reviewer_rows
from kddaug_hf.text.questions import question_key
from sources import TINY, reimport_with_another_question, relabel


@pytest.fixture(scope="module")
def exported(augmented, tmp_path_factory):
    path = tmp_path_factory.mktemp("sheet") / "rows.csv"
    kddaug_hf.export(augmented, "basic", path)
    return path


@pytest.fixture
def sheet(exported):
    """The exported rows, one for each question, so that a decision about one leaves the others alone."""
    return list({row["question"]: row for row in read_sheet(exported)}.values())


@pytest.fixture(scope="module")
def small_corpus(tmp_path_factory):
    return write_small_corpus(tmp_path_factory.mktemp("small"))


def read_sheet(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def apply(corpus, rows, **options):
    path = corpus.parent / "edited.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return review(corpus, path, **options)


def contents(corpus):
    paths = (path for path in corpus.rglob("*") if path.is_file() and ".work" not in path.parts)
    return {path: path.read_bytes() for path in paths}


def edit(sheet):
    """Drop the first row, fix the second, keep the third, and drop the fourth's question."""
    sheet[0]["decision"] = "Drop "
    sheet[1]["answer"] = "mauve"
    sheet[2]["decision"] = "keep"
    sheet[3]["decision"] = "drop question"
    return [row["question_id"] for row in sheet[:4]]


def test_a_sheets_edits_are_applied_though_a_spreadsheet_mangled_it(corpus, sheet, exported):
    before = stored(corpus)
    assert (exported.parent / sheet[0]["image"]).read_bytes().startswith(b"\x89PNG")
    dropped, fixed, _, asked = edit(sheet)
    for row in sheet:
        row["question_id"] = f"{float(row['question_id']):.5E}"
        row["image_id"] += ".0"
    sheet[4]["answer"] = sheet[4]["exported_answer"] = "2-Jan"
    result = apply(corpus, sheet[::-1])

    assert result["decisions"] == {"drop": 1, "fix": 1, "keep": 1, "drop question": 1}
    banned = question_key(before[asked]["question"])
    expected = {
        pair: row for pair, row in before.items() if pair != dropped and question_key(row["question"]) != banned
    }
    label = {"answer": "mauve", "answer_type": "other", "labels": ["mauve"], "scores": [1.0], "confidence": 1.0}
    expected[fixed] = before[fixed] | label | {"label_source": "reviewer"}
    assert list(stored(corpus).values()) == list(expected.values())
    assert len(expected) < len(before) - 2
    record = Corpus(corpus).configs["basic"]
    assert sum(record["counts"].values()) == record["steps"][-1]["rows_out"] == len(expected)
    assert record["review"]["precision"] is None
    assert reviewer_rows(Corpus(corpus)).to_pylist() == [expected[fixed]]

    made = Dataset.from_list(list(before.values()), Review.features)
    assert made.map(Review(Corpus(corpus)), batched=True, batch_size=50).to_list() == list(expected.values())


def test_a_sheet_without_keys_is_matched_by_whole_ids_or_by_image_and_question(corpus, sheet):
    dropped, fixed, *_ = edit(sheet)
    rows = [
        {name: row[name] for name in ("question_id", "image_id", "question", "answer", "decision")} for row in sheet
    ]
    rows[0]["question_id"] = "1.23457E+18"
    rows[1]["image_id"] = ""
    apply(corpus, rows)
    assert dropped not in stored(corpus)
    assert stored(corpus)[fixed]["answer"] == "mauve"
    rows[0]["image_id"] = "0"
    with pytest.raises(KddaugError, match=r"line 2 has no `row_key`, and no new row"):
        apply(corpus, rows)


def test_a_workbooks_dates_are_no_edits(corpus, sheet, tmp_path):
    sheet[0]["answer"] = sheet[0]["exported_answer"] = sheet[0]["image_id"] = date(2020, 1, 2)
    sheet[1]["answer"] = 17
    book = openpyxl.Workbook()
    for cells in [list(sheet[0]), *(list(row.values()) for row in sheet[:3])]:
        book.active.append(cells)
    book.save(tmp_path / "edited.xlsx")
    assert review(corpus, tmp_path / "edited.xlsx")["decisions"] == {"fix": 1}
    assert stored(corpus)[sheet[1]["question_id"]]["answer"] == "17"


@given(st.data())
@settings(max_examples=4)
def test_any_decisions_can_be_taken_back(small_corpus, tmp_path_factory, data):
    corpus = shutil.copytree(small_corpus, tmp_path_factory.mktemp("copy") / "corpus")
    before = Corpus(corpus)
    rows = before.table("basic")
    kddaug_hf.export(corpus, "basic", corpus.parent / "rows.csv")
    edits = st.sampled_from([{}, {"decision": "drop"}, {"decision": "drop source question"}, {"answer": "mauve"}])
    for reviewer in ("A", "B"):
        edited = [row | {"decision": "keep"} | data.draw(edits) for row in read_sheet(corpus.parent / "rows.csv")]
        apply(corpus, edited, reviewer=reviewer)
    apply(corpus, edited, reviewer="B", undo=True)
    review(corpus, reviewer="A", undo=True)
    assert Corpus(corpus).table("basic") == rows
    assert Corpus(corpus).configs.keys() == before.configs.keys()
    assert Corpus(corpus).configs["basic"] | {"splits": None} == before.configs["basic"] | {"splits": None}


def test_decisions_reach_every_config_and_may_leave_one_empty(small_corpus, tmp_path):
    corpus = shutil.copytree(small_corpus, tmp_path / "corpus")
    relabel(corpus, name="newest", max_rows=1)
    kddaug_hf.export(corpus, "newest,basic", tmp_path / "rows.csv")
    rows = read_sheet(tmp_path / "rows.csv")
    assert [row["row_key"].split("/")[1] for row in rows[:2]] == ["newest", "basic"]
    for decided, left in ((rows[1:], 1), (rows[:1], 0)):
        result = apply(corpus, [row | {"decision": "drop"} for row in decided])
        assert [(name, config["rows"]) for name, config in result["configs"].items()] == [
            ("basic", left),
            ("newest", left),
        ]
    review(corpus, reviewer="", undo=True)
    assert (len(stored(corpus)), len(stored(corpus, "newest"))) == (len(rows), 1)


def test_a_later_decision_replaces_the_reviewers_earlier_one(corpus, sheet):
    before = stored(corpus)
    edit(sheet)
    apply(corpus, sheet)
    sheet[0]["decision"] = "keep"
    sheet[1] |= {"answer": sheet[1]["exported_answer"], "decision": "undo"}
    sheet[3]["decision"] = "undo"
    result = apply(corpus, sheet)
    assert list(stored(corpus).values()) == list(before.values())
    assert (result["taken_back"], len(result["conflicts"])) == (2, 1)  # Without names, it may be two people.


def test_reviewers_files_merge_and_conflicts_are_shown(corpus, sheet, capsys):
    other = [dict(row) for row in sheet]
    dropped, fixed, kept, _ = edit(sheet)
    apply(corpus, sheet, reviewer="A")
    other[0]["decision"] = "drop"
    other[2]["answer"] = "teal"
    other[3]["decision"] = "keep"
    other[4]["decision"] = "drop"
    result = apply(corpus, other, reviewer="B", reviewer_kind="model")

    rows = stored(corpus)
    assert rows.keys().isdisjoint([dropped, kept, other[3]["question_id"], other[4]["question_id"]])
    assert rows[fixed]["answer"] == "mauve"  # B's copy still has the old answer, which is no edit.
    assert [(one["question_id"], one["result"]) for one in result["conflicts"]] == [
        (kept, "left out until it is settled"),
        (other[3]["question_id"], "dropped with its question"),
    ]
    assert main(["review", str(corpus), str(corpus.parent / "edited.csv"), "--reviewer", "B"]) == 0
    assert "B: fix (teal)" in capsys.readouterr().out


def test_decisions_outlast_a_push_a_reimport_and_other_rows(corpus, sheet, world, tmp_path):
    dropped, fixed, kept, asked = edit(sheet)
    teacher = shutil.copytree(corpus / "teacher", tmp_path / "teacher")
    apply(corpus, sheet[:3], reviewer="A")
    kddaug_hf.push(corpus, "me/reviewed", "v1")
    kddaug_hf.augment("me/reviewed@v1", tmp_path / "copy", recipe="basic", paraphrases=0, teacher=teacher, name="new")
    assert dropped not in stored(tmp_path / "copy", "new")
    assert stored(tmp_path / "copy", "new")[fixed]["label_source"] == "reviewer"

    reimport_with_another_question(world, corpus)
    relabel(corpus, teacher=teacher, max_rows=3, seed=5)
    rows = stored(corpus)
    assert (len(rows), rows[fixed]["answer"], rows[kept]["answer"]) == (5, "mauve", sheet[2]["answer"])
    # The sheet is older than the rerun, and still applies.
    sheet[4]["answer"] = "teal"
    apply(corpus, sheet, reviewer="A")
    assert stored(corpus)[sheet[4]["question_id"]]["answer"] == "teal"
    assert asked not in stored(corpus)


def test_a_fix_is_not_used_once_its_picture_is_replaced_or_held_out(corpus, sheet, world, tmp_path):
    fixes = list({row["image_id"]: row | {"answer": "mauve"} for row in sheet}.values())
    apply(corpus, fixes)
    source = shutil.copytree(world, tmp_path / "source")
    shutil.copy(source / f"images/{fixes[1]['image_id']}.png", source / f"images/{fixes[0]['image_id']}.png")
    kddaug_hf.import_corpus(source, corpus)
    assert set(reviewer_rows(Corpus(corpus))["image_id"].to_pylist()) == {row["image_id"] for row in fixes[1:]}

    kddaug_hf.subset(corpus, tmp_path / "half", 0.5)
    half = Corpus(tmp_path / "half")
    used = set(reviewer_rows(half)["image_id"].to_pylist())
    assert used == {row["image_id"] for row in fixes[1:]} & set(half.table()["image_id"].to_pylist())
    assert 0 < len(used) < len(fixes) - 1


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ({"decision": "maybe"}, "line 7: 'maybe' is not a decision"),
        ({"decision": "fix"}, "answer is as it was exported"),
        ({"answer": "drop"}, "Move it to `decision`"),
        ({"answer": " "}, "new answer is empty"),
        ({"answer": "\x1b[2Jred"}, "control character"),
        ({"answer": "long " * 500}, "the limit is 2,000"),
        ({"question": "Is it reworded?"}, "does not go with its `row_key`"),
        ({"row_key": ""}, "missing or damaged"),
    ],
)
def test_a_damaged_sheet_changes_nothing(corpus, sheet, damage, message):
    before = contents(corpus)
    edit(sheet)
    sheet[5] |= damage
    with pytest.raises(KddaugError, match=message):
        apply(corpus, sheet)
    assert contents(corpus) == before


def test_a_sheet_of_other_rows_or_without_edits_changes_nothing(corpus, sheet, small_corpus, tmp_path):
    before = contents(corpus)
    with pytest.raises(KddaugError, match="holds no decision"):
        apply(corpus, sheet)
    with pytest.raises(KddaugError, match="the same row as"):
        apply(corpus, [sheet[0] | {"decision": "keep"}, sheet[0] | {"decision": "drop"}])
    for source, config, message in ((small_corpus, "basic", "another corpus"), (corpus, "original", "Edit the source")):
        kddaug_hf.export(source, config, tmp_path / f"{config}.csv", split="train")
        with pytest.raises(KddaugError, match=message):
            apply(corpus, [row | {"decision": "drop"} for row in read_sheet(tmp_path / f"{config}.csv")])
    assert contents(corpus) == before


def test_a_sheet_about_other_pictures_with_the_same_ids_is_refused(corpus, sheet, tmp_path):
    write_world(tmp_path / "other", pictures=80, seed=1)
    kddaug_hf.import_corpus(tmp_path / "other", corpus)
    edit(sheet)
    with pytest.raises(KddaugError, match=r"another corpus.*only 0 of \d+ of its pictures"):
        apply(corpus, sheet)


def test_rows_edited_behind_the_products_back_get_one_answer(corpus, tmp_path):
    path = corpus / "basic/train-00000.parquet"
    pq.write_table(pq.read_table(path).slice(1), path)
    commands = [
        lambda: review(corpus),
        lambda: kddaug_hf.write_report(corpus),
        lambda: kddaug_hf.export(corpus, "basic", tmp_path / "rows.csv"),
        lambda: kddaug_hf.push(corpus, "me/edited", "v1"),
        lambda: kddaug_hf.train(corpus, tmp_path / "model", augmented="basic", **TINY),
    ]
    messages = set()
    for command in commands:
        with pytest.raises(KddaugError, match="kddaug review") as error:
            command()
        messages.add(str(error.value))
    assert len(messages) == 1


def test_text_that_looks_like_a_formula_comes_back_from_a_sheet(tmp_path):
    answers = ["=1+1", "'=1+1", "''@a", "-5", "'tis", "+"]
    rows = [{"image_id": i, "question": "What is it?", "answer": answer} for i, answer in enumerate(answers)]
    (tmp_path / "rows.json").write_text(json.dumps(rows))
    kddaug_hf.import_corpus(tmp_path / "rows.json", tmp_path / "corpus")
    kddaug_hf.export(tmp_path / "corpus", "original", tmp_path / "rows.csv")
    cells = read_sheet(tmp_path / "rows.csv")
    assert [plain_text(row["answer"]) for row in cells] == answers
    assert {cell for row in cells for cell in row.values() if cell.startswith(tuple("=+-@"))} == {"-5"}


def test_a_sheet_imports_back_with_its_provenance(corpus, sheet, tmp_path):
    edit(sheet)
    apply(corpus, sheet)
    kddaug_hf.export(corpus, "basic", tmp_path / "out/rows.csv")
    kddaug_hf.import_corpus(tmp_path / "out/rows.csv", tmp_path / "back")
    columns = ["question_id", "image_id", "question", "answer", "method", "label_source", "labels"]
    back = Corpus(tmp_path / "back")
    assert back.table(columns=columns) == Corpus(corpus).table("basic", columns=columns)
    assert "images" in back.configs


@pytest.mark.parametrize(("right", "rows"), [(0, 1), (7, 10), (63, 100), (100, 100)])
def test_the_interval_is_wilsons(right, rows):
    expected = binomtest(right, rows).proportion_ci(method="wilson")
    assert wilson_interval(right, rows) == pytest.approx((expected.low, expected.high), abs=1e-6)
