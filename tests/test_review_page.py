"""The review page and the report, in a real browser."""

import base64
import io
import json
import os
import re
import shutil

import pytest
from PIL import Image
from reviewed import stored, write_small_corpus

from kddaug_hf import Corpus, KddaugError, review
from kddaug_hf.report.gallery import gallery
from kddaug_hf.report.thumbnails import thumbnail
from kddaug_hf.reviews.row_keys import read_key
from kddaug_hf.text.questions import question_key
from sources import relabel

HOSTILE = "</script><img src=x onerror=alert(1)><!-- {{ 7*7 }} ${1} `c` &amp;"


@pytest.fixture(scope="module")
def browser():
    if not os.environ.get("CI"):
        pytest.importorskip("playwright")
        if not shutil.which("chromium"):
            pytest.skip("needs Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser):
    """A tab with its own storage. Any error, dialog or request for another file fails the test."""
    faults = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", lambda message: faults.append(message.text))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))
        yield page
    assert faults == []


def open_review(page, corpus, **options):
    """Write the page and open it. Returns its rows, each with its `id`."""
    review(corpus, **options)
    page.goto((corpus / "review.html").as_uri())
    return rows_of(corpus)


def rows_of(corpus):
    rows = json.loads(re.search(r'id="data">(.*?)</script>', (corpus / "review.html").read_text())[1])["rows"]
    return [one | {"id": read_key(one["row_key"], one["question"], "").question_id} for one in rows]


def fix(page, answer):
    page.keyboard.press("f")
    page.keyboard.insert_text(answer)
    page.keyboard.press("Enter")


def save(page, path):
    with page.expect_download() as download:
        page.keyboard.press("s")
    download.value.save_as(path)
    return path


def test_a_review_by_keyboard_outlasts_a_reload_and_a_rerun(page, corpus, tmp_path):
    before = stored(corpus)
    rows = open_review(page, corpus, sample=20, rows=40)
    assert page.inner_text("#question") == rows[0]["question"]
    assert page.evaluate("document.getElementById('picture').decode().then(() => true)")
    page.fill("#reviewer", "kdq")
    page.keyboard.press("Enter")
    page.select_option("#reviewer-kind", "model")
    page.keyboard.type("kdk")
    page.keyboard.press("u")
    fix(page, "mauve")
    page.keyboard.press("ArrowRight")
    page.reload()
    assert page.inner_text("#question") == rows[4]["question"]
    page.keyboard.press("k")
    page.click("nav >> text=Big questions")
    page.keyboard.press("q")
    result = review(corpus, save(page, tmp_path / "decisions.json"))

    precision = result["configs"]["basic"]["review"]["precision"]
    assert (precision["right"], precision["rows"], precision["skipped"]) == (2, 4, 1)
    sentence = "5 rows were reviewed by kdq (a model, so that review is model-labelled); in a random sample of 4, "
    sentence += "the precision before any fix was 50% (95% interval: 15% to 85%; 1 more could not be judged)."
    assert sentence in (corpus / "report.html").read_text()
    assert sentence in (corpus / "README.md").read_text().replace("\\", "")

    for options in ({"seed": 1}, {"seed": 2, "max_rows": 10}):
        relabel(corpus, **options)
        after = stored(corpus)
        assert [after[rows[i]["id"]]["answer"] for i in (0, 2, 4)] == [rows[0]["answer"], "mauve", rows[4]["answer"]]
        assert after[rows[2]["id"]]["label_source"] == "reviewer"
        assert rows[1]["id"] not in after
        assert rows[20]["question_key"] not in {question_key(one["question"]) for one in after.values()}
    assert Corpus(corpus).configs["basic"]["review"]["precision"] == precision | {"of_earlier_run": True}

    # Undoing in the page what was applied already takes it back.
    relabel(corpus)
    page.keyboard.type("uuuuu")
    review(corpus, save(page, tmp_path / "decisions.json"))
    assert {pair: one["answer"] for pair, one in stored(corpus).items()} == {
        pair: one["answer"] for pair, one in before.items()
    }


def test_a_dropped_question_counts_against_each_of_its_sampled_rows(page, corpus, tmp_path):
    rows = open_review(page, corpus, sample=60, rows=60)
    keys = [one["question_key"] for one in rows]
    repeated = next(index for index, key in enumerate(keys) if key in keys[:index])
    first = keys.index(keys[repeated])
    page.keyboard.type("k" * first + "q" + "k" * (repeated - first))
    precision = review(corpus, save(page, tmp_path / "decisions.json"))["configs"]["basic"]["review"]["precision"]
    assert precision["rows"] - precision["right"] == keys[: precision["rows"]].count(keys[first]) >= 2
    assert (precision["right"], precision["skipped"]) == (repeated, 0)

    # The next page goes on with the same sample.
    review(corpus, sample=5)
    assert {one["id"] for one in rows_of(corpus)[:5]} < {one["id"] for one in rows[precision["rows"] :]}


def test_a_source_question_is_dropped_with_its_rewordings(page, tmp_path):
    corpus = write_small_corpus(tmp_path)
    rows = open_review(page, corpus)
    questions = [one["question"] for one in rows]
    assert set(questions) == {"What color is the cat?", "What color is the dog?", "Is the dog asleep?"}
    for _ in range(questions.index("What color is the cat?")):
        page.keyboard.press("ArrowRight")
    page.keyboard.press("a")
    assert page.inner_text("nav") == f"Sample {len(rows) - questions.count('Is the dog asleep?')}/{len(rows)}"
    review(corpus, save(page, tmp_path / "decisions.json"))
    assert {one["question"] for one in stored(corpus).values()} == {"Is the dog asleep?"}


def test_a_conflict_is_settled_in_the_next_page(page, corpus, tmp_path):
    rows = open_review(page, corpus)
    page.keyboard.press("k")
    review(corpus, save(page, tmp_path / "a.json"), reviewer="A")
    page.keyboard.type("ud")
    assert len(review(corpus, save(page, tmp_path / "b.json"), reviewer="B")["conflicts"]) == 1
    assert rows[0]["id"] not in stored(corpus)

    open_review(page, corpus, sample=0)
    assert page.inner_text("#others") == "A: kept. B: dropped."
    key = page.inner_text("#offered button >> nth=-1")[0]
    page.keyboard.press(key)
    answer = re.search("“(.*)”", page.inner_text("#last"))[1]
    assert review(corpus, save(page, tmp_path / "c.json"), reviewer="C")["conflicts"] == []
    assert stored(corpus)[rows[0]["id"]]["answer"] == answer


def test_after_the_sample_come_the_biggest_questions_and_the_closest_calls(corpus):
    review(corpus, sample=3, rows=23)
    rows = rows_of(corpus)
    made = stored(corpus)
    assert [one["part"] for one in rows] == ["sample"] * 3 + ["questions"] * 10 + ["doubtful"] * 10
    sources = {one["question_id"]: question_key(one["question"]) for one in Corpus(corpus).table().to_pylist()}
    keys = [sources[one["source_question_id"]] for one in made.values()]
    unseen = set(keys) - {one["source_key"] for one in rows[:3]}
    assert [keys.count(one["source_key"]) for one in rows[3:13]] == sorted(map(keys.count, unseen))[::-1][:10]
    others = made.keys() - {one["id"] for one in rows[:13]}
    closeness = {pair: made[pair]["scores"][1] / made[pair]["scores"][0] for pair in others if made[pair]["scores"][1:]}
    assert [closeness[one["id"]] for one in rows[13:]] == pytest.approx(sorted(closeness.values())[::-1][:10])


def test_hostile_text_stays_text(page, tmp_path):
    corpus = write_small_corpus(tmp_path, f"Is the dog {HOSTILE}?", HOSTILE)
    rows = open_review(page, corpus)
    position = next(index for index, one in enumerate(rows) if HOSTILE in one["question"])
    for _ in range(position):
        page.keyboard.press("ArrowRight")
    assert page.inner_text("#question") == f"Is the dog {HOSTILE}?"
    page.fill("#reviewer", HOSTILE)
    page.keyboard.press("Enter")
    fix(page, f"<b>{HOSTILE}")
    assert page.locator("img, b").count() == 1
    review(corpus, save(page, tmp_path / "decisions.json"))
    assert stored(corpus)[rows[position]["id"]]["answer"] == f"<b>{HOSTILE}"
    page.goto((corpus / "report.html").as_uri())
    assert f"reviewed by {HOSTILE};" in page.inner_text(".opening")
    assert f"<b>{HOSTILE}" in page.inner_text(".pairs")
    assert page.locator("img, b").count() == 0
    assert not re.search(r"(?<!\\)<(img|/script|b>)", (corpus / "README.md").read_text())


def test_a_damaged_file_changes_nothing(page, corpus, tmp_path):
    rows = open_review(page, corpus)
    page.keyboard.type("dd")
    path = save(page, tmp_path / "decisions.json")
    text = path.read_text()
    before = (corpus / "kddaug.json").read_bytes()
    damages = {
        "not valid JSON": text[:-20],
        "not saved by the review page": "[]",
        "levels deep": "[" * 100_000,
        "does not go with its `row_key`": text.replace(rows[1]["id"], rows[2]["id"]),
        "'burn' is not a decision": text.replace('"drop"', '"burn"'),
        "wrong type": text.replace('"drop"', "[]"),
        "half of a character": text.replace('"reviewer": ""', '"reviewer": "\\ud800"'),
    }
    for message, damaged in damages.items():
        path.write_text(damaged)
        with pytest.raises(KddaugError, match=message):
            review(corpus, path)
    assert (corpus / "kddaug.json").read_bytes() == before


def test_the_page_can_be_used_on_a_phone(page, corpus):
    page.set_viewport_size({"width": 360, "height": 640})
    open_review(page, corpus)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    footer = page.locator("footer").bounding_box()["y"]
    for part in ("picture", "question", "answer", "keep", "drop", "fix", "drop-question", "save"):
        box = page.locator(f"#{part}").bounding_box()
        assert box["x"] + box["width"] <= 360
        assert 0 <= box["y"] < box["y"] + box["height"] <= footer
    page.click("#drop")
    assert page.inner_text("#unsaved") == "(1 new)"


def test_the_reports_gallery_filters(page, augmented):
    page.goto((augmented / "report.html").as_uri())
    page.select_option("[name=method]", "color")
    page.fill("[name=words]", "CIRCLE what")
    rows = gallery(Corpus(augmented), "basic")
    expected = sum(one["method"] == "color" and "circle" in one["question"] for one in rows)
    assert 0 < expected < len(rows)
    assert page.inner_text("output") == f"{expected} of {len(rows)} shown"
    assert page.locator(".pair:visible").count() == expected


def test_an_embedded_picture_has_no_metadata():
    exif = Image.Exif()
    exif[0x013B] = "secret"
    original = io.BytesIO()
    Image.new("RGB", (64, 48)).save(original, "JPEG", comment="secret", exif=exif, xmp=b"secret")
    assert original.getvalue().count(b"secret") == 3
    assert b"secret" not in base64.b64decode(thumbnail(original.getvalue(), 32).base64)
