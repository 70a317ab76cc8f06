import gc
import json
import os
import shutil
import tempfile
from functools import cache
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from hub_stand_in import HubStandIn

# The libraries read these when they are imported. Every test then talks to the stand-in, never to the real Hub.
HUB, HOME = HubStandIn(), tempfile.TemporaryDirectory()
for name in [name for name in os.environ if name.startswith("HF_")]:
    del os.environ[name]
os.environ |= {"HF_ENDPOINT": HUB.url, "HF_HOME": HOME.name, "HF_TOKEN": HUB.token, "HF_HUB_DISABLE_XET": "1"}
os.environ |= {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_UPDATE_DOWNLOAD_COUNTS": "0"}

import datasets
from huggingface_hub import HfApi
from transformers import BertConfig, BertModel, BertTokenizer

import kddaug_hf
import tiny_models
from kddaug_hf.demo.world import write_world
from kddaug_hf.progress import log
from kddaug_hf.settings.names import BACKBONE, CLIP, DETECTOR, TEACHER
from sources import TINY

datasets.config.USE_PARQUET_EXPORT = False
datasets.disable_progress_bars()
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--every", type=int, help="stop commands at every Nth of their steps; 1 tries them all")


def pytest_collection_finish():
    gc.freeze()  # Otherwise each full search for cycles walks through all that the libraries hold.


@pytest.fixture
def hub():
    HUB.requests.clear()
    yield HUB
    HUB.refuse = None


@pytest.fixture(autouse=True)
def _silence_progress():
    """A command sends progress to the standard error of its own test, which is closed afterwards."""
    yield
    log.handlers = []
    log.setLevel(0)


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data is not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def tagger():
    if not os.environ.get("CI"):
        pytest.importorskip("en_core_web_sm")


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("world")
    write_world(folder, pictures=80, seed=0)
    return folder


@pytest.fixture(scope="session")
def augmented(world, tmp_path_factory):
    """A corpus with `basic` and its teacher. Tests that change it take `corpus` instead."""
    folder = tmp_path_factory.mktemp("augmented") / "corpus"
    kddaug_hf.augment(world, folder, recipe="basic", paraphrases=0, license="cc0-1.0", **TINY)
    return folder


@pytest.fixture
def corpus(augmented, tmp_path):
    return shutil.copytree(augmented, tmp_path / "corpus")


@pytest.fixture(scope="session")
def sentence_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoder")
    tokens = "[PAD] [UNK] [CLS] [SEP] [MASK] what color is are the how many dog cat table circle square".split()
    BertTokenizer(vocab={token: i for i, token in enumerate(tokens)}).save_pretrained(folder)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    BertModel(BertConfig(vocab_size=len(tokens), **sizes)).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Gives the folder of a random model of some kind."""
    return cache(lambda kind: tiny_models.save(kind, tmp_path_factory.mktemp(kind)))


@pytest.fixture(scope="session")
def default_models(tiny):
    """Puts random models on the stand-in Hub, under the default models' names."""
    for name, kind in ((DETECTOR, "owlvit"), (TEACHER, "blip"), (CLIP, "clip"), (BACKBONE, "resnet")):
        HfApi().create_repo(name)
        HfApi().upload_folder(repo_id=name, folder_path=tiny(kind))


@pytest.fixture(scope="session")
def photos(world, tmp_path_factory):
    """The world's pictures and questions alone, as an image folder."""
    folder, corpus = tmp_path_factory.mktemp("photos"), tmp_path_factory.mktemp("imported")
    kddaug_hf.import_corpus(world, corpus)
    for split in ("train", "validation"):
        (folder / split).mkdir()
        with (folder / split / "metadata.jsonl").open("w") as file:
            for row in kddaug_hf.Corpus(corpus).table("original", split).to_pylist():
                name = shutil.copy(world / "images" / f"{row['image_id']}.png", folder / split)
                fields = {key: row[key] for key in ("question", "answer", "nouns")}
                print(json.dumps({"file_name": Path(name).name, **fields}), file=file)
    return folder
