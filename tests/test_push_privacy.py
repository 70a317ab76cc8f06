import base64
import io
import json
import re
import shutil
import uuid
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from datasets import load_dataset
from private_pictures import SECRET, TEXT, jpeg, write_photos

import kddaug_hf
from kddaug_hf import Corpus, KddaugError, push
from kddaug_hf.corpus.manifest import is_outdated, seen_by_models
from kddaug_hf.digests import files_digest
from kddaug_hf.pictures import open_picture

STORED = Path(__file__).parent / "stored/v1"


@pytest.fixture
def repo():
    return f"lab/r{uuid.uuid4().hex[:8]}"


def readable(files):
    """Everything in a version's files, unpacked."""
    tables = (pq.read_table(io.BytesIO(content)) for name, content in files.items() if name.endswith(".parquet"))
    return b"".join([*files.values(), *(repr(table.to_pylist()).encode() for table in tables)])


def test_a_push_holds_each_picture_and_nothing_private(hub, repo, tmp_path):
    corpus = tmp_path / "corpus"
    kddaug_hf.import_corpus(
        write_photos(tmp_path / "source", ["jpeg with profile", "16-bit tiff", "heic with profile"]), corpus
    )
    kddaug_hf.export(corpus, "original", as_config="chat")
    before = (corpus / "kddaug.json").read_text()
    assert TEXT in before
    push(corpus, repo, "v1")
    sent = readable(hub.repos["dataset", repo].files("v1"))
    assert SECRET not in sent
    assert b".photo" not in sent
    assert (corpus / "kddaug.json").read_text() == before

    received = load_dataset(repo, "images", revision="v1", split="train")
    for theirs, ours in zip(received, Corpus(corpus).table("images").to_pylist(), strict=True):
        assert theirs["image"].size == open_picture(ours["image"]["bytes"]).size == (24, 40)

    hub.requests.clear()
    push(corpus, repo, "v2")
    assert not hub.paths("PUT")


def test_a_version_1_corpus_is_cleaned_and_upgraded_and_stays_consistent(hub, repo, tmp_path):
    corpus = shutil.copytree(STORED / "pairs", tmp_path / "corpus")
    path = corpus / "images/train-00000.parquet"
    stored = pq.read_table(path)
    photos = [{"bytes": jpeg(seed=seed), "path": f"{TEXT}/{seed}.jpg"} for seed in range(len(stored))]
    pq.write_table(stored.set_column(1, stored.field(1), pa.array(photos, stored.field(1).type)), path)
    manifest = json.loads((corpus / "kddaug.json").read_text())
    manifest["configs"]["images"]["splits"]["train"]["digest"] = files_digest([path])
    manifest["source"]["unreadable"] = {TEXT: "it is damaged"}
    (corpus / "kddaug.json").write_text(json.dumps(manifest))

    push(corpus, repo, "v1")
    files = hub.repos["dataset", repo].files("v1")
    assert SECRET not in readable(files)
    for thumbnail in re.findall(rb"base64,([\w+/=]+)", files["report.html"]) or [None]:
        assert SECRET not in base64.b64decode(thumbnail)

    ours, theirs = Corpus(corpus), Corpus(f"{repo}@v1")
    assert seen_by_models(theirs.configs) == seen_by_models(ours.configs)
    for config in ours.configs:
        assert theirs.is_intact(config)
        assert not is_outdated(theirs.configs, config)
        assert theirs.digest(config) == ours.digest(config)
    for picture, photo in zip(theirs.table("images")["image"].to_pylist(), photos, strict=True):
        assert np.array_equal(open_picture(picture["bytes"]), open_picture(photo["bytes"]))
    assert load_dataset(repo, "basic", revision="v1", split="train")["label_source"][:] == ["teacher"] * 2


def test_a_model_of_any_kind_goes_up_without_local_names(hub, repo, tmp_path, monkeypatch):
    model = shutil.copytree(STORED / "pairs-model", tmp_path / "model")
    record = json.loads((model / "training.json").read_text())
    record["data"]["source"]["unreadable"] = {TEXT: "it is damaged"}
    (model / "training.json").write_text(json.dumps(record))
    (model / "notes.txt").write_text(TEXT)
    push(model, repo, "v1")
    assert SECRET not in readable(hub.repos["model", repo].files("v1"))

    adapter = {"adapter_config.json": {"base_model_name_or_path": f"/home/{TEXT}/base"}, "adapter_model.safetensors": 0}
    (model / "training.json").write_text(json.dumps(record | {"files": list(adapter)}))
    with pytest.raises(KddaugError, match=r"adapter_config\.json is missing"):
        push(model, repo, "v2")
    for name, content in adapter.items():
        (model / name).write_text(json.dumps(content))
    monkeypatch.setattr(hub, "most_siblings", 1)
    push(model, repo, "v2")
    files = hub.repos["model", repo].files("v2")
    assert set(files) == {".gitattributes", "README.md", "training.json", *adapter}
    assert json.loads(files["adapter_config.json"]) == {"base_model_name_or_path": "base"}


def test_reviews_go_up_with_their_reviewers_names_unless_left_out(hub, repo, corpus, tmp_path):
    first = Corpus(corpus).table("basic")["question_id"][0]
    (tmp_path / "sheet.csv").write_text(f"question_id,decision\n{first},drop\n")
    kddaug_hf.review(corpus, tmp_path / "sheet.csv", reviewer=TEXT)
    push(corpus, repo, "v1")
    assert load_dataset(repo, "reviews", revision="v1", split="train")["reviewer"][:] == [TEXT]
    card = hub.repos["dataset", repo].files("v1")["README.md"].decode()
    assert f"1 row was reviewed by {TEXT}" in card
    assert "no person has checked" not in card

    push(corpus, repo, "v2", without="reviews,features")
    files = hub.repos["dataset", repo].files("v2")
    assert not [name for name in files if name.startswith(("reviews/", "set_aside/"))]
    assert SECRET not in readable(files)
    assert "1 row was reviewed by an unnamed reviewer" in files["README.md"].decode()
    for version, shows_dropped_rows in (("v1", True), ("v2", False)):
        steps = Corpus(f"{repo}@{version}").configs["basic"]["steps"]
        assert any(step.get("examples") for step in steps) == shows_dropped_rows
