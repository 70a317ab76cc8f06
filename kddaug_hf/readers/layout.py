"""Which file of a source is what."""

import filecmp
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from kddaug_hf.errors import KddaugError, some
from kddaug_hf.pictures import ENDINGS
from kddaug_hf.progress import log
from kddaug_hf.readers.bottom_up import seems_features
from kddaug_hf.readers.columns import Columns, no_questions_in
from kddaug_hf.readers.finding import SPLITS, files_below, image_id, named, split_named, split_of, stamps, without_twins
from kddaug_hf.readers.hub_dataset import hub_tables, names_a_dataset
from kddaug_hf.readers.json_files import JsonShape, json_shape
from kddaug_hf.readers.own_exports import without_exported_folders, without_exported_tables
from kddaug_hf.readers.table_files import TABLE_FILES, Table, open_tables
from kddaug_hf.settings.importing import ImportSettings


@dataclass
class Layout:
    """What to import: `questions` and `annotations` in the official VQA layouts, by split, or else `tables`."""

    name: str
    questions: dict[str, Path] = field(default_factory=dict)
    annotations: dict[str, Path] = field(default_factory=dict)
    tables: list[Table] = field(default_factory=list)
    scenes: dict[Path, str] = field(default_factory=dict)
    boxes: list[Path] = field(default_factory=list)
    tsv: list[Path] = field(default_factory=list)
    pth: dict[str, Path] = field(default_factory=dict)
    objects_vocab: Path | None = None
    attributes_vocab: Path | None = None
    picture_folder: Path | None = None
    folder_was_named: bool = False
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
        return [stamps(paths), [table.version for table in self.tables]]


def find_layout(source: str | Path, settings: ImportSettings) -> Layout:
    layout, top, files = Layout(str(source)), Path(source), list[Path]()
    if names_a_dataset(source):
        layout.tables, layout.download = hub_tables(str(source), settings)
        layout.picture_folder = layout.download
    elif top.is_file():
        layout.picture_folder = top.parent
        _find_tables(layout, top.parent, [top], settings)
    else:
        layout.picture_folder, files = top, without_exported_folders(top, list(files_below(top)))
        _find_official(layout, top, files)
        if not layout.questions:
            _find_tables(layout, top, named(files, TABLE_FILES), settings)
        elif sheets := named(files, r".*\.csv"):
            log.warning("Not imported: %s, since the folder has questions in VQA's layout.", some(sheets))
    if settings.images:
        layout.picture_folder, layout.folder_was_named = Path(settings.images), True
        if not layout.picture_folder.is_dir():
            raise KddaugError(f"--images: {settings.images} is not a folder.")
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


def _find_official(layout: Layout, folder: Path, files: list[Path]) -> None:
    """Official questions have ids, and keep their answers in another file."""
    questions, annotations = named(files, r".*questions.*\.json"), named(files, r"(?!.*\.coco\.).*annotations.*\.json")
    questions = without_twins(questions, "multiplechoice_", "openended_")  # VQA v1 has each question in both.
    if not any(annotations) or any(json_shape(path).holds_boxes for path in annotations):
        annotations, fields = [], {"question_id", "image_id", "question"}
        questions = [
            path
            for path in questions
            if fields <= (first := json_shape(path).first.keys()) and not Columns(first).has_answers
        ]
    if questions:
        layout.questions = _by_split(folder, questions, "questions")
        layout.annotations = _by_split(folder, annotations, "annotations")
        if alone := [path for split, path in layout.annotations.items() if split not in layout.questions]:
            raise KddaugError(f"{alone[0]} has no questions file for its split beside it.")
        layout.boxes = named(files, r"(instances.*|.*\.coco)\.json")


def _find_tables(layout: Layout, folder: Path, paths: list[Path], settings: ImportSettings) -> None:
    tables = []
    for path in paths:
        try:
            shape = json_shape(path) if named([path], r".*\.jsonl?") else JsonShape({})
            if shape.holds_boxes:
                layout.boxes.append(path)
            elif shape.holds_scenes:
                layout.scenes[path] = split_of(path.relative_to(folder)) or "train"
            else:
                tables += open_tables(path, shape, settings)
        except KddaugError as error:
            if not paths[1:]:
                raise
            raise KddaugError(f"{error} If it is no part of the dataset, move it out of the folder.") from error
    tables = without_exported_tables(tables)
    used = [table for table in tables if table.has_questions or table.holds_pictures]
    if not layout.scenes and not any(table.has_questions for table in used):
        raise KddaugError(no_questions_in(layout.name, [(table.name, table.columns) for table in tables]))
    for table in tables:
        assert table.path
        if table in used:
            table.split = table.split or split_of(table.path.relative_to(folder))
        elif _seems_to_ask(table):
            raise KddaugError(
                f"{table.name} seems to hold questions, but has no column of questions ({some(table.columns.names)}). "
                "Give it the other tables' header, or move it out of the folder."
            )
        elif (
            table.columns.image or table.columns.image_id or (split_named(table.path.name) and table.columns.names[1:])
        ):
            log.warning("Not imported: %s has no column of questions (%s).", table.name, some(table.columns.names))
    if any(table.split == "train" and table.has_questions for table in used):
        unnamed = [table for table in used if table.has_questions and not table.split and not table.columns.split]
        used = [table for table in used if table not in unnamed]
        for table in unnamed:
            if _asked(table).difference(*(_asked(other) for other in used if other.has_questions)):
                raise KddaugError(
                    f"{table.name} names no split, and other files hold the training rows. "
                    "Put train, val or test in its name, or move it out of the folder."
                )
            log.warning("Not imported: %s only repeats the questions of other files.", table.name)
    layout.tables = sorted(used, key=lambda table: SPLITS.index(table.split or "train"))
    layout.table_files = {table.path for table in tables if table.has_questions and table.path}


def _seems_to_ask(table: Table) -> bool:
    """Whether most of the first records have a cell that ends in a question mark."""
    try:
        records = [record.values() for _, record in islice(table.records(), 20)]
    except KddaugError:  # It is no table at all, as a file of features is not.
        return False
    asking = [any(isinstance(cell, str) and cell.endswith("?") for cell in cells) for cells in records]
    return 2 * sum(asking) > len(asking)


def _asked(table: Table) -> set[int]:
    """A hash of each record's picture and question."""
    names = (table.columns.image or table.columns.image_id, table.columns.question or table.columns.turns)
    return {hash(str([record.get(name or "") for name in names])) for _, record in table.records()}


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


def pictures_in(folder: Path | None) -> list[Path]:
    return [path for path in files_below(folder) if path.name.lower().endswith(ENDINGS)] if folder else []


def _by_split(folder: Path, paths: list[Path], kind: str) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in paths:
        split = split_of(path.relative_to(folder)) or "train"
        if found.setdefault(split, path) != path:
            raise KddaugError(f"Both {found[split]} and {path} hold the {split} {kind}; keep one dataset in a folder.")
    return {split: found[split] for split in SPLITS if split in found}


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
