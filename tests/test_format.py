"""Corpora of format version 1, and files that were edited by hand."""

import json
import os
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from huggingface_hub import HfApi

from kddaug_hf import Corpus, KddaugError, import_corpus
from kddaug_hf.commands.add_unlabelled import add_unlabelled
from kddaug_hf.corpus.manifest import seen_by_models
from kddaug_hf.corpus.pictures import PictureStore
from kddaug_hf.corpus.schema import schema_of
from kddaug_hf.corpus.writer import copy_source, update_corpus
from kddaug_hf.digests import files_digest
from photo_folders import save
from sources import ROOT

# Version 1 wrote this corpus from its source, and added `balanced` and the conversations `chat`.
STORED = ROOT / "tests/stored-answers"
GIVEN = ["HER2+", "HER2+", "HER2-", "0", "0", "none", "yes", "Yes"]


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(STORED / "corpus", tmp_path / "old")


def tables(corpus):
    return {(name, split): corpus.table(name, split) for name in corpus.configs for split in corpus.splits(name)}


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_one_schema(folder):
    corpus = Corpus(folder)
    assert corpus.manifest["format_version"] == 2
    for name, record in corpus.configs.items():
        corpus.require_intact(name)
        corpus.require_current(name)
        for path in (folder / name).iterdir():
            assert pq.read_schema(path).names == schema_of(name, record).names


def test_reading_version_1_gives_people_their_answers_back_and_writes_nothing(old):
    assert pq.read_table(old / "original/train-00000.parquet")["answer"].to_pylist()[:8] != GIVEN
    before, corpus = files(old), Corpus(old)
    rows = corpus.table()
    assert rows["answer"].to_pylist()[:8] == GIVEN
    assert rows["labels"].to_pylist()[:8] == [[answer] for answer in GIVEN]
    assert corpus.table(columns=["answer"])["answer"] == rows["answer"]
    assert set(rows["label_source"].to_pylist()) == {"human"}
    assert set(corpus.table("balanced")["label_source"].to_pylist()) == {"rule"}
    assert corpus.table("images", columns=["split"])[0].to_pylist() == ["train"] * 8 + ["test"]
    assert tables(corpus) and files(old) == before


@pytest.mark.parametrize(("name", "config", "who"), [("pairs", "basic", "teacher"), ("scenes", "templates", "rule")])
def test_version_1_rows_say_who_answered(name, config, who):
    assert set(Corpus(ROOT / "tests/stored/v1" / name).table(config)["label_source"].to_pylist()) == {who}


def test_the_first_write_upgrades_every_config_and_disturbs_no_reader(old):
    opened = Corpus(old)
    before, pictures = tables(opened), PictureStore(opened)
    with update_corpus(old):
        pass
    assert_one_schema(old)
    upgraded = Corpus(old)
    assert tables(upgraded) == before == tables(opened)
    assert pictures.content("8") == (STORED / "source/test/8.png").read_bytes()
    assert upgraded.digest() == opened.digest() and seen_by_models(upgraded.configs) == seen_by_models(opened.configs)


def test_unlabelled_pictures_join_version_1_and_cost_it_no_config(old, tmp_path):
    before = Corpus(old).configs.keys()
    corpus = add_unlabelled(Corpus(old), [str(save(tmp_path / "more", {"new.png": 1}))])
    assert_one_schema(old)
    assert corpus.unlabelled_images() == ["new"] and corpus.configs.keys() == before


def test_importing_the_same_source_again_outdates_nothing(old):
    before = tables(Corpus(old))
    import_corpus(STORED / "source", old)
    assert_one_schema(old)
    Corpus(old).require_augmented("balanced")
    assert Corpus(old).table() == before["original", "train"]


def test_nor_does_a_spelling_that_version_1_did_not_keep(old, tmp_path):
    table = shutil.copytree(STORED / "source", tmp_path / "source") / "train/metadata.jsonl"
    table.write_text(table.read_text().replace('"Yes"', '"YES"'))
    for credit in ("first", "second"):
        import_corpus(tmp_path / "source", old, credit=credit)
        Corpus(old).require_augmented("balanced")


def test_version_1_opens_read_only_and_on_the_hub_and_its_copy_is_upgraded(old, hub, tmp_path, monkeypatch):
    expected = tables(Corpus(old))
    HfApi().create_repo("lab/old", repo_type="dataset")
    HfApi().upload_folder(repo_id="lab/old", repo_type="dataset", folder_path=old)
    HfApi().create_tag("lab/old", repo_type="dataset", tag="v1")
    monkeypatch.setattr(os, "access", lambda path, mode: False)
    for number, name in enumerate([old, "lab/old@v1"]):
        assert not Corpus(name).is_writable and tables(Corpus(name)) == expected
        copy = copy_source(Corpus(name), tmp_path / str(number))
        assert_one_schema(copy.folder)
        assert tables(copy).items() <= expected.items()


def test_version_1_rows_shared_without_their_source_join_a_new_import_of_it(old, tmp_path):
    manifest = json.loads((old / "kddaug.json").read_text())
    manifest["configs"] = {"balanced": manifest["configs"]["balanced"]}
    (old / "kddaug.json").write_text(json.dumps(manifest))
    import_corpus(STORED / "source", tmp_path / "own")
    Corpus(old, join=tmp_path / "own").require_augmented("balanced")

    source = shutil.copytree(STORED / "source", tmp_path / "source")
    table = source / "train/metadata.jsonl"
    table.write_text(table.read_text().replace("none", "a scar"))
    import_corpus(source, tmp_path / "own")
    with pytest.raises(KddaugError, match="other training rows"):
        Corpus(old, join=tmp_path / "own").require_augmented("balanced")


def edit(path):
    rows = pq.read_table(path)
    column = rows.column_names.index("answer")
    pq.write_table(rows.set_column(column, "answer", pa.array(["edited"] * len(rows))), path)


def test_edited_rows_are_refused_and_no_upgrade_hides_the_edit(old):
    Corpus(old).table("balanced")
    edit(old / "balanced/train-00000.parquet")
    for _ in range(2):
        with pytest.raises(KddaugError, match=r"`balanced` .* changed since .* `kddaug review"):
            Corpus(old).table("balanced")
        with update_corpus(old):
            pass


def test_importing_again_restores_edited_original_rows(tmp_path):
    import_corpus(STORED / "source", tmp_path)
    path = tmp_path / "original/train-00000.parquet"
    written = files_digest([path])
    edit(path)
    with pytest.raises(KddaugError, match="import it again"):
        Corpus(tmp_path).table()
    import_corpus(STORED / "source", tmp_path)
    assert files_digest([path]) == written
