import json
import re
import shlex

import pytest

from kddaug_hf import Corpus, KddaugError, evaluate
from kddaug_hf.cli.main import build_parser
from sources import ROOT, snippets

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_python_snippets_run_and_give_the_recipes_pairs(corpus, monkeypatch):
    monkeypatch.chdir(corpus.parent)
    variables = {}
    for snippet in snippets("".join((ROOT / f"docs/{page}.md").read_text() for page in ("python", "extending"))):
        exec(snippet, variables)
    assert sorted(variables["labelled"]["question_id"]) == sorted(variables["corpus"].dataset("basic")["question_id"])
    assert variables["doubted"]["scores"] != variables["labelled"]["scores"]
    teachers = Corpus("corpus").configs["doubted"]["models"]
    assert [model["name"] for model in teachers] == ["teacher", "Sceptic"]
    assert variables["counted"]["counts"] == {"number": list(variables["labelled"]["method"]).count("number")}
    record = json.loads((corpus.parent / "bag/training.json").read_text())
    assert variables["scores"]["overall"] == record["scores"][-1]["overall"] > 0
    with pytest.raises(KddaugError, match="is a Bag; name its class with --student"):
        evaluate("bag", "corpus")


def test_every_documented_command_parses():
    commands = [line for page in PAGES for line in re.findall(r"^ *kddaug (.*)$", page.read_text(), re.MULTILINE)]
    assert len(commands) > 15
    for command in commands:
        assert build_parser().parse_args(shlex.split(command, comments=True)).command


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text()):
        assert (page.parent / target).exists()
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in (page.parent / target).read_text().lower()
