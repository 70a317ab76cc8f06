"""What is known of each picture once it was decoded, kept so that a later import decodes only new ones."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from kddaug_hf.atomic import atomic_file
from kddaug_hf.corpus.near_copies import fingerprint, look_the_same
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.digests import content_digest, digest
from kddaug_hf.errors import KddaugError
from kddaug_hf.pictures import open_picture

_VERSION = 2  # Raise it when the same picture would get other facts.
_DECODED_SIDE = 96

Content = tuple[str, str, bytes]  # A picture's image id, file name and bytes.


class PictureFacts(NamedTuple):
    """A picture has a `fingerprint` if it can be read, and else a `fault`. `stamp` is that of the file it came from."""

    digest: str
    fingerprint: bytes | None = None
    fault: str | None = None
    stamp: str | None = None


class Examiner:
    """Finds the facts of pictures, without decoding again those that are `known` or came earlier."""

    def __init__(self, known: Iterable[PictureFacts] = ()) -> None:
        known = list(known)
        self._by_digest = {facts.digest: facts for facts in known}
        self._by_stamp = {facts.stamp: facts for facts in known if facts.stamp}

    def examine(self, contents: Iterable[Content]) -> dict[str, PictureFacts]:
        found = {}
        remaining = iter(contents)
        with ThreadPoolExecutor(4) as pool:
            while chunk := list(islice(remaining, 16)):
                examined = pool.map(self._facts, [content for _, _, content in chunk])
                for (image, _, _), facts in zip(chunk, examined, strict=True):
                    found[image] = facts
                    self._by_digest[facts.digest] = facts
        return found

    def examine_changed(
        self, stamps: Mapping[str, str | None], contents: Callable[[Collection[str]], Iterable[Content]]
    ) -> dict[str, PictureFacts]:
        """Like `examine`, for the images of `stamps`. A file whose stamp is known is not even read."""
        found = {image: self._by_stamp[stamp] for image, stamp in stamps.items() if stamp in self._by_stamp}
        changed = dict.fromkeys(image for image in stamps if image not in found)
        for image, facts in self.examine(contents(changed) if changed else ()).items():
            found[image] = facts._replace(stamp=stamps[image])
        return {image: found[image] for image in stamps if image in found}

    def _facts(self, content: bytes) -> PictureFacts:
        name = content_digest(content)
        if name in self._by_digest:
            return self._by_digest[name]._replace(stamp=None)
        try:
            return PictureFacts(name, fingerprint(open_picture(content, side=_DECODED_SIDE)))
        except KddaugError as error:
            return PictureFacts(name, fault=str(error))


def fingerprints_of(pictures: Mapping[str, PictureFacts], images: Iterable[str]) -> dict[str, bytes]:
    """The fingerprints of those `images` that have a readable picture."""
    values = {image: pictures[image].fingerprint for image in images if image in pictures}
    return {image: value for image, value in values.items() if value}


def replaced_images(earlier: Mapping[str, PictureFacts], now: Mapping[str, PictureFacts]) -> set[str]:
    """The images whose id now stands for a picture that looks different."""
    changed = [image for image in earlier.keys() & now.keys() if earlier[image].digest != now[image].digest]
    old = fingerprints_of(earlier, changed)
    new = fingerprints_of(now, changed)
    return {image for image in old.keys() & new.keys() if not look_the_same(old[image], new[image])}


def stored_contents(corpus: Corpus, images: Collection[str] | None = None) -> Iterator[Content]:
    """The corpus's pictures of these `images`, or all, in their stored order."""
    for rows in corpus.batches("images", columns=["image_id", "image"], rows=16, images=images):
        for row in rows.to_pylist():
            yield row["image_id"], row["image"]["path"], row["image"]["bytes"] or b""


def stored_facts(corpus: Corpus, images: Collection[str] | None = None) -> dict[str, PictureFacts]:
    """The facts of the corpus's pictures of these `images`, or of all. They are decoded only if no run kept them."""
    if "images" not in corpus.configs:
        return {}
    if not _path(corpus).is_file():
        return Examiner().examine(stored_contents(corpus, images))
    columns = pq.read_table(_path(corpus)).to_pydict()
    rows = zip(columns["image_id"], *(columns[name] for name in PictureFacts._fields), strict=True)
    return {image: PictureFacts(*facts) for image, *facts in rows if images is None or image in images}


def keep_facts(corpus: Corpus, pictures: Mapping[str, PictureFacts]) -> None:
    """Keep the facts of all the corpus's `pictures` for `stored_facts`."""
    columns = {name: [getattr(facts, name) for facts in pictures.values()] for name in PictureFacts._fields}
    with atomic_file(_path(corpus)) as temporary:
        pq.write_table(pa.table({"image_id": list(pictures), **columns}), temporary, use_dictionary=False)
    for earlier in set(_path(corpus).parent.glob("*.parquet")) - {_path(corpus)}:
        earlier.unlink(missing_ok=True)


def _path(corpus: Corpus) -> Path:
    return corpus.work / "picture-facts" / f"{digest(_VERSION, corpus.splits('images'))}.parquet"
