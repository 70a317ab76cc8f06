"""The pretrained models that look at pictures: the detector and CLIP."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from unittest.mock import patch

import torch
from huggingface_hub import cached_assets_path
from transformers import AutoModel, AutoModelForZeroShotObjectDetection

from benchmarks.measuring import COMMAND, FUNCTION, MAP, PLAIN, Timing, command, mapped, timed, timing
from benchmarks.plain.pretrained import detect_one, embed_one
from benchmarks.speed.pairing import CLIP
from benchmarks.workloads import Workload
from kddaug_hf import Corpus
from kddaug_hf.corpus.pictures import PictureStore
from kddaug_hf.models import picture_cache
from kddaug_hf.models.clip import Clip
from kddaug_hf.models.detector import Detector
from kddaug_hf.models.pretrained import load_frozen, load_processor
from kddaug_hf.settings.names import DETECTOR, TEACHER
from kddaug_hf.transforms import Detect, Embed

_PLAIN_PICTURES = 5


def pictures(data: Workload) -> Iterator[Timing]:
    """One `augment`, then each of its models alone. Loading them is not timed."""
    with _empty_picture_cache(data):
        whole = command("augment", data.copy(data.corpus), recipe="extra", clip=CLIP, teacher=TEACHER)
    corpus = Corpus(whole.result["corpus"])
    store, nouns = PictureStore(corpus), corpus.object_names()
    images, sample = store.table(store.images), [store[image] for image in store.images[:_PLAIN_PICTURES]]

    for feature, step, new, auto_class, name, plain in (
        (
            "Detection",
            "detect",
            lambda: Detect(Detector(DETECTOR, nouns)),
            AutoModelForZeroShotObjectDetection,
            DETECTOR,
            partial(detect_one, nouns=nouns),
        ),
        ("Embedding", "embed", lambda: Embed(Clip(CLIP)), AutoModel, CLIP, embed_one),
    ):
        row = partial(timing, feature, "pictures")
        yield row(COMMAND, len(images), whole.step(step))
        with _empty_picture_cache(data):
            yield row(FUNCTION, len(images), timed(new(), images))
        with _empty_picture_cache(data):
            yield row(MAP, len(images), mapped(new(), images))
        call = partial(plain, load_frozen(auto_class, name, "", torch.float32), load_processor(name, ""))
        call(sample[0])  # Warm up.
        yield row(PLAIN, len(sample), timed(list, map(call, sample)))


@contextmanager
def _empty_picture_cache(data: Workload) -> Iterator[None]:
    """For this process and the commands that it starts, which would otherwise only read what was cached before."""
    folder = data.new_folder()
    in_folder = partial(cached_assets_path, assets_dir=folder)
    with (
        patch.dict(os.environ, HF_ASSETS_CACHE=str(folder)),
        patch.object(picture_cache, "cached_assets_path", in_folder),
    ):
        yield
