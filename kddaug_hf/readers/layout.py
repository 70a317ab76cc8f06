"""Which file of a source is what."""

import filecmp
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from kddaug_hf.errors import KddaugError, some
from kddaug_hf.pictures import ENDINGS
from kddaug_hf.progress import log
from kddaug_hf.readers import vqa
from kddaug_hf.readers.bottom_up import seems_features
from kddaug_hf.readers.columns import no_questions_in
from kddaug_hf.readers.finding import (
    files_below,
    image_id,
    named,
    pictures_in,
    split_named,
    split_of,
    stamps,
    without_twins,
)
from kddaug_hf.readers.hub_dataset import hub_tables, names_a_dataset
from kddaug_hf.readers.own_exports import without_exported_folders
from kddaug_hf.readers.table_files import TABLE_FILES
from kddaug_hf.readers.table_finding import Found, find_tables, require_nothing_missed
from kddaug_hf.readers.tables import Table
from kddaug_hf.readers.unlabelled import in_unlabelled_folder
from kddaug_hf.settings.importing import ImportSettings


@dataclass
class Layout:
    """What to import: `questions` and `annotations` in the official VQA layouts, by split, and `tables`."""

    name: str
    questions: dict[str, Path] = field(default_factory=dict)
    annotations: dict[str, Path] = field(default_factory=dict)
    tables: list[Table] = field(default_factory=list)
    picture_lists: list[Table] = field(default_factory=list)
    scenes: dict[Path, str] = field(default_factory=dict)
    boxes: list[Path] = field(default_factory=list)
    tsv: list[Path] = field(default_factory=list)
    pth: dict[str, Path] = field(default_factory=dict)
    objects_vocab: Path | None = None
    attributes_vocab: Path | None = None
    picture_folder: Path | None = None
    folder_was_named: bool = False
    unlabelled_folders: list[Path] = field(default_factory=list)  # Those given with --unlabelled.
    download: Path | None = None
    table_files: set[Path] = field(default_factory=set)

    def fingerprint(self) -> list[object]:
        """Changes when any of the files does, pictures aside."""
        paths = [
            *self.questions.values(),
            *self.annotations.values(),
            *self.pth.values(),
            *self.tsv,
            *self.boxes,
            *self.scenes,
        ]
        paths += filter(None, [self.objects_vocab, self.attributes_vocab])
        return [stamps(paths), [table.version for table in [*self.tables, *self.picture_lists]]]


def find_layout(source: str | Path, settings: ImportSettings) -> Layout:
    layout = Layout(str(source), unlabelled_folders=[Path(name) for name in settings.unlabelled])
    top = Path(source)
    files = list[Path]()
    if settings.images:
        layout.picture_folder = Path(settings.images)
        layout.folder_was_named = True
        if not layout.picture_folder.is_dir():
            raise KddaugError(f"--images: {settings.images} is not a folder.")
    if names_a_dataset(source):
        layout.tables, layout.download = hub_tables(str(source), settings)
        layout.picture_folder = layout.picture_folder or layout.download
    elif top.is_file():
        layout.picture_folder = layout.picture_folder or top.parent
        _find_tables(layout, top.parent, [top], [], settings)
    else:
        layout.picture_folder = layout.picture_folder or top
        files = without_exported_folders(top, list(files_below(top)))
        _find_questions(layout, top, files, settings)
    for top in map(Path, settings.scenes):
        if not (found := named(files_below(top), r".*\.jsonl?")):
            raise KddaugError(f"--scenes: there is no JSON file in {top}.")
        layout.scenes |= {path: split_of(path.relative_to(top.parent)) or "train" for path in found}
    if settings.boxes:
        layout.boxes = [path for name in settings.boxes for path in named(files_below(Path(name)), r".*\.json")]
        if not layout.boxes:
            raise KddaugError(f"--boxes: there is no JSON file in {some(settings.boxes)}.")
    layout.boxes = without_twins(layout.boxes, "^(captions|person_keypoints)_", "instances_")  # COCO ships all three.
    _find_features(layout, files, settings)
    return layout


def _find_questions(layout: Layout, folder: Path, files: list[Path], settings: ImportSettings) -> None:
    depth = len(folder.parts)
    data = [path for path in files if not path.name.lower().endswith(ENDINGS)]
    data = [path for path in data if not in_unlabelled_folder(path.parts[depth:-1])]
    paths = named(data, TABLE_FILES)
    if settings.format in (None, "vqa"):
        layout.questions, layout.annotations = vqa.find_files(folder, data)
    if not layout.questions:
        _find_tables(layout, folder, paths, data, settings)
        return
    layout.boxes = named(data, r"(instances.*|.*\.coco)\.json")
    # A table may hold a split that VQA's files lack.
    lacking = [path for path in paths if split_named(str(path.relative_to(folder))) not in (None, *layout.questions)]
    found = find_tables(folder, lacking, settings, partial(pictures_in, layout.picture_folder))
    require_nothing_missed(found, data, {*layout.questions, *(table.split for table in found.tables)})
    layout.tables = found.tables
    layout.table_files = {table.path for table in found.tables if table.path}
    if sheets := [path for path in named(paths, r".*\.(csv|xlsx)") if path not in layout.table_files]:
        log.warning("Not imported: %s, since the folder has questions in VQA's layout.", some(sheets))


def _find_tables(layout: Layout, folder: Path, paths: list[Path], files: list[Path], settings: ImportSettings) -> None:
    found = find_tables(folder, paths, settings, partial(pictures_in, layout.picture_folder))
    if not found.scenes and not any(table.has_questions for table in found.tables):
        require_nothing_missed(Found(), files, set())
        raise KddaugError(no_questions_in(layout.name, [(table.name, table.columns) for table in found.others]))
    require_nothing_missed(found, files, {table.split for table in found.tables})
    layout.tables = found.tables
    layout.picture_lists = found.picture_lists
    layout.scenes = found.scenes
    layout.boxes = found.boxes
    layout.table_files = {table.path for table in found.tables if table.has_questions and table.path}


def _find_features(layout: Layout, files: list[Path], settings: ImportSettings) -> None:
    features = [path for name in settings.features for path in files_below(Path(name))] or files
    given = [Path(name) for name in settings.features if Path(name).is_file() and not name.endswith(".pth")]
    layout.tsv = sorted({*given, *named(features, r".*\.tsv(\.\d+)?")} - layout.table_files)
    pth = named(features, r".*\.pth")
    if not settings.features and (layout.tsv or pth):
        layout.tsv, pth = _without_strays(layout.tsv, pth, pictures_in(layout.picture_folder))
    layout.pth = by_image(pth, "--features")
    if settings.features and not layout.tsv and not layout.pth:
        raise KddaugError(f"--features: there is no .tsv or .pth file in {some(settings.features)}.")
    beside = [*files, *features, *(other for path in given for other in path.parent.iterdir())]
    layout.objects_vocab = _vocabulary(settings.objects_vocab, beside, "objects")
    layout.attributes_vocab = _vocabulary(settings.attributes_vocab, beside, "attributes")


def _without_strays(tsv: list[Path], pth: list[Path], pictures: list[Path]) -> tuple[list[Path], list[Path]]:
    """The files that look like features; all of them, if the source has nothing else to show its images."""
    images = {image_id(path.stem) for path in pictures}
    by_name = any((image := image_id(path.stem)).isdigit() or image in images for path in pth)
    likely = [path for path in tsv if seems_features(path)], pth if by_name else []
    if not pictures and not any(likely):
        return tsv, pth
    if strays := sorted({*tsv, *pth}.difference(*likely)):
        log.warning("Not taken for region features: %s. If they are, name them with --features.", some(strays))
    return likely


def by_image(paths: list[Path], option: str) -> dict[str, Path]:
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
        return next(files_below(Path(given)), None)
    found = named(files, rf".*{kind}_vocab\.txt")
    if len({path.read_bytes() for path in found}) > 1:
        raise KddaugError(f"There are several lists of {kind} ({some(found)}); choose one with --{kind}-vocab.")
    return found[0] if found else None
