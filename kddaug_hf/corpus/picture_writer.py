"""Writing the `images` config. Files whose pictures all stay are taken over, so growth costs only what is new."""

from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path

import pyarrow.parquet as pq

from kddaug_hf.corpus.manifest import seen_by_models
from kddaug_hf.corpus.picture_facts import Content, PictureFacts, replaced_images, stored_facts
from kddaug_hf.corpus.schema import UNLABELLED
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.corpus.writer import CorpusUpdate
from kddaug_hf.digests import digest


class EarlierPictures:
    """The pictures that `corpus` has before an update: none, if there is no corpus or they are damaged."""

    def __init__(self, corpus: Corpus | None = None) -> None:
        self.facts: dict[str, PictureFacts] = {}
        self.files: list[Path] = []
        self.labelled: dict[str, str] = {}
        self.identity: str | None = None
        if corpus is not None and "images" in corpus.configs and corpus.is_intact("images"):
            self.facts = stored_facts(corpus)
            self.files = corpus.files("images")
            unlabelled = set(corpus.unlabelled_images())
            self.labelled = {image: facts.digest for image, facts in self.facts.items() if image not in unlabelled}
            self.identity = seen_by_models(corpus.configs)["pictures"]


def write_pictures(
    update: CorpusUpdate,
    pictures: Mapping[str, PictureFacts],
    split_of: Mapping[str, str | None],
    contents: Callable[[Collection[str]], Iterable[Content]],
    earlier: EarlierPictures,
) -> None:
    """Make `pictures` the corpus's `images`. `contents` gives the bytes of those that have to be written."""
    unlabelled = {image: facts.digest for image, facts in pictures.items() if split_of[image] == UNLABELLED}
    labelled = {image: facts.digest for image, facts in pictures.items() if image not in unlabelled}
    record: dict[str, object] = {"identity": earlier.identity if labelled == earlier.labelled else digest(labelled)}
    if unlabelled:
        record |= {"unlabelled": len(unlabelled), "unlabelled_identity": digest(unlabelled)}
    update.replace("images", **record)
    update.replaced_images = replaced_images(earlier.facts, pictures)

    def stays(image: str, split: str | None) -> bool:
        return image in pictures and pictures[image].digest == earlier.facts[image].digest and split_of[image] == split

    writer = update.split("images")
    to_write = dict.fromkeys(pictures)
    for path in earlier.files:
        if "split" not in pq.read_schema(path).names:
            continue
        stored = pq.read_table(path, columns=["image_id", "split"]).to_pydict()
        if all(map(stays, stored["image_id"], stored["split"], strict=True)):
            writer.reuse(path)
            for image in stored["image_id"]:
                del to_write[image]
    for image, name, content in contents(to_write) if to_write else ():
        writer.append_row(image_id=image, image={"bytes": content, "path": name}, split=split_of[image])
