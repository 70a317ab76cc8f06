"""The pretrained models that look at pictures: the detector, CLIP and BLIP."""

from collections.abc import Iterator
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
import torch
from transformers import AutoModel, AutoModelForZeroShotObjectDetection

from benchmarks.measuring import COMMAND, FUNCTION, MAP, PLAIN, Timing, command, mapped, timed, timing
from benchmarks.plain.pretrained import detect_one, embed_one, generate_one
from benchmarks.speed.labelling import unlabelled
from benchmarks.speed.pairing import CLIP
from benchmarks.workloads import Workload
from kddaug_hf import Corpus
from kddaug_hf.corpus.pictures import PictureStore
from kddaug_hf.models.blip.spelling import mend
from kddaug_hf.models.clip import Clip
from kddaug_hf.models.detector import Detector
from kddaug_hf.models.pretrained import load_frozen, load_processor
from kddaug_hf.settings.names import DETECTOR, TEACHER
from kddaug_hf.teachers.pretrained import picture_teacher
from kddaug_hf.text.answers import normalize
from kddaug_hf.transforms import Detect, Embed, Label

_PLAIN_PICTURES, _PLAIN_PAIRS = 5, 12


def pictures(data: Workload) -> Iterator[Timing]:
    """One `augment` that labels every reasonable pair, then each of its models alone. Loading them is not timed."""
    whole = command("augment", data.copy(data.corpus), recipe="extra", keep=0.99, clip=CLIP, teacher=TEACHER)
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
        yield row(FUNCTION, len(images), timed(new(), images))
        yield row(MAP, len(images), mapped(new(), images))
        call = partial(plain, load_frozen(auto_class, name, "", torch.float32), load_processor(name, ""))
        call(sample[0])  # Warm up.
        yield row(PLAIN, len(sample), timed(list, map(call, sample)))

    row, pairs = (
        partial(timing, "Labelling, BLIP", "pairs"),
        pa.concat_tables(map(pq.read_table, unlabelled(data, corpus.folder)[1])),
    )
    yield row(COMMAND, len(pairs), whole.step("label"))
    pairs = pairs.select(["image_id", "question", "question_type"])

    def label() -> Label:
        store.work = data.new_folder()  # Each picture is encoded anew.
        return Label([picture_teacher(TEACHER, store)], corpus.table())

    yield row(FUNCTION, len(pairs), ours := timed(label(), pairs))
    yield row(MAP, len(pairs), mapped(label(), pairs))
    teacher = picture_teacher(TEACHER, store, "fp32")
    asked = ours.result.take(list(range(0, len(pairs), max(1, len(pairs) // _PLAIN_PAIRS)))).to_pylist()

    def answer(pair: dict[str, str]) -> str:
        return generate_one(teacher.model, teacher.processor, store[pair["image_id"]], pair["question"])[0]

    answer(asked[0])  # Warm up.
    run = timed(list, map(answer, asked))
    same = sum(normalize(pair["answer"]) == normalize(mend(text)) for pair, text in zip(asked, run.result, strict=True))
    yield row(PLAIN, len(asked), run, f"{same} of {len(asked)} answers equal")
