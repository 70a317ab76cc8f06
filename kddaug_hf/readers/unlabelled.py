"""Pictures that have no questions yet: finding them, and leaving out those that must not be trained on."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from kddaug_hf.corpus.near_copies import copies_among
from kddaug_hf.corpus.picture_facts import Content, Examiner, PictureFacts, fingerprints_of
from kddaug_hf.corpus.splits import HELD_OUT_COPY
from kddaug_hf.digests import file_stamp
from kddaug_hf.errors import KddaugError
from kddaug_hf.pictures import ENDINGS
from kddaug_hf.progress import bar
from kddaug_hf.readers.finding import files_below, image_id, split_named

OTHER_COPY = "a copy of another picture"
UNREADABLE = "not readable"
NEEDS_PICTURES = "holds unlabelled pictures. To tell copies of held-out ones, the labelled pictures are needed too"


def in_unlabelled_folder(parts: Iterable[str]) -> bool:
    """Whether one of these parts of a path is a folder, or an archive, named for unlabelled pictures."""
    return any(part.lower().removesuffix(".zip") in ("unlabelled", "unlabeled") for part in parts)


def pictures_in_unlabelled_folders(top: Path) -> list[Path]:
    """The pictures of the folders below `top` that are named so, unless they are part of a held-out split's folder."""
    found = []
    counts_as_unlabelled = dict[tuple[str, ...], bool]()
    depth = len(top.parts)
    for path in files_below(top):
        folders = path.parts[depth:-1]
        if folders not in counts_as_unlabelled:
            is_held_out = any(split_named(name) not in (None, "train") for name in folders)
            counts_as_unlabelled[folders] = in_unlabelled_folder(folders) and not is_held_out
        if counts_as_unlabelled[folders] and path.name.lower().endswith(ENDINGS):
            found.append(path)
    return found


def pictures_in_named_folders(folders: Iterable[str | Path]) -> list[Path]:
    """The pictures of the folders that were given as --unlabelled."""
    found = []
    for folder in map(Path, folders):
        if not folder.exists():
            raise KddaugError(f"--unlabelled: {folder} does not exist.")
        pictures = [path for path in files_below(folder) if path.name.lower().endswith(ENDINGS)]
        if not pictures:
            raise KddaugError(f"--unlabelled: there is no picture in {folder} (looked for {', '.join(ENDINGS)}).")
        found += pictures
    return found


class UnlabelledPictures:
    """Those of the files at `paths` that may join a corpus, which has the `labelled` pictures.

    `images` are all the ids that have questions, with or without a picture, and `held_out` those that are scored.
    Unlabelled pictures that the corpus has `already` are passed over.
    """

    def __init__(
        self,
        paths: Collection[Path],
        examiner: Examiner,
        labelled: Mapping[str, PictureFacts],
        images: Collection[str],
        held_out: Collection[str],
        already: Mapping[str, PictureFacts] | None = None,
    ) -> None:
        already = already or {}
        self.facts: dict[str, PictureFacts] = {}
        self.unreadable: dict[str, str] = {}
        self.left_out: Counter[str] = Counter()
        self._paths: dict[str, Path] = {}

        stored = {facts.digest for facts in already.values()}
        examined = {name: facts for name, facts in _examine(paths, examiner).items() if facts.digest not in stored}
        leaks = copies_among(fingerprints_of(examined, examined), fingerprints_of(labelled, held_out))
        seen = {facts.digest for facts in labelled.values()}
        for name, facts in examined.items():
            path = Path(name)
            image = image_id(path.stem)
            # Without its pixels, only the name can tell that this is a picture that has questions.
            is_known_by_name = image in images and image not in labelled
            if facts.fault:
                self.unreadable[path.name] = facts.fault
                self.left_out[UNREADABLE] += 1
            elif name in leaks or (is_known_by_name and image in held_out):
                self.left_out[HELD_OUT_COPY] += 1
            elif facts.digest in seen or is_known_by_name:
                self.left_out[OTHER_COPY] += 1
            else:
                if image in labelled or image in already or image in self.facts:
                    image = f"{image}-{facts.digest[:8]}"
                seen.add(facts.digest)
                self.facts[image] = facts
                self._paths[image] = path

    @property
    def size(self) -> int:
        return sum(path.stat().st_size for path in self._paths.values())

    def contents(self, wanted: Collection[str]) -> Iterator[Content]:
        return ((image, path.name, path.read_bytes()) for image, path in self._paths.items() if image in wanted)


def _examine(paths: Collection[Path], examiner: Examiner) -> dict[str, PictureFacts]:
    """The facts of each file, by its path."""
    files = {os.path.abspath(path): path for path in paths}  # noqa: PTH100 (a link's own name is the picture's)

    def contents(names: Collection[str]) -> Iterable[Content]:
        return bar("Unlabelled pictures", ((name, name, files[name].read_bytes()) for name in names), total=len(names))

    return examiner.examine_changed({name: file_stamp(path) for name, path in files.items()}, contents)
