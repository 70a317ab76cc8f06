"""What an import finds out about its source, and sources that come in awkward ways."""

import io
import json
import pickle
import pickletools
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from huggingface_hub import HfApi

from kddaug_hf import Corpus, KddaugError, augment, import_corpus
from kddaug_hf.corpus.label_sources import with_label_source
from kddaug_hf.readers.unzipped_pth import load_unzipped
from kddaug_hf.readers.vqa_content import vqa_evidence, vqa_evidence_of
from photo_folders import label, photo, photos_of, save
from sources import ROOT, SCENES, SPLITS, features_of, row, rows_table, write_source


def stated(folder):
    source = Corpus(folder).manifest["source"]
    return source["license"], source["credit"]


def test_a_licence_outlasts_the_growth_of_its_source_but_not_another_source(tmp_path):
    label(tmp_path / "ours", photos_of([1, 2]))
    import_corpus(tmp_path / "ours", tmp_path / "corpus", license="MIT", credit="Our lab")
    label(tmp_path / "ours", photos_of([3, 4, 5]))
    import_corpus(tmp_path / "ours", tmp_path / "corpus")
    assert stated(tmp_path / "corpus") == ("mit", "Our lab")

    label(tmp_path / "theirs", {f"p{number}.png": number + 10 for number in range(1, 6)})  # The same names.
    import_corpus(tmp_path / "theirs", tmp_path / "corpus")
    assert stated(tmp_path / "corpus") == (None, None)
    assert "Our lab" not in (card := (tmp_path / "corpus/README.md").read_text()) and "license: mit" not in card


def test_only_a_persons_answer_is_called_human():
    program = [{"function": "count", "inputs": [], "value_inputs": []}]
    changes = [{}, {"method": "color"}, {"method": "number", "program": program}, {"label_source": "reviewer"}]
    rows = rows_table([row(1, "Why?", "x", None) | change for change in [*changes, {"answer": None}]])
    assert with_label_source(rows)["label_source"].to_pylist() == ["human", "teacher", "rule", "reviewer", None]


@pytest.mark.parametrize(
    ("name", "is_vqa"), [("COCO_train2014_000000000009", True), ("000000000139", True), ("202401011200", False)]
)
def test_cocos_file_names_give_vqas_data_away_in_a_folder_or_inside_a_table(tmp_path, name, is_vqa):
    label(tmp_path / "folder", {f"{name}.jpg": 1})
    image = {"bytes": (tmp_path / "folder" / f"{name}.jpg").read_bytes(), "path": f"{name}.jpg"}
    record = {"images": [image], "texts": [{"user": "Why?", "assistant": "Rain."}]}
    pq.write_table(pa.Table.from_pylist([record]), tmp_path / "train.parquet")
    for source in ("folder", "train.parquet"):
        import_corpus(tmp_path / source, tmp_path / f"{source}-corpus")
        assert bool(vqa_evidence_of(Corpus(tmp_path / f"{source}-corpus"))) == is_vqa


def test_vqas_questions_give_it_away_without_any_name(shared_data):
    def evidence(questions):
        return vqa_evidence("table", [pa.table({"question": questions})], coco_names=0, images=100)

    def asked(name):
        lines = (shared_data / name / "train/metadata.jsonl").read_text().splitlines()
        return [json.loads(line)["question"] for line in lines]

    assert evidence(asked("photos")[:600])
    assert not evidence(asked("daquar")) and not evidence(asked("slake"))


def test_a_version_1_corpus_is_judged_by_its_contents():
    assert vqa_evidence_of(Corpus(ROOT / "tests/stored/v1/pairs"))
    assert not vqa_evidence_of(Corpus(ROOT / "tests/stored-answers/corpus"))


def as_python_2_saved(content):
    """torch's unzipped file, in which bytes are strings as in Python 2."""
    saved = io.BytesIO()
    torch.save(None, saved, _use_new_zipfile_serialization=False)
    body = bytearray(pickle.dumps(content, protocol=3))
    for opcode, _, position in pickletools.genops(bytes(body)):
        if opcode.name in ("BINBYTES", "SHORT_BINBYTES"):
            body[position : position + 1] = pickle.BINSTRING if opcode.name == "BINBYTES" else pickle.SHORT_BINSTRING
    return saved.getvalue().replace(pickle.dumps(None, protocol=2), bytes(body))


def test_python_2_arrays_are_read_and_no_code_is_run(tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    source = write_source(tmp_path / "source", SPLITS, None)
    others = {name: np.ones((36, 6), np.float32) for name in ("spatial_feature", "cls_score", "attr_score")}
    for image in SCENES:
        (source / f"{image}.pth").write_bytes(as_python_2_saved({"image_feature": features_of(image, 36), **others}))
    import_corpus(source, tmp_path / "corpus")
    stored = Corpus(tmp_path / "corpus").table("features")["values"][0].as_py()
    assert np.array_equal(stored, features_of(1, 36).astype(np.float16).ravel())

    (source / "1.pth").write_bytes(as_python_2_saved({"image_feature": Payload(), **others}))
    with pytest.raises(KddaugError, match="was not loaded"):
        import_corpus(source, tmp_path / "corpus")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("convert", [lambda tensor: tensor, torch.nn.Parameter, torch.Tensor.numpy])
def test_an_unzipped_pth_file_gives_the_values_that_were_saved(tmp_path, convert):
    values = torch.arange(60.0).reshape(6, 10)
    saved = {"whole": values, "part": values[2:5, 1::2], "turned": values.T, "half": values.half()}
    torch.save({name: convert(v) for name, v in saved.items()}, tmp_path / "f", _use_new_zipfile_serialization=False)
    loaded = load_unzipped(tmp_path / "f")
    assert {name: array.tolist() for name, array in loaded.items()} == {name: v.tolist() for name, v in saved.items()}


def test_an_unzipped_pth_file_that_is_cut_short_or_holds_objects_is_refused(tmp_path):
    torch.save({"values": torch.ones(8)}, tmp_path / "f", _use_new_zipfile_serialization=False)
    (tmp_path / "f").write_bytes((tmp_path / "f").read_bytes()[:-4])
    with pytest.raises(pickle.UnpicklingError, match="cut short"):
        load_unzipped(tmp_path / "f")
    torch.save({"values": np.array([None])}, tmp_path / "f", _use_new_zipfile_serialization=False)
    with pytest.raises(pickle.UnpicklingError, match="not of numbers"):
        load_unzipped(tmp_path / "f")


def test_archives_and_growth_need_no_links(tmp_path, monkeypatch):
    def refuse(self, target):
        raise OSError("This file system has no links.")

    for kind in ("symlink_to", "hardlink_to"):
        monkeypatch.setattr(Path, kind, refuse)
    label(tmp_path / "source", photos_of([1]))
    with zipfile.ZipFile(tmp_path / "source/unlabelled.zip", "w") as archive:
        archive.write(save(tmp_path / "loose", {"new.png": 2}) / "new.png", "new.png")
    import_corpus(tmp_path / "source", tmp_path / "corpus")
    label(tmp_path / "source", photos_of([3]))
    summary = import_corpus(tmp_path / "source", tmp_path / "corpus")
    assert (summary["configs"]["images"], summary["unlabelled"]) == ({"train": 3}, 1)


def test_importing_again_restores_lost_pictures(tmp_path):
    label(tmp_path / "source", photos_of([1]))
    import_corpus(tmp_path / "source", tmp_path / "corpus")
    shutil.rmtree(tmp_path / "corpus/images")
    import_corpus(tmp_path / "source", tmp_path / "corpus")
    assert Corpus(tmp_path / "corpus").is_intact("images")


def upload(folder, repo):
    HfApi().create_repo(repo, repo_type="dataset")
    HfApi().upload_folder(repo_id=repo, repo_type="dataset", folder_path=folder)


def test_a_hub_source_without_a_training_split_is_refused_before_it_is_downloaded(hub, tmp_path):
    label(tmp_path / "source/validation", photos_of([1, 2]))
    upload(tmp_path / "source", "lab/only-validation")
    with pytest.raises(KddaugError, match="no training split; use another with --train-split validation"):
        augment("lab/only-validation", tmp_path / "corpus")
    assert not hub.paths("GET", r"\.png")


def test_a_hub_source_brings_its_unlabelled_folder(hub, tmp_path):
    label(tmp_path / "source/train", photos_of([1, 2]))
    save(tmp_path / "source/unlabelled", {"new.png": photo(3)})
    upload(tmp_path / "source", "lab/with-unlabelled")
    assert import_corpus("lab/with-unlabelled", tmp_path / "corpus")["unlabelled"] == 1
