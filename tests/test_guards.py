import base64
import gzip
import json
import shutil
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from forked import run_forked
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from kddaug_hf import Corpus, KddaugError, augment, compare, evaluate, export, import_corpus, push, train, write_report
from kddaug_hf.corpus.pictures import PictureStore
from kddaug_hf.progress import log
from kddaug_hf.readers.bottom_up import TsvFeatures
from kddaug_hf.text.answers import normalize, official_form
from sources import BASIC, OBJECTS, SCENES, SPLITS, TINY, features_of, row, tsv_line, write_source


@pytest.fixture
def source(tmp_path):
    return write_source(tmp_path / "source", SPLITS, SCENES)


def tables(folder):
    corpus = Corpus(folder)
    return {
        (config, split): corpus.table(config, split) for config in corpus.configs for split in corpus.splits(config)
    }


def zip_up(archive, paths, folder=""):
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as file:
        for path in paths:
            file.write(path, folder + path.name)
    return archive


def test_zipped_downloads_with_features_in_parts_give_the_same_corpus(source, tmp_path, monkeypatch):
    import_corpus(source, tmp_path / "clean")
    for number, line in enumerate((source / "features.tsv").read_text().splitlines(keepends=True)):
        (source / f"trainval.tsv.{number}").write_text(line)
    (source / "features.tsv").unlink()
    (download := tmp_path / "download").mkdir()
    zip_up(download / "v2_Questions.zip", source.glob("*questions*"))
    zip_up(download / "Annotations.ZIP", source.glob("*annotations*"), "inner/")
    features = zip_up(tmp_path / "trainval_36.zip", [*source.glob("*.tsv.*"), *source.glob("*.txt")], "trainval_36/")
    everything = zip_up(tmp_path / "all.zip", source.iterdir())
    zip_up(source / "unpacked-here.zip", list(source.glob("*.json")))
    for number, (place, options) in enumerate([(download, {"features": features}), (everything, {}), (source, {})]):
        import_corpus(place, tmp_path / str(number), **options)
        assert tables(tmp_path / str(number)) == tables(tmp_path / "clean")
    assert not list(tmp_path.glob(".kddaug*"))
    monkeypatch.setattr(zipfile, "ZipFile", None)
    import_corpus(everything, tmp_path / "1")


def test_a_faulty_archive_is_named_as_the_user_knows_it(source, tmp_path):
    (source / "vqacp_v2_test_questions.json").write_text("[")
    archive = zip_up(tmp_path / "all.zip", source.iterdir())
    with pytest.raises(KddaugError, match=rf"^{archive}/vqacp_v2_test_questions.json is not valid JSON"):
        import_corpus(archive, tmp_path / "corpus")
    archive.write_bytes(archive.read_bytes()[:-30])
    with pytest.raises(KddaugError, match="may be cut short"):
        import_corpus(archive, tmp_path / "corpus")
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr("../../out.json", "[]")
    with pytest.raises(KddaugError, match="outside the archive"):
        import_corpus(archive, tmp_path / "corpus")


@pytest.mark.parametrize(
    ("resave", "cause"),
    [
        (lambda text: "Features of 2017\n\nimage_id\timage_h\timage_w\n" + text + "\t\t\t\n", None),
        (lambda text: text.replace("\n", "\r"), "bare carriage return"),
        (lambda text: text.replace("\t", ","), "tab-separated columns"),
        (lambda text: text.encode("utf-16").decode("latin-1"), "not UTF-8"),
    ],
)
def test_a_resaved_tsv_is_read_alike_or_its_cause_is_named(source, tmp_path, resave, cause):
    import_corpus(source, tmp_path / "clean")
    (source / "features.tsv").write_bytes(resave((source / "features.tsv").read_text()).encode("latin-1"))
    if cause:
        with pytest.raises(KddaugError, match=cause):
            import_corpus(source, tmp_path / "corpus")
    else:
        import_corpus(source, tmp_path / "corpus")
        assert tables(tmp_path / "corpus") == tables(tmp_path / "clean")


LINE = tsv_line(1, SCENES[1]).encode()
EDITS = st.lists(
    st.tuples(
        st.integers(0, len(LINE)),
        st.integers(0, 9),
        st.sampled_from([b"", b"\t", b"=", b"9", b"\n", b"\xff", b"A" * 4, b"-", b" "]),
    ),
    min_size=1,
    max_size=3,
)


@settings(max_examples=1000)
@given(EDITS)
def test_a_mangled_tsv_line_is_refused_or_read_whole(tmp_path_factory, edits):
    text, path = LINE, tmp_path_factory.getbasetemp() / "mangled.tsv"
    for start, length, inserted in edits:
        text = text[:start] + inserted + text[start + length :]
    path.write_bytes(text + b"\n" + tsv_line(2, SCENES[2]).encode())
    try:
        found = {regions.image_id: regions for regions in TsvFeatures([path], {"1", "2"})}
    except KddaugError as error:
        assert str(path) in str(error)
        return
    assert np.array_equal(found["2"].features, features_of(2, 2))
    if "1" in found:
        assert found["1"].features.shape == (3, 6)
        assert base64.b64encode(found["1"].features.tobytes())[:-4] in text


@settings(max_examples=1000)
@given(st.text() | st.text("aA1.,'- \t?\u2019\uff12"))
def test_any_answer_has_a_tidy_normal_form_that_ignores_padding(answer):
    form = normalize(answer)
    assert form == " ".join(form.split()) and bool(form) == bool(answer.strip())
    assert normalize(f" {answer}\n") == form


def test_full_width_and_curly_answers_match_except_for_the_official_scorer():
    assert (normalize("\uff12"), normalize("don\u2019t"), official_form("\uff12")) == ("2", "don't", "\uff12")


def dog(image, question="How many dogs are there?", answer="1"):
    return row(image, question, answer, ["dog"])


ODD = {
    "a type only at test": {
        "train": [dog(1), dog(2, "Is the dog wet?", "no")],
        "test": [dog(2, "Why is the dog wet?", "rain")],
    },
    "no nouns, and too long": {
        "train": [dog(1, answer="2"), row(2, "Why?", "x", []), dog(2, "Is the dog " + "very " * 99 + "wet?", "no")]
    },
    "an answer that is nothing": {
        "train": [dog(1, answer="2"), dog(2, "What is the dog's word?", "The"), dog(2, "Is the dog wet?", "no")]
    },
    "one image": {
        "train": [dog(1, answer="2"), row(1, "Is there a table?", "yes", ["table"]), dog(1, "Are there dogs?", "yes")]
    },
    "only yes and no": {
        "train": [
            dog(1, "Is there a dog?", "yes"),
            row(2, "Is there a cat?", "yes", ["cat"]),
            dog(3, "Is there a dog?", "no"),
        ]
    },
}


@pytest.mark.parametrize("recipe", ["balanced", "basic"])
@pytest.mark.parametrize("case", ODD)
def test_odd_corpora_are_augmented_trained_on_and_scored(tmp_path, case, recipe):
    source, corpus = (
        write_source(tmp_path / "source", {"test": [dog(2, "Why?", "a")]} | ODD[case], SCENES),
        tmp_path / "corpus",
    )
    try:
        augment(source, corpus, recipe=recipe, paraphrases=0, train_teacher=True, min_confidence=0, **TINY)
    except KddaugError as error:
        assert (case, recipe) == ("one image", "basic") and "already asked of the image" in str(error)
        recipe = None
    train(corpus, tmp_path / "model", augmented=recipe, model="lmh", **TINY)
    assert evaluate(tmp_path / "model", corpus)["rows"] == 1
    assert "" not in map(normalize, json.loads((tmp_path / "model/config.json").read_text())["answers"])


def test_a_source_with_no_training_split_says_how_to_use_it_and_an_unnamed_one_trains(source, tmp_path):
    for path in list(source.glob("*.json")):
        path.unlink() if "test" in path.name else path.rename(source / path.name.replace("train", "val"))
    with pytest.raises(KddaugError, match="--train-split validation"):
        augment(source, tmp_path / "corpus")
    assert augment(source, tmp_path / "corpus", train_split="validation", **BASIC, **TINY)["rows"]
    for path in list(source.glob("*.json")):
        path.rename(source / path.name.replace("val_", ""))
    assert import_corpus(source, tmp_path / "other")["configs"]["original"] == {"train": 3}


@pytest.mark.parametrize(
    "question", ["Wie viele Hunde sind im Bild?", "Wat is de kleur van de hond?", "\u72d7\u6709\u51e0\u53ea"]
)
def test_other_languages_get_a_message(tmp_path, question):
    source = write_source(tmp_path / "source", {"train": [dog(1, question), dog(2, question)]}, SCENES)
    with pytest.raises(KddaugError, match="do not seem to be English"):
        augment(source, tmp_path / "corpus")


CAPPED = """
import resource, sys, time
from pathlib import Path
from kddaug_hf import KddaugError, import_corpus
used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 1_500_000_000,) * 2)
for folder in sorted(Path(sys.argv[1]).iterdir()):
    resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + 15, resource.RLIM_INFINITY))
    try:
        print(folder.name, import_corpus(folder, Path(sys.argv[2]) / folder.name)["unreadable"])
    except KddaugError as error:
        print(folder.name, error)
"""


@pytest.mark.skipif(not shutil.which("prlimit"), reason="needs Linux's limits")
def test_input_past_a_limit_is_refused_within_caps_on_memory_and_time(tmp_path):
    def table(name, **fields):
        (folder := tmp_path / "in" / name).mkdir(parents=True)
        (folder / "q.jsonl").write_text(json.dumps({"image": "a.png", "question": "Why?", "answer": "x"} | fields))
        return folder

    Image.new("1", (30_000, 30_000)).save(table("pixels") / "a.png")
    table("question", question="why " * 10**6)
    table("program", program=[{"function": "count", "inputs": [max(0, i - 1)] * bool(i)} for i in range(10**5)])
    (table("objects") / "scenes.json").write_text(
        json.dumps([{"image_id": "a", "objects": [{"color": "red"}] * 10**5}])
    )
    write_source(tmp_path / "in/regions", SPLITS, {1: SCENES[3] * 5000})
    block = b" " * 10**7
    with (
        zipfile.ZipFile(table("zip") / "more.zip", "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("x.json", "w") as file,
    ):
        for _ in range(40):
            file.write(block)
    (table("gzip") / "train.json.gz").write_bytes(gzip.compress(block) * 300)

    lines = dict(
        line.split(" ", 1) for line in run_forked("-c", CAPPED, tmp_path / "in", tmp_path / "out").splitlines()
    )
    causes = {
        "pixels": "150,000,000 pixels", "question": "2,000 characters", "program": "1 to 100 nodes",
        "objects": "500 objects", "regions": "2,000 regions", "zip": "past the limit", "gzip": "past the limit",
    }  # fmt: skip
    assert {name: cause if cause in lines[name] else lines[name] for name, cause in causes.items()} == causes


def test_a_corpus_from_the_hub_reaches_no_local_file_and_runs_no_code(hub, corpus, tmp_path):
    Image.new("RGB", (4, 4), "red").save(secret := tmp_path / "secret.png")
    path = corpus / "images/train-00000.parquet"
    pictures = pq.read_table(path)
    pointers = pa.array([{"bytes": None, "path": str(secret)}] * len(pictures), pictures["image"].type)
    pq.write_table(pictures.set_column(1, pictures.field(1), pointers), path)
    with pytest.raises(KddaugError, match="cannot be read"):
        PictureStore(Corpus(corpus))["1"]
    with pytest.raises(KddaugError, match="cannot be read"):
        export(corpus, "basic", tmp_path / "chat")
    write_report(corpus)
    assert "base64," not in (corpus / "report.html").read_text()

    manifest = json.loads((corpus / "kddaug.json").read_text())
    manifest["configs"]["basic"]["settings"]["word_vectors"] = str(secret)
    (corpus / "kddaug.json").write_text(json.dumps(manifest))
    with pytest.raises(KddaugError, match="not on the Hub"):
        compare(corpus, shares=[0.5], **TINY)

    push(corpus / "teacher", "lab/sly", "v1")
    files = hub.repos["model", "lab/sly"].files("v1")
    config = json.loads(files["config.json"]) | {"model_type": "sly", "auto_map": {"AutoConfig": "sly.Config"}}
    files |= {"config.json": json.dumps(config).encode(), "sly.py": f"open({str(tmp_path / 'ran')!r}, 'w')".encode()}
    for use in (lambda: evaluate("lab/sly@v1", corpus), lambda: augment(corpus, teacher="lab/sly@v1")):
        with pytest.raises(KddaugError, match="cannot be loaded"):
            use()
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("first", ["background", '"__background__"', "__background__,", "Name", None])
def test_a_vocabularys_header_never_shifts_the_names_and_quotes_do_not_stay(source, tmp_path, first):
    path = source / "objects_vocab.txt"
    path.write_text("".join(f"{line}\n" for line in [*filter(None, [first]), *(f'"{name}"' for name in OBJECTS)]))
    if first:
        with pytest.raises(KddaugError, match="unclear where ids start"):
            import_corpus(source, tmp_path / "corpus")
    else:
        import_corpus(source, tmp_path / "corpus")
        assert Corpus(tmp_path / "corpus").object_names() == OBJECTS


@pytest.mark.parametrize(
    "damage", [lambda line: line[:-48], lambda line: line[:-9] + "!" + line[-8:], lambda line: line[:-5]]
)
def test_a_damaged_twin_gives_way_to_the_whole_line_and_that_is_said(source, tmp_path, caplog, damage):
    import_corpus(source, tmp_path / "clean")
    path = source / "features.tsv"
    path.write_text(damage(LINE.decode()) + "\n" + path.read_text())
    log.addHandler(caplog.handler)
    import_corpus(source, tmp_path / "corpus")
    assert tables(tmp_path / "corpus") == tables(tmp_path / "clean") and "damaged" in caplog.text


def test_a_pth_file_past_the_limit_is_refused_before_it_is_expanded(source, tmp_path):
    (source / "features.tsv").unlink()
    huge = torch.zeros(1).half().expand(10**5, 10**5)
    for image in SCENES:
        torch.save(
            dict.fromkeys(["image_feature", "spatial_feature", "cls_score", "attr_score"], huge),
            source / f"{image}.pth",
        )
    with pytest.raises(KddaugError, match="the limit is 2,000 regions"):
        import_corpus(source, tmp_path / "corpus")


def test_a_namesake_of_our_record_does_not_make_a_folder_ours(augmented, tmp_path):
    (tmp_path / "training.json").write_text('{"mine": true}')
    with pytest.raises(KddaugError, match="holds other files"):
        train(augmented, tmp_path, **TINY)


def test_a_card_that_is_not_utf8_is_refused_and_keeps_its_characters(source, tmp_path):
    import_corpus(source, tmp_path / "corpus")
    card = tmp_path / "corpus/README.md"
    card.write_bytes(edited := card.read_bytes() + "\nBy Zo\xeb.\n".encode("cp1252"))
    with pytest.raises(KddaugError, match=r"README\.md is not UTF-8"):
        import_corpus(source, tmp_path / "corpus", license="mit")
    assert card.read_bytes() == edited
