"""Unlabelled pictures, near copies, the validation split, and sources that grow."""

import io
import shutil
import zipfile

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps

from kddaug_hf import Corpus, KddaugError, import_corpus, resplit, subset
from kddaug_hf.commands.add_unlabelled import add_unlabelled
from kddaug_hf.corpus import picture_facts
from kddaug_hf.corpus.near_copies import copy_groups, fingerprint
from kddaug_hf.corpus.pictures import PictureStore
from kddaug_hf.corpus.splits import HELD_OUT_COPY
from kddaug_hf.corpus.writer import copy_source, update_corpus
from kddaug_hf.pictures import open_picture
from kddaug_hf.readers.unlabelled import OTHER_COPY, UNREADABLE
from kddaug_hf.teachers.cache import with_cache
from photo_folders import label, photo, photos_of, save
from sources import ROOT, row, rows_table


def smaller(seed):
    return photo(seed).resize((80, 60))


def splits_of(folder):
    pictures = Corpus(folder).table("images", columns=["image_id", "split"])
    return dict(zip(*pictures.to_pydict().values(), strict=True))


@pytest.fixture
def source(tmp_path):
    label(tmp_path / "source/train", photos_of([1, 2, 3]))
    label(tmp_path / "source/test", photos_of([4, 5]))
    return tmp_path / "source"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "corpus"


def test_unlabelled_pictures_are_stored_but_no_copy_of_a_held_out_one(source, out, tmp_path):
    save(source / "Unlabeled", {"new.png": 10, "p1.png": 11, "same.png": 4, "small.jpg": smaller(5), "old.png": 2})
    save(source / "misc", {"stray.png": 12})
    more = save(tmp_path / "more", {"new.png": 13, "twice.png": 10})
    (more / "cut.jpg").write_bytes(b"\xff\xd8\xff")
    summary = import_corpus(source, out, unlabelled=more)
    assert summary["unlabelled"] == 3
    assert summary["unlabelled_left_out"] == {HELD_OUT_COPY: 2, OTHER_COPY: 2, UNREADABLE: 1}
    corpus = Corpus(out)
    pictures = PictureStore(corpus)
    stored = {pictures[image].tobytes() for image in corpus.unlabelled_images()}
    assert stored == {photo(seed).tobytes() for seed in (10, 11, 13)}
    assert pictures["p1"].tobytes() == photo(1).tobytes()
    assert [splits_of(out)[image] for image in ("p1", "p4", "new")] == ["train", "test", "unlabelled"]


def test_a_missing_picture_is_never_replaced_by_an_unlabelled_namesake(source, out):
    (source / "train/p1.png").unlink()
    save(source / "unlabelled", {"p1.png": 10})
    assert list(import_corpus(source, out)["unreadable"]) == ["p1"]


def test_a_bare_name_never_means_a_picture_in_a_folder_given_as_unlabelled(out, tmp_path):
    source = tmp_path / "mine"
    labelled = save(source / "photos", {"1.png": 1, "2.png": 2})
    more = save(source / "more", {"1.png": 10, "3.png": 11})
    rows = [f"{number}.png,What is this?,thing" for number in (1, 2, 3)]
    (source / "questions.csv").write_text("\n".join(["image,question,answer", *rows]))

    summary = import_corpus(source / "questions.csv", out, unlabelled=more)
    assert (list(summary["unreadable"]), summary["unlabelled"]) == (["3"], 2)
    stored = {row["image_id"]: row["image"]["bytes"] for row in Corpus(out).table("images").to_pylist()}
    assert stored["1"] == (labelled / "1.png").read_bytes()


def test_the_folder_given_as_unlabelled_may_hold_the_labelled_pictures_too(out, tmp_path):
    everything = save(tmp_path / "mine/photos", {"1.png": 1, "2.png": 2})
    (tmp_path / "mine/questions.csv").write_text("image,question,answer\n1.png,What is this?,thing\n")
    summary = import_corpus(tmp_path / "mine", out, unlabelled=everything)
    assert (summary["configs"]["original"], summary["unlabelled"]) == ({"train": 1}, 1)


def test_a_wrong_folder_is_named_and_a_forgotten_one_loses_nothing(source, out, tmp_path):
    (tmp_path / "empty").mkdir()
    for name, message in (("nowhere", "does not exist"), ("empty", "no picture in")):
        with pytest.raises(KddaugError, match=f"--unlabelled: .*{message}"):
            import_corpus(source, out, unlabelled=tmp_path / name)
    import_corpus(source, out, unlabelled=save(tmp_path / "more", {"new.png": 10}))
    with pytest.raises(KddaugError, match="unlabelled pictures this source would remove"):
        import_corpus(source, out)


def test_unlabelled_pictures_can_be_added_to_a_corpus_or_its_copy_again_and_again(source, out, tmp_path):
    import_corpus(source, out)
    first = save(tmp_path / "first", {"a.png": 10, "leak.webp": smaller(4)})
    with zipfile.ZipFile(tmp_path / "second.zip", "w") as archive:
        archive.write(save(tmp_path / "second", {"b.png": 11}) / "b.png", "b.png")
    for folder in (first, tmp_path / "second.zip", first):
        copy = add_unlabelled(copy_source(Corpus(out), tmp_path / "copy"), [str(folder)])
    assert copy.unlabelled_images() == ["a", "b"]
    assert copy.manifest["source"]["unlabelled_left_out"] == {HELD_OUT_COPY: 1}
    assert Corpus(out).unlabelled_images() == []


@pytest.fixture
def asked_about(source, out):
    """Gives the corpus the configs `on_a` and `on_b`, each with a new row about that unlabelled picture."""
    save(source / "unlabelled", {"a.png": 10, "b.png": 11})
    import_corpus(source, out)
    record = Corpus(ROOT / "tests/stored-answers/corpus").configs["balanced"]
    with update_corpus(out) as update:
        for image in "ab":
            update.replace(f"on_{image}", **record | {"splits": {}, "made_from": None})
            update.split(f"on_{image}").append(rows_table([row(image, "What is this?", "cat", None)]))


def test_new_rows_on_a_picture_that_is_later_held_out_cannot_be_used(source, out, asked_about):
    label(source / "test", {"p10.png": 10})
    import_corpus(source, out)
    Corpus(out).require_augmented("on_b")
    with pytest.raises(KddaugError, match=r"now holds out \(a\)"):
        Corpus(out).require_augmented("on_a")


@pytest.mark.parametrize("through_a_copy", [False, True])
def test_new_rows_outlast_a_resized_picture_but_not_another_of_its_name(source, out, asked_about, through_a_copy):
    for more in ({"a.png": 12, "b.png": smaller(11)}, {"c.png": 13}):
        save(source / "unlabelled", more)
        if through_a_copy:
            import_corpus(source, out.with_name("other"))
            copy_source(Corpus(out.with_name("other")), out)
        else:
            import_corpus(source, out)
        Corpus(out).require_augmented("on_b")
        with pytest.raises(KddaugError, match=r"have replaced .*\(a\)"):
            Corpus(out).require_augmented("on_a")


class Asked:
    """A teacher that notes the image of each pair that it is given."""

    identity = "asked"
    needs = "images"

    def __init__(self):
        self.images = []

    def answer(self, pairs):
        self.images += pairs["image_id"].to_pylist()
        return [[("yes", 1.0)]] * len(pairs)


def test_a_replaced_picture_changes_its_teachers_identity_and_is_the_only_one_asked_again(source, out):
    identities = set()
    for seed, expected in ((1, {"p1", "p2", "p3"}), (20, {"p1"})):
        save(source / "train", {"p1.png": seed})
        import_corpus(source, out)
        cached = with_cache(Asked(), Corpus(out))
        cached.answer(Corpus(out).table())
        assert set(cached.teacher.images) == expected
        identities.add(cached.identity)
    assert len(identities) == 2


def test_subset_and_resplit_keep_the_unlabelled_pictures_but_for_new_leaks(out, tmp_path):
    label(tmp_path / "source/train", photos_of(range(12)))
    save(tmp_path / "source/unlabelled", {"new.png": 50} | {f"copy{seed}.jpg": smaller(seed) for seed in range(12)})
    import_corpus(tmp_path / "source", out)
    assert subset(out, tmp_path / "subset", 0.5)["unlabelled"] == 13
    resplit(out, tmp_path / "resplit")
    corpus = Corpus(tmp_path / "resplit")
    held = {image for split in ("validation", "test") for image in corpus.table(split=split)["image_id"].to_pylist()}
    assert held and set(corpus.unlabelled_images()) == {"new"} | {f"copy{n}" for n in range(12) if f"p{n}" not in held}


@pytest.mark.parametrize("with_ids", [False, True])
def test_validation_keeps_every_copy_of_a_picture_on_one_side(out, tmp_path, with_ids):
    copies = {f"same{n}.png": n for n in range(12)} | {f"small{n}.jpg": smaller(n) for n in range(12)}
    label(tmp_path / "source", photos_of(range(12)) | copies, with_ids)
    assert import_corpus(tmp_path / "source", out, validation=0.5)["shared_pictures"] == {}
    split_of = splits_of(out)
    assert set(split_of.values()) == {"train", "validation"}
    for number in range(12):
        assert (
            split_of[f"p{number}"]
            == split_of[f"small{number}"]
            == split_of.get(f"same{number}", split_of[f"p{number}"])
        )


def test_validation_takes_only_pictures_that_people_answered_about(out, tmp_path):
    label(tmp_path / "mixed", photos_of([1, 2]), label_source="human")
    label(tmp_path / "mixed", photos_of(range(10, 30)), label_source="teacher")
    import_corpus(tmp_path / "mixed", out, validation=0.3)
    assert set(Corpus(out).table("original", "validation")["label_source"].to_pylist()) == {"human"}


def test_adding_photos_moves_no_other_between_the_sides(out, tmp_path):
    label(tmp_path / "source", photos_of(range(20)))
    import_corpus(tmp_path / "source", out, validation=0.3)
    before = splits_of(out)
    label(tmp_path / "source", photos_of(range(20, 30)))
    import_corpus(tmp_path / "source", tmp_path / "fresh", validation=0.3)
    assert before.items() < splits_of(tmp_path / "fresh").items()
    label(tmp_path / "source", {f"{number}.jpg": smaller(number) for number in range(20)})  # These would draw anew.
    import_corpus(tmp_path / "source", out, validation=0.3)
    assert before.items() < splits_of(out).items()


def test_a_source_whose_own_splits_share_pictures_says_so(source, out):
    label(source / "test", {"again.png": 1, "small.jpg": smaller(2)})
    assert import_corpus(source, out)["shared_pictures"] == {"test": 2}


def test_pictures_that_differ_in_one_object_or_only_in_colour_are_no_copies():
    changed = photo(1)
    changed.paste("white", (60, 40, 68, 48))
    pictures = {"one": photo(1), "changed": changed, "grey": photo(1).convert("L").convert("RGB")}
    pictures |= {f"blank{red}": Image.new("RGB", (9, 9), (red, 0, 0)) for red in (0, 5)}
    assert len(copy_groups({name: fingerprint(picture) for name, picture in pictures.items()})) == 5


def test_a_turned_or_mirrored_copy_is_a_copy():
    pictures = {turn.name: smaller(1).transpose(turn) for turn in Image.Transpose} | {"one": photo(1), "two": photo(2)}
    groups = copy_groups({name: fingerprint(picture) for name, picture in pictures.items()})
    assert sorted(map(len, groups)) == [1, 8]


def test_a_jpeg_of_an_odd_size_matches_its_png():
    cells = np.random.default_rng(0).integers(0, 256, (40, 40, 3), np.uint8)
    fingerprints = {}
    for kind in ("JPEG", "PNG"):
        Image.fromarray(cells).resize((561, 425)).save(file := io.BytesIO(), kind)
        fingerprints[kind] = fingerprint(open_picture(file.getvalue(), side=96))
    assert copy_groups(fingerprints) == [["JPEG", "PNG"]]


def test_real_scans_are_told_apart_and_their_copies_are_found(shared_data):
    fingerprints = {}
    for path in sorted((shared_data / "slake/train").glob("*.jpg")):
        picture, copy = open_picture(path), io.BytesIO()
        picture.resize((picture.width // 2, picture.height // 2)).save(copy, "JPEG", quality=60)
        fingerprints |= {
            path.name: fingerprint(picture),
            f"copy of {path.name}": fingerprint(open_picture(copy.getvalue())),
        }
    groups = copy_groups(fingerprints)
    assert all(f"copy of {group[0]}" in group for group in groups)
    assert len(groups) >= 97


def test_a_source_that_grew_decodes_and_writes_only_what_is_new(source, out, monkeypatch):
    import_corpus(source, out)
    first_file = (out / "images/train-00000.parquet").read_bytes()
    label(source / "train", photos_of([6]))
    decoded = []
    monkeypatch.setattr(picture_facts, "fingerprint", lambda picture: decoded.append(picture) or fingerprint(picture))
    import_corpus(source, out)
    assert len(decoded) == 1 and (out / "images/train-00000.parquet").read_bytes() == first_file

    save(source / "train", {"p1.png": 7})
    shutil.move(source / "test/p5.png", source / "gone.txt")
    import_corpus(source, out)
    pictures = PictureStore(Corpus(out))
    assert len(decoded) == 2 and sorted(pictures.images) == ["p1", "p2", "p3", "p4", "p6"]
    assert pictures["p1"].tobytes() == photo(7).tobytes()


def test_a_heic_photo_is_read_upright_and_pillow_stays_as_it_was():
    picture, exif, file = photo(1), Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    pillow_heif.from_pillow(picture).save(file, exif=exif.tobytes(), quality=95)
    upright = picture.transpose(Image.Transpose.ROTATE_270)
    assert np.abs(np.asarray(open_picture(file.getvalue()), float) - np.asarray(upright)).mean() < 5
    assert "HEIF" not in Image.OPEN
    with pytest.raises(KddaugError, match="damaged"):
        open_picture(file.getvalue()[:-300])


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_every_orientation_is_turned_as_pillow_turns_it(kind):
    for orientation in range(1, 9):
        exif, file = Image.Exif(), io.BytesIO()
        exif[0x0112] = orientation
        photo(1).save(file, kind, exif=exif)
        assert open_picture(file.getvalue()).tobytes() == ImageOps.exif_transpose(Image.open(file)).tobytes()
