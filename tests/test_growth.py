"""A corpus that grows: no model looks at a picture twice, and work files that nothing needs are removed."""

import threading

import pytest

from kddaug_hf import Corpus, import_corpus
from kddaug_hf.corpus.writer import update_corpus
from kddaug_hf.models.clip import Clip
from kddaug_hf.models.detector import Detector
from kddaug_hf.pipeline.grids import require_grid
from kddaug_hf.pipeline.perception import needs_detection, require_detected, require_embedded
from kddaug_hf.settings.common import DetectSettings
from kddaug_hf.transforms.grids import BackboneGrids
from kddaug_hf.work_files import in_use, pruning
from photo_folders import label, photos_of, save
from sources import ROOT, row, rows_table


def count_calls(monkeypatch, owner, name):
    calls, plain = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda self, *arguments: calls.append(arguments) or plain(self, *arguments))
    return calls


def images_of(folder, config):
    return sorted(Corpus(folder).table(config)["image_id"].to_pylist())


def test_models_look_only_at_new_pictures_even_for_new_nouns(tiny, tmp_path, monkeypatch):
    source, out = tmp_path / "source", tmp_path / "corpus"
    settings, clip = DetectSettings(detector=str(tiny("owlvit")), precision="fp32"), Clip(str(tiny("clip")), "fp32")
    detected, embedded = count_calls(monkeypatch, Detector, "look"), count_calls(monkeypatch, Clip, "pictures")

    def perceive():
        import_corpus(source, out)
        require_detected(Corpus(out), "objects", settings)
        require_embedded(Corpus(out), clip)
        return len(detected), len(embedded)

    label(source, photos_of([901, 902]), nouns=["circle"])
    assert perceive() == (2, 2)
    label(source, photos_of([903]), nouns=["square"])
    assert perceive() == (3, 3)
    assert Corpus(out).object_names() == ["circle", "square"] and len(images_of(out, "objects")) == 3
    save(source / "unlabelled", {"asked.png": 904, "spare.png": 905})
    assert perceive() == (3, 5)

    record = Corpus(ROOT / "tests/stored-answers/corpus").configs["balanced"]
    with update_corpus(out) as update:
        update.replace("new", **record | {"splits": {}, "made_from": None})
        update.split("new").append(rows_table([row("asked", "What is this?", "cat", None)]))
    assert not needs_detection(Corpus(out), "objects", settings)
    require_detected(Corpus(out), "features", settings)
    assert images_of(out, "features") == ["asked", "p901", "p902", "p903"] and len(detected) == 4
    assert not needs_detection(Corpus(out), "features", settings)


def test_a_backbone_looks_only_at_new_pictures(tiny, tmp_path, monkeypatch):
    looked = count_calls(monkeypatch, BackboneGrids, "_look")
    for seeds in ([911, 912], [913]):
        label(tmp_path / "source", photos_of(seeds))
        import_corpus(tmp_path / "source", tmp_path / "corpus")
        require_grid(Corpus(tmp_path / "corpus"), str(tiny("resnet")), "fp32")
    assert len(looked) == len(images_of(tmp_path / "corpus", "grid")) == 3


def use(work, *entries):
    for entry in entries:
        in_use(work / entry).mkdir(parents=True, exist_ok=True)


def entries_of(work):
    return sorted(path.name for path in work.glob("pairs/*"))


def test_a_finished_run_removes_only_what_nothing_else_uses(tmp_path):
    use(tmp_path, "pairs/from-long-ago", "answers/costly")
    with pruning(tmp_path, "one"):
        use(tmp_path, "pairs/first", "pairs/shared")
    with pytest.raises(KeyboardInterrupt), pruning(tmp_path, "two"):
        use(tmp_path, "pairs/shared", "pairs/unfinished")
        raise KeyboardInterrupt
    with pruning(tmp_path, "one"):
        use(tmp_path, "pairs/second")
    assert entries_of(tmp_path) == ["second", "shared", "unfinished"]
    with pruning(tmp_path, "two"):
        use(tmp_path, "pairs/other")
    assert entries_of(tmp_path) == ["other", "second"] and (tmp_path / "answers/costly").exists()


def test_a_run_in_progress_keeps_its_files(tmp_path):
    def other_run():
        with pruning(tmp_path, "one"):
            use(tmp_path, "pairs/theirs")

    with pruning(tmp_path, "one"):
        use(tmp_path, "pairs/ours")
        thread = threading.Thread(target=other_run)
        thread.start()
        thread.join()
        assert entries_of(tmp_path) == ["ours", "theirs"]
