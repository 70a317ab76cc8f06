"""`kddaug augment CORPUS --unlabelled FOLDER`: more unlabelled pictures for a corpus that exists."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack
from pathlib import Path

from kddaug_hf.atomic import hold_still
from kddaug_hf.corpus.picture_facts import Content, Examiner, keep_facts, stored_contents
from kddaug_hf.corpus.picture_writer import EarlierPictures, write_pictures
from kddaug_hf.corpus.schema import ORIGINAL, UNLABELLED, picture_splits
from kddaug_hf.corpus.splits import held_out_images
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.corpus.writer import update_corpus
from kddaug_hf.errors import KddaugError
from kddaug_hf.limits import require_space
from kddaug_hf.readers.archives import unpacked
from kddaug_hf.readers.storing import warn_of_unreadable
from kddaug_hf.readers.unlabelled import NEEDS_PICTURES, UnlabelledPictures, pictures_in_named_folders
from kddaug_hf.settings.importing import ImportSettings


def add_unlabelled(corpus: Corpus, folders: Collection[str]) -> Corpus:
    """The writable `corpus`, opened anew, with the pictures in `folders` beside those that it has."""
    if not folders:
        return corpus
    if "images" not in corpus.configs:
        raise KddaugError(f"{next(iter(folders))} {NEEDS_PICTURES}, and {corpus.name} has none.")
    with ExitStack() as stack:
        _, settings = stack.enter_context(
            unpacked(corpus.folder, ImportSettings(unlabelled=tuple(folders)), corpus.folder)
        )
        paths = pictures_in_named_folders(settings.unlabelled)
        stack.enter_context(hold_still(corpus.folder))
        _add(Corpus(corpus.folder), paths)
    return Corpus(corpus.folder)


def _add(corpus: Corpus, paths: list[Path]) -> None:
    corpus.require_intact("images")
    earlier = EarlierPictures(corpus)
    names = corpus.configs.get(ORIGINAL, {}).get("splits", ())
    splits = {name: corpus.table(ORIGINAL, name, ["image_id"]) for name in names}
    stored = corpus.table("images", columns=["image_id", "split"]).to_pydict()
    split_of = picture_splits(splits) | dict(zip(stored["image_id"], stored["split"], strict=True))
    labelled = {image: facts for image, facts in earlier.facts.items() if split_of[image] != UNLABELLED}
    added = UnlabelledPictures(
        paths,
        Examiner(earlier.facts.values()),
        labelled,
        split_of.keys() - corpus.unlabelled_images(),
        held_out_images(splits, split_of),
        already={image: facts for image, facts in earlier.facts.items() if image not in labelled},
    )
    warn_of_unreadable(added.unreadable)
    source = corpus.manifest["source"]
    if not added.facts and source.get("unlabelled_left_out", {}) == added.left_out:
        return

    def contents(images: Collection[str]) -> Iterator[Content]:
        yield from stored_contents(corpus, [image for image in images if image in earlier.facts])
        yield from added.contents(images)

    require_space(corpus.folder, added.size, "Adding the unlabelled pictures")
    facts = earlier.facts | added.facts
    with update_corpus(corpus.folder) as update:
        update.manifest["source"]["unlabelled_left_out"] = dict(added.left_out)
        update.manifest["source"]["unreadable"] = source.get("unreadable", {}) | added.unreadable
        write_pictures(update, facts, split_of | dict.fromkeys(added.facts, UNLABELLED), contents, earlier)
    keep_facts(Corpus(corpus.folder), facts)
