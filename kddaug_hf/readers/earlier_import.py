"""What an import takes over from the corpus that it replaces."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from kddaug_hf.corpus.picture_facts import PictureFacts
from kddaug_hf.corpus.picture_writer import EarlierPictures
from kddaug_hf.corpus.schema import ORIGINAL, picture_splits, training_identity
from kddaug_hf.corpus.store import Corpus, is_corpus
from kddaug_hf.corpus.upgrade import identity_in_version_1
from kddaug_hf.progress import log

_SAME_SOURCE = 0.5  # The least share of the smaller one's questions that two imports of one source have in common.


class EarlierImport:
    """The corpus in `folder`, if there is one. Nothing is taken from files that are damaged or were edited."""

    def __init__(self, folder: Path) -> None:
        self._corpus = Corpus(folder) if is_corpus(folder) else None
        self._source: dict[str, Any] = self._corpus.manifest["source"] if self._corpus else {}
        self.pictures = EarlierPictures(self._corpus)

    def _tables(self, config: str, columns: list[str]) -> dict[str, pa.Table]:
        corpus = self._corpus
        if corpus is None or config not in corpus.configs or not corpus.is_intact(config):
            return {}
        return {split: corpus.table(config, split, columns) for split in corpus.splits(config)}

    def sides(self, share: float) -> dict[str, str]:
        """Each image's split, if `--validation` held out this same `share` before."""
        if (self._source.get("validation") or {}).get("share") != share:
            return {}
        return picture_splits(self._tables(ORIGINAL, ["image_id"]))

    def unlabelled_missing_from(self, pictures: Mapping[str, PictureFacts]) -> list[str]:
        """The corpus's unlabelled pictures that are not among these, under any name."""
        digests = {facts.digest for facts in pictures.values()}
        earlier = self.pictures
        return [
            image
            for image, facts in earlier.facts.items()
            if image not in earlier.labelled and facts.digest not in digests
        ]

    def identity_for(self, rows: pa.Table) -> str:
        """The identity of these training `rows`: the earlier one, if they differ only by an upgrade's repairs."""
        identity = training_identity(rows)
        corpus = self._corpus
        if corpus is None or not corpus.has_training_rows or corpus.require(ORIGINAL)["rows"] != len(rows):
            return identity
        earlier = corpus.configs[ORIGINAL]["identity"]
        if earlier == identity:
            return identity
        # The repair cannot tell which of two equally common spellings the source named, so it may differ from `rows`.
        is_from_version_1 = corpus.manifest["format_version"] == 1 or "upgraded_from" in corpus.require(ORIGINAL)
        if is_from_version_1 and identity_in_version_1(rows) == earlier:
            return earlier
        if corpus.is_intact(ORIGINAL) and training_identity(corpus.table()) == identity:
            return earlier
        return identity

    def with_licence_kept(
        self,
        source: dict[str, Any],
        splits: Mapping[str, pa.Table],
        scenes: pa.Table | None,
        pictures: Mapping[str, PictureFacts],
    ) -> dict[str, Any]:
        """The manifest's new `source`, with the licence and credit that were given before if it is the same one."""
        before = self._source.get("given", self._source)
        kept = {name: before[name] for name in ("license", "credit") if before.get(name) and not source["given"][name]}
        if not kept:
            return source
        if not self._is_same_source(splits, scenes, pictures):
            log.warning(
                "This is another source than the corpus had, so its earlier %s no longer stands; give %s anew.",
                " and ".join(f"{name} ({value})" for name, value in kept.items()),
                " and ".join(f"--{name}" for name in kept),
            )
            return source
        shown = {name: self._source[name] for name in kept}  # A licence is shown as the Hub spells it.
        return source | shown | {"given": source["given"] | kept}

    def _is_same_source(
        self, splits: Mapping[str, pa.Table], scenes: pa.Table | None, pictures: Mapping[str, PictureFacts]
    ) -> bool:
        """Names such as 1.jpg recur between sources, so pictures are compared by content where both have them."""
        if splits:
            old_pictures = self.pictures.facts if pictures else {}
            old = _questions(self._tables(ORIGINAL, ["image_id", "question"]).values(), old_pictures)
            new = _questions(splits.values(), pictures if old_pictures else {})
        else:
            old = _scenes(self._tables("scenes", ["image_id", "objects"]).values())
            new = _scenes([scenes])
        return bool(old) and len(old & new) >= _SAME_SOURCE * min(len(old), len(new))


def _questions(tables: Iterable[pa.Table], pictures: Mapping[str, PictureFacts]) -> set[tuple[str, str]]:
    return {
        (pictures[image].digest if image in pictures else image, question)
        for rows in tables
        for image, question in zip(rows["image_id"].to_pylist(), rows["question"].to_pylist(), strict=True)
    }


def _scenes(tables: Iterable[pa.Table]) -> set[tuple[str, str]]:
    return {
        (image, str(objects))
        for rows in tables
        for image, objects in zip(rows["image_id"].to_pylist(), rows["objects"].to_pylist(), strict=True)
    }
