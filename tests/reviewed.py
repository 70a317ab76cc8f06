"""What the tests of reviews share."""

from kddaug_hf import Corpus, augment
from sources import BASIC, SCENES, SPLITS, TINY, row, write_source


def stored(corpus, config="basic"):
    return {one["question_id"]: one for one in Corpus(corpus).table(config).to_pylist()}


def write_small_corpus(folder, question="Is the dog asleep?", answer="fun"):
    """A few rows and no pictures. "What color is the cat?" is also reworded for the dog."""
    images = range(4, 7)
    rows = [SPLITS["train"][1], row(1, question, "no", ["dog"], 1)]
    rows += [row(image, "Why?", answer, [], image) for image in images]
    source = write_source(folder / "source", {"train": rows}, SCENES | dict.fromkeys(images, SCENES[1] + SCENES[2]))
    augment(source, folder / "corpus", **BASIC, **TINY)
    return folder / "corpus"
