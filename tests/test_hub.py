import json
import shlex
import shutil
import uuid

import pytest
import torch
import yaml
from datasets import get_dataset_config_names, load_dataset
from forked import run_forked
from huggingface_hub import HfApi, ModelCard
from transformers import AutoModel

import kddaug_hf
from hub_stand_in import HubStandIn, Refusal
from kddaug_hf import Corpus, KddaugError, evaluate, push, train
from kddaug_hf.cli.main import main
from kddaug_hf.hub.upload import NewVersion
from kddaug_hf.pipeline.grids import require_grid
from shapes import write_clevr
from sources import (
    SCENES,
    SPLITS,
    TINY,
    flags,
    reimport_with_another_question,
    relabel,
    run_python,
    run_snippet,
    snippets,
    write_source,
)


@pytest.fixture
def repo():
    return f"lab/r{uuid.uuid4().hex[:8]}"


def files_of(hub, repo, version="main", kind="dataset"):
    return hub.repos[kind, repo].files(version)


def test_each_version_loads_by_its_tag_streamed_or_not(hub, corpus, repo):
    expected = {}
    for version, rows in (("v1.0", 20), ("v2.0", 30)):
        relabel(corpus, max_rows=rows)
        expected[version] = Corpus(corpus).table("basic").to_pylist()
        assert push(corpus, repo, version)["commit"] == hub.repos["dataset", repo].tags[version]
    assert len(hub.repos["dataset", repo].commits) == 3  # The repo's first, then one for each version.
    assert hub.repos["dataset", repo].private
    for version, rows in expected.items():
        for streaming in (False, True):
            assert list(load_dataset(repo, "basic", revision=version, split="train", streaming=streaming)) == rows
        variables = run_snippet(files_of(hub, repo, version)["README.md"].decode())
        assert (len(variables["rows"]), variables["picture"].size) == (len(rows), (192, 192))
    assert len(load_dataset(repo, split="train")) == 30


def test_an_existing_version_is_refused_before_anything_is_sent(hub, corpus, repo):
    push(corpus, repo, "v1")
    relabel(corpus, max_rows=5)
    hub.requests.clear()
    with pytest.raises(KddaugError, match="already exists, and a version is never changed"):
        push(corpus, repo, "v1")
    assert {method for method, _ in hub.requests} == {"GET"}


def test_only_the_corpus_goes_up_and_only_what_changed(hub, corpus, repo, tmp_path):
    for stray in ("token.txt", ".env", "basic/notes.parquet"):
        (corpus / stray).write_text("secret")
    hub.blobs.clear()
    push(corpus, repo, "v1")
    data = [f"{name}/train-00000.parquet" for name in ("original", "images", "objects", "features", "basic")]
    data += [f"original/{split}-00000.parquet" for split in ("validation", "test")]
    assert set(files_of(hub, repo)) == {".gitattributes", "README.md", "kddaug.json", "report.html", *data}
    assert len(hub.paths("PUT")) == len(data)

    hub.requests.clear()
    relabel(corpus, max_rows=11, word_vectors=tmp_path / "unused/vectors.txt")
    assert (corpus / "basic/notes.parquet").read_text() == "secret"
    push(corpus, repo, "v2")
    push(corpus / "teacher", repo, "v1")
    assert len(hub.paths("PUT")) == 3  # The new rows, the teacher's weights, and its record of the rows that it saw.
    for content in (*files_of(hub, repo).values(), *files_of(hub, repo, kind="model").values()):
        assert str(tmp_path.parent).encode() not in content
        assert hub.token.encode() not in content


@pytest.mark.parametrize("stage", ["/blobs/", "/commit/", "/tag/"])
def test_a_push_that_is_cut_short_can_be_repeated(hub, corpus, repo, stage):
    hub.blobs.clear()
    hub.refuse = lambda method, path: 400 if stage in path and len(hub.blobs) >= 2 else None
    with pytest.raises(KddaugError, match=f"Pushing {repo}@v1 failed"):
        push(corpus, repo, "v1")
    assert not hub.repos["dataset", repo].tags
    assert ("kddaug.json" in files_of(hub, repo)) == (stage == "/tag/")

    hub.refuse, sent = None, len(hub.blobs)
    hub.requests.clear()
    push(corpus, repo, "v1")
    assert (len(hub.paths("PUT")), len(hub.repos["dataset", repo].commits)) == (7 - sent, 2)
    assert Corpus(f"{repo}@v1").table("basic") == Corpus(corpus).table("basic")


def test_nothing_becomes_public_without_the_option(hub, corpus, repo):
    assert not push(corpus, repo, "v1", public=True)["private"]
    assert not hub.repos["dataset", repo].private
    with pytest.raises(KddaugError, match="is a public repo"):
        push(corpus, repo, "v2")


def test_what_people_add_to_a_card_survives(hub, corpus, repo):
    card = corpus / "README.md"
    card.write_text(card.read_text() + "\nA local note.\n")
    push(corpus, repo, "v1")
    edited = files_of(hub, repo)["README.md"].decode().replace("\n## Columns", "\nIn the middle.\n\n## Columns")
    edited = edited.replace("tags:\n", "pretty_name: Ours\ntags:\n- mine\n") + "\n## Contact\n\nAsk us.\n"
    for name, content in (("README.md", edited), ("LICENSE", "terms")):
        HfApi().upload_file(path_or_fileobj=content.encode(), path_in_repo=name, repo_id=repo, repo_type="dataset")

    relabel(corpus, max_rows=9)
    for version in ("v2", "v3"):
        push(corpus, repo, version)
    text = files_of(hub, repo)["README.md"].decode()
    assert [text.count(note) for note in ("A local note.", "In the middle.", "Ask us.", "## Columns", '"v1"')] == [
        1,
        1,
        1,
        1,
        0,
    ]
    metadata = yaml.safe_load(text.split("---\n")[1])
    assert (metadata["pretty_name"], "mine" in metadata["tags"], files_of(hub, repo)["LICENSE"]) == (
        "Ours",
        True,
        b"terms",
    )


def test_rows_shared_without_pixels_train_on_ones_own_copy(hub, corpus, world, repo, tmp_path, monkeypatch):
    kddaug_hf.export(corpus, "basic", as_config="chat")
    push(corpus, repo, "v1")
    push(corpus, repo, "v2", without="images,features")
    files = files_of(hub, repo, "v2")
    assert {path.split("/")[0] for path in files if "/" in path} == {"original", "objects", "basic"}
    assert b"base64" not in files["report.html"]
    assert b"base64" in files_of(hub, repo, "v1")["report.html"]
    assert run_snippet(files["README.md"].decode())["row"]["method"] != "human"
    with pytest.raises(KddaugError, match="--join"):
        train(f"{repo}@v2", tmp_path / "student")

    monkeypatch.chdir(tmp_path)
    first, second = snippets(files["README.md"].decode(), "bash")[0].replace("YOUR_SOURCE", str(world)).splitlines()
    assert main(shlex.split(first)[1:]) == main([*shlex.split(second)[1:], *flags(TINY)]) == 0
    train(corpus, "local", augmented="basic", **TINY)
    torch.testing.assert_close(*(AutoModel.from_pretrained(name).state_dict() for name in ("student", "local")))

    push(corpus, repo, "v3", without="images,features,objects,original")
    train(f"{repo}@v3", "student", augmented="basic", join="own", **TINY)
    kddaug_hf.import_corpus(write_source(tmp_path / "other", SPLITS, SCENES), "wrong")
    with pytest.raises(KddaugError, match="made from other training rows"):
        train(f"{repo}@v3", "student", augmented="basic", join="wrong")
    with pytest.raises(KddaugError, match="not the same source"):
        evaluate("student", f"{repo}@v2", join="wrong")


def test_the_cards_join_repeats_a_validation_split(hub, world, repo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(world, "YOUR_SOURCE", ignore=shutil.ignore_patterns("demo_val_*"))
    kddaug_hf.augment("YOUR_SOURCE", "corpus", validation=0.2, seed=1234, paraphrases=0, **TINY)
    push("corpus", repo, "v1", without="original,features")
    first, second = snippets(files_of(hub, repo)["README.md"].decode(), "bash")[0].splitlines()
    assert main(shlex.split(first)[1:]) == main([*shlex.split(second)[1:], *flags(TINY)]) == 0


def test_outdated_rows_are_neither_pushed_nor_exported(hub, world, corpus, repo, tmp_path):
    reimport_with_another_question(world, corpus)
    assert "basic" not in get_dataset_config_names(str(corpus))
    assert "license: cc0-1.0" in (corpus / "README.md").read_text()
    with pytest.raises(KddaugError, match="made from other training rows"):
        push(corpus, repo, "v1")
    with pytest.raises(KddaugError, match="made from other training rows"):
        kddaug_hf.export(corpus, "basic", tmp_path / "vqa", format="vqa")
    assert push(corpus, repo, "v1", without="basic")["commit"]


def test_someone_elses_dataset_is_not_pushed_over(hub, augmented, repo):
    HfApi().create_repo(repo, repo_type="dataset", private=True)
    HfApi().upload_file(path_or_fileobj=b"x", path_in_repo="data/train.csv", repo_id=repo, repo_type="dataset")
    with pytest.raises(KddaugError, match=r"not pushed by kddaug \(data/train.csv\)"):
        push(augmented, repo, "v1")


def test_the_latest_edit_of_a_metadata_value_wins_and_code_blocks_stay_whole(hub, corpus, repo):
    card, blocks = corpus / "README.md", [f"```python\nimport a\n\na.{name}()\n```" for name in "fg"]
    original = card.read_text() + f"\n{blocks[0]}\n"
    for version, licence in (("v1", "mit"), ("v2", "odbl")):
        card.write_text(original.replace("license: cc0-1.0", f"license: {licence}"))
        push(corpus, repo, version)
        text = files_of(hub, repo)["README.md"].decode()
        assert (f"license: {licence}\n" in text, f"Licence of the data: {licence}." in text) == (True, True)

    edited = text.replace("license: odbl", "license: other").replace("configs:\n", "configs:\n- config_name: mine\n")
    content = f"{edited}\n{blocks[1]}\n".encode()
    HfApi().upload_file(path_or_fileobj=content, path_in_repo="README.md", repo_id=repo, repo_type="dataset")
    push(corpus, repo, "v3")
    text = files_of(hub, repo)["README.md"].decode()
    assert [text.count(part) for part in (*blocks, "license: other", "config_name: mine", "config_name: basic")] == [
        1
    ] * 5


def test_accelerate_trains_from_a_pinned_version_and_again_offline(hub, corpus, repo, tmp_path):
    commits = {}
    for version, rows in (("v1", 20), ("v2", 30)):
        relabel(corpus, max_rows=rows)
        commits[version] = push(corpus, repo, version)["commit"]
    options = flags(TINY | {"out": tmp_path / "model", "augmented": "basic", "finetune_epochs": 1})
    launch = [
        "-m",
        "accelerate.commands.launch",
        "--num_processes=1",
        "-m",
        "kddaug_hf",
        "train",
        f"{repo}@v1",
        "--json",
    ]
    hub.requests.clear()
    assert json.loads(run_forked(*launch, *options, cwd=tmp_path))["phases"][1]["rows"] == 20
    assert not hub.paths("GET", "images/|objects/|report")
    card = ModelCard.load(tmp_path / "model/README.md")
    assert (card.data.datasets, {result.dataset_revision for result in card.data.eval_results}) == (
        [repo],
        {commits["v1"]},
    )

    assert len(Corpus(f"{repo}@v2").table("basic")) == 30  # The version cached last.
    hub.requests.clear()
    offline = run_python("-m", "kddaug_hf", "train", f"{repo}@v1", "--json", *options, HF_HUB_OFFLINE="1")
    assert (json.loads(offline)["phases"][1]["rows"], hub.requests) == (20, [])

    hub.refuse = lambda method, path: 503
    assert len(Corpus(f"{repo}@v1").table("basic")) == 20
    with pytest.raises(KddaugError, match="cannot be reached"):
        Corpus(f"{repo}@v1").table("images")


def test_a_pushed_teacher_loads_through_auto_model_and_teaches(hub, corpus, repo, tmp_path):
    commit = push(corpus / "teacher", repo, "v1")["commit"]
    card = files_of(hub, repo, kind="model")["README.md"].decode()
    local = AutoModel.from_pretrained(corpus / "teacher")
    torch.testing.assert_close(run_snippet(card)["model"].state_dict(), local.state_dict())
    results = {(r.dataset_split, r.metric_name): r.metric_value for r in ModelCard(card).data.eval_results}
    assert results["test", "VQA accuracy (overall)"] == evaluate(f"{repo}@v1", corpus, precision="fp32")["overall"]

    push(corpus, repo, "v1")
    kddaug_hf.augment(
        f"{repo}@v1", tmp_path / "new", teacher=f"{repo}@v1", recipe="basic", paraphrases=0, precision="fp32"
    )
    assert Corpus(tmp_path / "new").table("basic") == Corpus(corpus).table("basic")
    assert f"| {repo}\\@v1 | teacher pair | {commit} |" in (tmp_path / "new/README.md").read_text()
    assert train(corpus, tmp_path / "student", init=f"{repo}@v1", augmented="basic", **TINY)["phases"][0]["rows"]


def test_the_other_commands_take_a_pinned_corpus(hub, augmented, repo, tmp_path, monkeypatch):
    push(augmented, repo, "v1")
    monkeypatch.chdir(tmp_path)
    scores = evaluate(augmented / "teacher", augmented, predictions="answers.json")
    hub.requests.clear()
    assert kddaug_hf.score("answers.json", f"{repo}@v1")["overall"] == scores["overall"]
    assert {path.split("/")[-2] for path in hub.paths("GET", "parquet")} == {"original"}
    kddaug_hf.write_report(f"{repo}@v1")
    assert (tmp_path / "report.html").read_text() == (augmented / "report.html").read_text()
    assert len(kddaug_hf.export(f"{repo}@v1", "basic", "vqa", format="vqa")["written"]) == 2
    with pytest.raises(KddaugError, match="give --out"):
        kddaug_hf.augment(f"{repo}@v1")
    with pytest.raises(KddaugError, match="no such version"):
        Corpus(f"{repo}@v9")


@pytest.mark.parametrize(
    ("name", "version", "options", "message"),
    [
        ("solo", "v1", {}, "not a repo id"),
        ("lab/x", "main", {}, "cannot be a tag"),
        ("lab/x", "v 1", {}, "cannot be a tag"),
        ("lab/x", "v1", {"without": "image"}, "no config image"),
        ("lab/x", "v1", {"without": "original,basic"}, "no questions"),
    ],
)
def test_mistakes_are_refused_without_a_request(hub, augmented, name, version, options, message):
    with pytest.raises(KddaugError, match=message):
        push(augmented, name, version, **options)
    assert not hub.requests


def test_a_rejected_token_and_damaged_files_each_give_one_line(hub, corpus, repo):
    hub.refuse = lambda method, path: 401
    with pytest.raises(KddaugError, match=r"^[^\n]*rejected the token[^\n]*$"):
        push(corpus, repo, "v1")
    hub.refuse = None
    shutil.copy(corpus / "original/test-00000.parquet", corpus / "basic/train-00000.parquet")
    with pytest.raises(KddaugError, match="changed since they were written"):
        push(corpus, repo, "v1")


def test_a_manifest_cannot_point_outside_its_folder(corpus):
    path = corpus / "kddaug.json"
    path.write_text(path.read_text().replace('"basic": {', '"../basic": {'))
    with pytest.raises(KddaugError, match="cannot name a config"):
        Corpus(corpus)


@pytest.mark.parametrize(
    ("script", "questions"),
    [("vqa_cp", "vqacp_v2_train_questions.json"), ("vqa_v2", "v2_OpenEnded_mscoco_train2014_questions.json")],
)
def test_dataset_scripts_go_from_a_download_to_a_version(hub, world, repo, tmp_path, script, questions):
    source = shutil.copytree(world, tmp_path / "download", ignore=shutil.ignore_patterns("*.png"))
    (source / "demo_train_questions.json").rename(source / questions)
    options = flags(TINY | {"out": tmp_path / "corpus", "repo": repo, "paraphrases": 0})
    run_forked(f"dataset_scripts/{script}.py", source, *options)
    files = files_of(hub, repo, "v1.0")
    assert "balanced/train-00000.parquet" in files
    assert "features/train-00000.parquet" not in files
    assert b"Lin et al." in files["README.md"]


@pytest.mark.parametrize(("backbone", "shared"), [("pixels", False), ("attributes", True)])
def test_a_grid_of_pixels_stays_behind_with_the_pictures(hub, repo, tmp_path, backbone, shared):
    kddaug_hf.import_corpus(write_clevr(tmp_path / "source", 2), tmp_path / "corpus")
    require_grid(Corpus(tmp_path / "corpus"), backbone, "fp32")
    assert ("grid/train-00000.parquet" in push(tmp_path / "corpus", repo, "v1", without="images")["files"]) == shared


@pytest.mark.parametrize(
    ("refusal", "cause"),
    [
        (Refusal(403, message="Private repository storage limit reached"), "storage limit reached"),
        (Refusal(403, "GatedRepo"), "gated; ask for access"),
        (Refusal(401, "GatedRepo"), "gated; ask for access"),
    ],
)
def test_a_full_quota_and_a_gated_repo_are_not_blamed_on_the_token(hub, repo, refusal, cause):
    def refuse(method, path):
        raise refusal

    new, hub.refuse = NewVersion(repo, "dataset", "v1", False), refuse
    with pytest.raises(KddaugError, match=cause) as raised:
        new.publish({"README.md": b""}, [])
    assert "token" not in str(raised.value)


@pytest.mark.parametrize(
    ("token", "owner", "exists", "cause"),
    [
        ("", "lab", False, "there is no token"),
        ("", "lab", True, "hf auth login"),
        ("hf_revoked", "lab", False, "rejected the token"),
        (HubStandIn.read_token, "lab", False, "read-only"),
        (HubStandIn.read_token, "lab", True, "forbids this"),
        (HubStandIn.token, "lba", False, "under lba, only under me, lab"),
        (HubStandIn.token, "library", False, "under library"),
    ],
)
def test_a_push_that_the_token_does_not_allow_is_refused_beforehand(repo, monkeypatch, token, owner, exists, cause):
    if exists:
        HfApi().create_repo(repo, repo_type="dataset", private=False)
    monkeypatch.setenv("HF_TOKEN", token)
    with pytest.raises(KddaugError, match=cause):
        NewVersion(repo.replace("lab", owner), "dataset", "v1", True)


def test_a_card_that_the_hub_refuses_leaves_no_empty_repo(hub, repo):
    hub.refuse = lambda method, path: 400 if "validate-yaml" in path else None
    with pytest.raises(KddaugError, match="refused"):
        NewVersion(repo, "dataset", "v1", False).publish({"README.md": b"---\nlicense: cc0\n---\n"}, [])
    assert ("dataset", repo) not in hub.repos
