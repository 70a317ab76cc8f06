import json
import re
import shlex
from functools import partial

import pytest

from kddaug_hf import Corpus, KddaugError, Recipe, augment, evaluate
from kddaug_hf.cli.parser import build_parser
from kddaug_hf.students.kinds import KINDS
from kddaug_hf.transforms import Compose, Rules, select_questions
from sources import ROOT, snippets

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_python_snippets_run_and_give_the_recipes_pairs(corpus, monkeypatch, request):
    monkeypatch.chdir(corpus.parent)
    variables = {}
    for snippet in snippets((ROOT / "docs/python.md").read_text()):
        exec(snippet, variables)
    labelled = variables["labelled"]
    assert sorted(labelled["question_id"]) == sorted(variables["corpus"].dataset("basic")["question_id"])

    variables, known = {}, list(KINDS)
    request.addfinalizer(lambda: KINDS.__setitem__(slice(None), known))
    for snippet in snippets((ROOT / "docs/extending.md").read_text()):
        exec(snippet, variables)
    assert set(variables["guessed"]["counts"]) == {"yes/no"}
    teachers = Corpus("corpus").configs["doubted"]["models"]
    assert [model["name"] for model in teachers] == ["teacher", "Sceptic"]
    counting = [row for row in labelled if row["method"] == "number"]
    assert (
        0 < variables["counted"]["rows"] == sum(len(row["question"].split()) <= 5 for row in counting) < len(counting)
    )
    assert variables["tint_scores"]["yes/no"] > 0 == variables["tint_scores"]["number"]
    record = json.loads((corpus.parent / "bag/training.json").read_text())
    assert variables["scores"]["overall"] == record["scores"][-1]["overall"] > 0
    with pytest.raises(KddaugError, match="is a Bag; name its class with --student"):
        evaluate("bag", "corpus")


def test_a_recipe_may_be_one_function(corpus):
    def count_things(run):
        rows, fit = run.data.rows_with_nouns, partial(Rules, detections=run.detections)
        pairs = run.map_images("compose", Compose(select_questions(rows, fit(rows))[0], rows, fit(rows)))
        return run.label(run.sample(pairs), fit)

    assert augment(corpus, recipe=Recipe("own", count_things), teacher=corpus / "teacher", max_rows=9)["rows"] == 9


def test_every_documented_command_parses():
    commands = [line for page in PAGES for line in re.findall(r"^ *kddaug (.*)$", page.read_text(), re.MULTILINE)]
    assert len(commands) > 15
    for command in commands:
        assert build_parser().parse_args(shlex.split(command, comments=True)).command


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text()):
        assert (page.parent / target).exists()
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in (page.parent / target).read_text().lower().replace(
            "`", ""
        )
