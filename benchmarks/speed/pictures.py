"""The pretrained models that look at pictures: the detector and CLIP."""

from collections.abc import Iterator
from functools import partial

import torch
from transformers import AutoModel, AutoModelForZeroShotObjectDetection

from benchmarks.measuring import COMMAND, FUNCTION, MAP, PLAIN, Timing, command, mapped, timed, timing
from benchmarks.plain.pretrained import detect_one, embed_one
from benchmarks.speed.pairing import CLIP
from benchmarks.workloads import Workload
from kddaug_hf import Corpus
from kddaug_hf.corpus.pictures import PictureStore
from kddaug_hf.models.clip import Clip
from kddaug_hf.models.detector import Detector
from kddaug_hf.models.pretrained import load_frozen, load_processor
from kddaug_hf.settings.names import DETECTOR, TEACHER
from kddaug_hf.transforms import Detect, Embed

_PLAIN_PICTURES = 5


def pictures(data: Workload) -> Iterator[Timing]:
    """One `augment`, then each of its models alone. Loading them is not timed."""
    with data.empty_picture_cache():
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
        with data.empty_picture_cache():
            yield row(FUNCTION, len(images), timed(new(), images))
        with data.empty_picture_cache():
            yield row(MAP, len(images), mapped(new(), images))
        call = partial(plain, load_frozen(auto_class, name, "", torch.float32), load_processor(name, ""))
        call(sample[0])  # Warm up.
        yield row(PLAIN, len(sample), timed(list, map(call, sample)))
