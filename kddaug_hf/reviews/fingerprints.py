"""Telling whether an image id still names the picture that a reviewer saw."""

from collections.abc import Collection, Iterator

import xxhash

from kddaug_hf.corpus.store import Corpus
from kddaug_hf.errors import KddaugError
from kddaug_hf.privacy import clean_picture


def clean_pictures(corpus: Corpus, images: Collection[str]) -> Iterator[tuple[str, bytes]]:
    """Those of `images` that have a readable picture, each with its file's bytes free of metadata."""
    if not images or "images" not in corpus.configs:
        return
    for batch in corpus.batches("images", columns=["image_id", "image"], images=images):
        for row in batch.to_pylist():
            try:
                yield row["image_id"], clean_picture(row["image"]["bytes"] or b"")
            except KddaugError:
                continue


def fingerprint(clean_content: bytes) -> str:
    """Taken without the metadata, which a push removes, so that it is the same in a copy from the Hub."""
    return xxhash.xxh3_64_hexdigest(clean_content)


def fingerprints(corpus: Corpus, images: Collection[str]) -> dict[str, str]:
    return {image: fingerprint(content) for image, content in clean_pictures(corpus, images)}


def is_same_picture(seen: str | None, present: str | None) -> bool:
    """Without a picture on either side, as in a corpus of features, the image id is all there is to go by."""
    return seen is None or present is None or seen == present
