"""The report and the cards."""

import html
import re
import shutil

import pytest
from markdown_it import MarkdownIt

import kddaug_hf
from kddaug_hf import Corpus, KddaugError
from kddaug_hf.report.gallery import gallery
from kddaug_hf.report.summaries import answer_counts, distributions
from sources import SCENES, SPLITS, TINY, relabel, row, run_snippet, write_source

HOSTILE = (
    'Is the dog <script>alert(1)</script> "><img src=x> {{ 7*7 }} {% raw %} **b** [a](http://x.y) | `c` &amp;\n# h?'
)


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hostile")
    splits = {"train": [row(1, HOSTILE, "no", ["dog"], 1), row(2, "Why?", "<b>odd</b>", [], 2)]}
    source = write_source(folder / "source", splits, SCENES)
    kddaug_hf.augment(source, folder / "corpus", recipe="basic", paraphrases=0, credit=HOSTILE, **TINY)
    return folder / "corpus"


def test_a_question_stays_text_in_the_cards(hostile):
    for card, times in ((hostile / "README.md", 2), (hostile / "teacher/README.md", 1)):
        page = MarkdownIt().enable("table").render(card.read_text())
        assert not re.search(r"<(script|img|a |b>|strong>b|code>c<)", page)
        assert html.unescape(page).count(" ".join(HOSTILE.split())) == times


def test_a_question_stays_text_in_the_report(hostile):
    page = (hostile / "report.html").read_text()
    assert (page.count("<script"), page.count("<img"), page.count("<b>")) == (1, 0, 0)
    assert html.unescape(re.search(r"<article.*?<h4>(.*?)</h4>", page, re.DOTALL)[1]) == HOSTILE.replace("\n", " ")


def test_the_report_needs_no_other_file(augmented):
    page = (augmented / "report.html").read_text()
    assert {address[:5] for address in re.findall(r'(?:src|href)="([^"]*)"', page)} == {"data:"}
    assert all(text in page for text in ("already asked of the image", "Audit", "how many", "From image"))


def test_the_gallery_shows_the_boxes_of_the_questions_nouns(augmented):
    corpus = Corpus(augmented)
    rows, original = gallery(corpus, "basic"), {r["question_id"]: r for r in corpus.table().to_pylist()}
    assert len({r["question_id"] for r in rows}) == len(rows) >= 100
    for shown in rows:
        assert {box["name"] for box in shown["boxes"]} == set(shown["nouns"])
        assert shown["source"]["question"] == original[shown["source_question_id"]]["question"]
        assert shown["picture"]


def test_distributions_give_each_answers_share(augmented):
    corpus = Corpus(augmented)
    found = distributions(answer_counts(corpus, "original"), answer_counts(corpus, "basic"))
    kind = next(kind for kind in found if kind["type"] == "how many")
    before, new = (
        [r["answer"] for r in corpus.table(c).to_pylist() if r["question_type"] == "how many"]
        for c in ("original", "basic")
    )
    for bar, answers in zip(kind["bars"], (before, new, before + new), strict=True):
        assert bar["shares"] == pytest.approx([100 * answers.count(a) / len(answers) for a in kind["answers"]])


def test_the_report_opens_with_three_sentences_and_shows_dropped_rows(augmented):
    page, record = (augmented / "report.html").read_text(), Corpus(augmented).configs["basic"]
    added, trust, advice = re.findall("<p>(.*?)</p>", re.search('<div class="panel opening">.*', page)[0])
    assert f"added {record['splits']['train']['rows']:,} model-labelled rows" in added
    assert f"scored {record['audit']['accuracy']:.0f}%" in trust
    assert "<code>kddaug review CORPUS" in advice
    examples = [row for step in record["steps"] for rows in step["examples"].values() for row in rows]
    shown = re.findall("<figure>(.*?)</figure>", page, re.DOTALL)
    assert len(shown) == len(examples) > 0
    for figure, example in zip(shown, examples, strict=True):
        assert example["question"] in figure
        assert ("<img" in figure) == ("image_id" in example)


def test_a_report_replaces_only_a_report(augmented, tmp_path):
    for _ in range(2):
        kddaug_hf.write_report(augmented, tmp_path / "page.html")
    (tmp_path / "page.html").write_text("mine")
    with pytest.raises(KddaugError, match="not written by this command"):
        kddaug_hf.write_report(augmented, tmp_path / "page.html")


def test_a_local_card_has_the_facts_and_its_snippet_runs(corpus, monkeypatch):
    card, config = (corpus / "README.md").read_text(), Corpus(corpus).configs["basic"]
    facts = [
        "license: cc0-1.0",
        "model-labelled",
        "@inproceedings",
        config["models"][0]["revision"],
        "not stated in the source",
    ]
    facts += [f"| {method} | {count:,} |" for method, count in config["counts"].items()]
    facts.append(f"| all | {config['audit']['rows']} | {config['audit']['accuracy']} |")
    assert [fact for fact in facts if fact not in card] == []
    monkeypatch.chdir(corpus)
    assert run_snippet(card)["picture"].size == (192, 192)


def test_licence_and_credit_are_the_sources_or_not_stated(shared_data, tmp_path):
    (tmp_path / "v2").mkdir()
    shutil.copy(shared_data / "vqa2/v2_OpenEnded_mscoco_val2014_questions.json.gz", tmp_path / "v2")
    for source in (tmp_path / "v2", write_source(tmp_path / "cp", SPLITS, None)):
        kddaug_hf.import_corpus(source, tmp_path / f"{source.name}-corpus")
    stated, silent = ((tmp_path / f"{name}-corpus/README.md").read_text() for name in ("v2", "cp"))
    assert all(text in stated for text in ("license: cc-by-4.0", "VQA Team, 2017", "Creative Commons Attribution 4.0"))
    assert "license:" not in silent
    assert "Licence of the data: not stated" in silent


@pytest.mark.parametrize("damage", [lambda card: "Just my words.\n", lambda card: card.replace("tags:", "tags: [", 1)])
def test_a_card_that_a_person_broke_is_kept_as_text(corpus, damage):
    card = corpus / "README.md"
    card.write_text(damage(card.read_text()) + "\nKeep this.\n")
    relabel(corpus, max_rows=3)
    assert card.read_text().count("Keep this.") == card.read_text().count("## Loading") == 1
