"""Which rows a model was trained on, so that it is never scored on them.

A row is known by a one-way hash of its picture and its question, so the model's folder holds neither.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from kddaug_hf.atomic import atomic_file
from kddaug_hf.corpus.manifest import imported_configs
from kddaug_hf.corpus.pictures import PictureStore
from kddaug_hf.corpus.schema import ORIGINAL
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.errors import KddaugError, first_line
from kddaug_hf.models.storage import StoredModel
from kddaug_hf.pictures import picture_file
from kddaug_hf.privacy.pictures import clean_picture
from kddaug_hf.text.questions import question_key

SEEN_ROWS = "seen_rows.safetensors"
_COLUMNS = ["image_id", "question"]
# Sources often repeat a few rows. Up to this share of a split is left out of the score; more is refused.
_MOST_SEEN_SHARE = 0.02


class RowHashes:
    """Hashes of a corpus's rows. Users' pictures are known by their content, since names like 1.jpg recur.

    Imported features and scenes come from datasets whose image ids are unique, and often without their pictures.
    """

    def __init__(self, corpus: Corpus, by_picture: bool | None = None) -> None:
        if by_picture is None:
            by_picture = {"features", "scenes"}.isdisjoint(imported_configs(corpus.configs))
        self.corpus = corpus
        self.by_picture = by_picture and "images" in corpus.configs

    def of(self, rows: pa.Table) -> np.ndarray:
        """One uint64 for each row."""
        pairs = zip(rows["image_id"].to_pylist(), rows["question"].to_pylist(), strict=True)
        texts = (f"{self._image_key(image)} {question_key(question)}" for image, question in pairs)
        return np.frombuffer(b"".join(blake2b(text.encode(), digest_size=8).digest() for text in texts), "<u8")

    def is_new_row(self, rows: pa.Table, configs: Iterable[str]) -> np.ndarray:
        """For each of `rows`, whether one of the augmented `configs` asks its question about its picture."""
        images = set(rows["image_id"].to_pylist())
        keys = {self._image_key(image) for image in images}
        images.update(copy for copy, key in self._picture_keys.items() if key in keys)
        new = [
            self.of(table)
            for config in configs
            for table in self.corpus.batches(config, columns=_COLUMNS, images=list(images))
        ]
        return np.isin(self.of(rows), np.concatenate(new)) if new else np.zeros(len(rows), bool)

    def _image_key(self, image: str) -> str:
        return self._picture_keys.get(image, image)

    @cached_property
    def _picture_keys(self) -> dict[str, str]:
        if not self.by_picture:
            return {}
        path = self.corpus.work / "picture_keys" / f"{self.corpus.digest('images')}.json"
        if not path.exists():
            pictures = PictureStore(self.corpus)
            with atomic_file(path) as temporary:
                keys = {image: _picture_key(pictures.content(image)) for image in pictures.images}
                temporary.write_text(json.dumps(keys), encoding="ascii")
        return json.loads(path.read_bytes())


def _picture_key(content: bytes) -> str:
    """The same for a picture and for its copy on the Hub, which has no metadata."""
    with suppress(KddaugError):  # Whatever needs the pixels of a damaged picture reports it.
        with picture_file(content) as file:
            is_common = file.format in ("JPEG", "MPO", "PNG", "WEBP")
        if is_common:  # Any other would have to be compressed again, which takes too long.
            content = clean_picture(content)
    return blake2b(content, digest_size=16).hexdigest()


@dataclass(frozen=True)
class SeenRows:
    """The hashes of the rows that a model `learnt`, and of the `new` ones among them that were held-out pairs too."""

    learnt: np.ndarray
    new: np.ndarray
    by_picture: bool

    @classmethod
    def of_training(cls, corpus: Corpus, rows: pa.Table, configs: list[str], earlier: Self | None = None) -> Self:
        """For a model that learns `rows` and the augmented `configs`, after any `earlier` rows."""
        hashes = RowHashes(corpus, earlier.by_picture if earlier else None)
        learnt = np.unique(hashes.of(rows))
        new = np.empty(0, "<u8")
        for split in _held_out_splits(corpus):
            held_out = corpus.table(ORIGINAL, split, _COLUMNS)
            held_out_hashes = hashes.of(held_out)
            learnt = np.setdiff1d(learnt, held_out_hashes)  # What the source has on both sides is part of its test.
            new = np.union1d(new, held_out_hashes[hashes.is_new_row(held_out, configs)])
        if earlier:
            learnt = np.union1d(learnt, earlier.learnt)
            new = np.union1d(new, earlier.new)
        return cls(learnt, new, hashes.by_picture)

    @classmethod
    def load(cls, stored: StoredModel) -> Self | None:
        """None for a model that does not say: a version 1 model, or one that was not trained here."""
        if SEEN_ROWS not in stored.record.get("files", ()):
            return None
        try:
            arrays = load_file(stored.folder / SEEN_ROWS)
            return cls(arrays["learnt"], arrays["new"], bool(arrays["by_picture"][0]))
        except (OSError, KeyError, SafetensorError) as error:
            raise KddaugError(f"{SEEN_ROWS} in {stored.name} is missing or damaged ({first_line(error)}).") from error

    def among(self, corpus: Corpus, split: str) -> np.ndarray:
        """For each row of `split`, whether it is one of these."""
        hashes = RowHashes(corpus, self.by_picture).of(corpus.table(ORIGINAL, split, _COLUMNS))
        return np.isin(hashes, self.learnt) | np.isin(hashes, self.new)

    def save(self, folder: Path) -> None:
        save_file(
            {"learnt": self.learnt, "new": self.new, "by_picture": np.array([self.by_picture])}, folder / SEEN_ROWS
        )


def seen_in_split(stored: StoredModel, corpus: Corpus, split: str) -> np.ndarray:
    """For each row of a held-out split, whether the model was trained on it. More than a few such rows are refused."""
    rows = corpus.table(ORIGINAL, split, _COLUMNS)
    seen = SeenRows.load(stored)
    hint = "Train it again on this corpus, or use the corpus that it was trained on."
    if seen is None:
        if "data" in stored.record and _may_have_seen(stored.record, corpus, split):
            raise KddaugError(
                f"{stored.name} was trained on the same source as {corpus.name}, but split in another way, so it has "
                f"probably learnt rows of the {split} split. {hint}"
            )
        return np.zeros(len(rows), bool)
    learnt = np.isin(RowHashes(corpus, seen.by_picture).of(rows), seen.learnt)
    if learnt.mean() > _MOST_SEEN_SHARE:
        raise KddaugError(
            f"{stored.name} was trained on {learnt.sum():,} of the {len(rows):,} rows now in the {split} split "
            f"of {corpus.name}, so scores there would be too high. {hint}"
        )
    return seen.among(corpus, split)


def require_unseen(stored: StoredModel, corpus: Corpus) -> None:
    """Refuse a teacher, or a model to start from, that was trained on rows which `corpus` holds out."""
    for split in _held_out_splits(corpus):
        seen_in_split(stored, corpus, split)


def _held_out_splits(corpus: Corpus) -> list[str]:
    return [split for split in corpus.original_splits if split != "train"]


def _may_have_seen(record: dict[str, Any], corpus: Corpus, split: str) -> bool:
    """A version 1 record has only the digests of its splits, and the names of its source's files."""
    trained_on = record["data"]["digests"][ORIGINAL]
    split_digest = corpus.digest(ORIGINAL, split)
    if trained_on == split_digest:
        return True
    same_training_rows = corpus.has_training_rows and trained_on == corpus.digest()
    was_held_out = any(scores["digest"] == split_digest for scores in record["scores"])
    theirs, ours = record["data"]["source"], corpus.manifest["source"]
    if same_training_rows or was_held_out or set(theirs["files"]).isdisjoint(ours["files"]):
        return False
    # A split that the source itself holds out was not trained on. One that was drawn here may have been.
    return (
        "derived_from" in theirs or "derived_from" in ours or (split == "validation" and bool(ours.get("validation")))
    )
