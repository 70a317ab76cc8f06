"""A run for a few rows looks at a sample of the pictures, and leaves nothing that a full run would take for its own."""

import json

import pytest

from kddaug_hf import Corpus, KddaugError, augment, import_corpus
from kddaug_hf.corpus.pictures import PictureStore
from kddaug_hf.models.picture_cache import PictureCache
from kddaug_hf.pipeline import preview
from photo_folders import photos_of, save
from sources import TINY

PICTURES, SAMPLE = 90, 15
QUESTIONS = {"dog": ("Is there a dog?", "yes"), "cat": ("Is there a cat?", "no"), "circle": ("How many circles?", "2")}
BASIC = {"recipe": "basic", "paraphrases": 0, "object_threshold": 0}
FIT = {"max_steps": 2, "min_confidence": 0}


@pytest.fixture(scope="module")
def many_pictures(tmp_path_factory):
    folder = save(tmp_path_factory.mktemp("many"), photos_of(range(2000, 2000 + PICTURES)))
    with (folder / "metadata.jsonl").open("w") as file:
        for number, path in enumerate(sorted(folder.glob("*.png"))):
            for noun, (question, answer) in list(QUESTIONS.items())[number % 2 :: 2]:
                row = {"file_name": path.name, "question": question, "answer": answer, "nouns": [noun]}
                print(json.dumps(row), file=file)
    save(folder / "unlabelled", photos_of(range(3000, 3030)))
    return folder


@pytest.fixture
def large(many_pictures, tmp_path, monkeypatch, default_models):
    monkeypatch.setattr(preview, "FEWEST_PICTURES", SAMPLE)
    import_corpus(many_pictures, tmp_path / "corpus", validation=0.1)
    return tmp_path / "corpus"


@pytest.fixture
def looked_at(monkeypatch):
    """The digests of the pictures that any model was given."""
    digests, plain = set(), PictureCache.get
    monkeypatch.setattr(PictureCache, "get", lambda self, name, *rest: digests.add(name) or plain(self, name, *rest))
    return digests


@pytest.mark.parametrize(
    ("options", "sample"),
    [
        (FIT, SAMPLE),
        (BASIC | {"train_teacher": True, **TINY, "max_steps": 2}, SAMPLE),
        ({"recipe": "extra", "keep": 0.9, "object_threshold": 0}, 2 * SAMPLE),  # The first gives too few rows.
    ],
)
def test_a_preview_looks_at_a_sample_and_stores_only_its_rows(large, looked_at, options, sample):
    before = set(Corpus(large).configs)
    summary = augment(large, max_rows=5, **options)
    corpus = Corpus(large)
    assert 0 < len(looked_at) <= sample + 6
    assert summary["rows"] == 5
    assert summary["plan"]["preview_pictures"] == sample
    assert f"This is a preview: its questions and its audit come from {sample} of" in (large / "README.md").read_text()
    assert set(corpus.configs) - before == {summary["config"]}
    assert not (large / "teacher").exists()
    corpus.require_current(summary["config"])
    pictures = PictureStore(corpus)
    held_out = corpus.table(split="validation")["image_id"].to_pylist()
    assert looked_at.isdisjoint(map(pictures.digest_of, held_out))


def test_the_full_run_fits_its_own_teacher_and_a_preview_can_use_that(large, many_pictures, looked_at):
    def teacher_of(summary):
        models = Corpus(large).configs[summary["config"]]["models"]
        return next(model["revision"] for model in models if model["role"] == "teacher")

    first = teacher_of(augment(large, max_rows=5, **FIT))
    full = augment(large, growth=0.2, name="full", **FIT)
    assert not full["plan"]["preview_pictures"]
    assert teacher_of(full) != first
    assert not list(large.glob("teacher-*"))

    looked_at.clear()
    named = augment(large, max_rows=5, teacher=large / "teacher", min_confidence=0)
    assert teacher_of(named) == teacher_of(full)
    assert len(looked_at) <= SAMPLE + 6
    assert named["audit"]["rows"] and not named["audit"]["teacher_may_have_seen"]

    import_corpus(many_pictures, large.with_name("other"), validation=0.3)
    with pytest.raises(KddaugError, match="was trained on"):
        augment(large.with_name("other"), max_rows=5, teacher=large / "teacher", min_confidence=0)


def test_a_preview_uses_the_objects_and_features_that_the_corpus_has(corpus, tiny, looked_at, monkeypatch):
    monkeypatch.setattr(preview, "FEWEST_PICTURES", SAMPLE)
    summary = augment(corpus, recipe="extra", keep=0.5, clip=tiny("clip"), teacher=corpus / "teacher", max_rows=5)
    assert summary["rows"] == 5
    assert len(looked_at) == SAMPLE
    assert "detect" not in [step["name"] for step in summary["steps"]]
    assert not summary["audit"]["teacher_may_have_seen"]


def test_the_dry_run_of_a_preview_counts_the_sample(large):
    dry = augment(large, max_rows=5, dry_run=True, **BASIC)
    assert dry["plan"]["preview_pictures"] == SAMPLE
    assert {step["name"]: step["items"] for step in dry["steps"]}["detect"] == SAMPLE


def test_rows_for_training_come_from_all_the_pictures(large):
    dry = augment(large, max_rows=preview.MOST_ROWS + 1, dry_run=True)
    assert not dry["plan"]["preview_pictures"]
