"""Finding the files of a source folder."""

import filecmp
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kddaug_hf.corpus.manifest import MANIFEST
from kddaug_hf.digests import digest
from kddaug_hf.errors import KddaugError, some
from kddaug_hf.settings import ImportSettings

_PICTURE_ENDINGS = (".jpg", ".jpeg", ".png", ".webp", ".bmp")
_SPLIT_WORDS = {"train": "train(?:ing)?", "validation": "val(?:id|idation)?", "test_dev": "test.?dev", "test": "test"}


def image_id(name: object) -> str:
    """A COCO image's plain number; any other name as it is."""
    match = re.fullmatch(r"(?:COCO_[a-z]+\d{4}_)?(\d{12})(?:\.jpg)?", str(name), re.IGNORECASE)
    return str(int(match[1])) if match else str(name)


@dataclass
class Layout:
    """The files to import. `questions` and `annotations` are keyed by split, `pth` and `pictures` by image."""

    folder: Path
    questions: dict[str, Path]
    annotations: dict[str, Path]
    tsv: list[Path]
    pth: dict[str, Path]
    objects_vocab: Path | None
    attributes_vocab: Path | None
    pictures: dict[str, Path]

    def fingerprint(self) -> str:
        """Changes when any of the files does."""
        named = [self.questions, self.annotations, self.pth, self.pictures]
        paths = [*(path for files in named for path in files.values()), *self.tsv]
        paths += filter(None, [self.objects_vocab, self.attributes_vocab])
        return digest([(path, (stat := path.stat()).st_size, stat.st_mtime_ns, stat.st_ctime_ns) for path in paths])


def find_layout(folder: Path, settings: ImportSettings) -> Layout:
    if folder.is_file():
        raise KddaugError(f"{folder} is a file; give the folder that holds the questions and annotations.")
    files = list(_files(folder))
    questions = _by_split(folder, _named(files, r".*questions.*\.json"), "questions")
    if not questions:
        raise KddaugError(
            f"{folder} has no questions file, such as v2_OpenEnded_mscoco_train2014_questions.json "
            "or vqacp_v2_train_questions.json."
        )
    annotations = _by_split(folder, _named(files, r".*annotations.*\.json"), "annotations")
    if alone := [path for split, path in annotations.items() if split not in questions]:
        raise KddaugError(f"{alone[0]} has no questions file for its split beside it.")

    features = [path for name in settings.features for path in _files(Path(name))] or files
    named = [Path(name) for name in settings.features if Path(name).is_file() and not name.endswith(".pth")]
    tsv, pth = sorted({*named, *_named(features, r".*\.tsv(\.\d+)?")}), _named(features, r".*\.pth")
    if settings.features and not tsv and not pth:
        raise KddaugError(f"--features: there is no .tsv or .pth file in {some(settings.features)}.")
    pictures = _files(Path(settings.images)) if settings.images else files
    beside = [*files, *features, *(other for path in named for other in path.parent.iterdir())]
    return Layout(
        folder,
        questions,
        annotations,
        tsv,
        _by_image(pth, "--features"),
        _vocabulary(settings.objects_vocab, beside, "objects"),
        _vocabulary(settings.attributes_vocab, beside, "attributes"),
        _by_image([path for path in pictures if path.name.lower().endswith(_PICTURE_ENDINGS)], "--images"),
    )


def _files(top: Path) -> Iterator[Path]:
    """Every file in or below `top`, in a fixed order, except hidden ones and those of a corpus."""
    if not top.exists():
        raise KddaugError(f"{top} does not exist.")
    if top.is_file():
        yield top
    seen = set()
    for parent, folders, names in os.walk(top, followlinks=True):
        folder = Path(parent)
        if MANIFEST in names or folder.resolve() in seen:
            folders.clear()
            continue
        seen.add(folder.resolve())
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (folder / name for name in sorted(names) if not name.startswith("."))


def _named(files: list[Path], pattern: str) -> list[Path]:
    """The files whose names match, gzipped or not. A file that was unpacked beside its archive counts once."""
    matches = re.compile(rf"{pattern}(\.gz)?", re.IGNORECASE).fullmatch
    found = dict.fromkeys(path for path in files if matches(path.name))
    return [path for path in found if not (path.suffix == ".gz" and path.with_suffix("") in found)]


def _split_of(path: Path) -> str:
    """`path` is relative to the source, so that the source's own name has no say."""
    for name in (path.name, path.parent.name):
        for split, word in _SPLIT_WORDS.items():
            if re.search(rf"(?<![a-z]){word}(?![a-z])" if name == path.name else rf"^{word}\d*$", name.lower()):
                return split
    return "train"


def _by_split(folder: Path, paths: list[Path], kind: str) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in paths:
        split = _split_of(path.relative_to(folder))
        if found.setdefault(split, path) != path:
            raise KddaugError(f"Both {found[split]} and {path} hold the {split} {kind}; keep one dataset in a folder.")
    return {split: found[split] for split in _SPLIT_WORDS if split in found}


def _by_image(paths: list[Path], option: str) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in paths:
        first = found.setdefault(image_id(path.stem), path)
        if first != path and not filecmp.cmp(first, path, shallow=False):
            raise KddaugError(
                f"{first} and {path} differ but name one image; remove one, or name a folder with {option}."
            )
    return found


def _vocabulary(given: str | None, files: list[Path], kind: str) -> Path | None:
    if given:
        return next(_files(Path(given)), None)
    found = _named(files, rf".*{kind}_vocab\.txt")
    if len({path.read_bytes() for path in found}) > 1:
        raise KddaugError(f"There are several lists of {kind} ({some(found)}); choose one with --{kind}-vocab.")
    return found[0] if found else None
