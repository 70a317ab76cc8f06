"""A dataset on the Hub as tables of questions and pictures."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import datasets
from huggingface_hub import HfApi, cached_assets_path, hf_hub_download

from kddaug_hf.corpus.manifest import MANIFEST
from kddaug_hf.digests import digest
from kddaug_hf.errors import KddaugError, some
from kddaug_hf.hub.errors import hub_errors
from kddaug_hf.pictures import ENDINGS
from kddaug_hf.readers.archives import unpack_download
from kddaug_hf.readers.arrow_files import arrow_table
from kddaug_hf.readers.columns import no_questions_in
from kddaug_hf.readers.finding import SPLITS, files_below, named, pictures_in, split_named, split_of
from kddaug_hf.readers.recognising import recognise
from kddaug_hf.readers.table_files import TABLE_FILES, open_tables
from kddaug_hf.readers.tables import Table
from kddaug_hf.readers.unlabelled import in_unlabelled_folder
from kddaug_hf.settings.importing import ImportSettings
from kddaug_hf.settings.names import is_hub_id

# `datasets` would read the answer 007 as a number in these, and leaves pictures inside their archives.
_READ_HERE = ("imagefolder", "csv")


def names_a_dataset(source: str | Path) -> bool:
    """Whether `source` is `org/name` or `org/name@version`, rather than a path, even a mistyped one."""
    return isinstance(source, str) and is_hub_id(source) and not re.fullmatch(TABLE_FILES, source, re.IGNORECASE)


def _describe(name: str, settings: ImportSettings) -> tuple[str | None, list[str], dict[str, datasets.DatasetBuilder]]:
    """The dataset's commit, its files' names, and a builder for each config to read. No data is downloaded."""
    repo, _, revision = name.partition("@")
    commit = HfApi().dataset_info(repo, revision=revision or None).sha
    listed = HfApi().list_repo_files(repo, repo_type="dataset", revision=commit)
    if MANIFEST in listed:
        raise KddaugError(f"{name} is a corpus; name one of its versions, as in {repo}@v1.0.")
    configs = list(settings.source_config) or datasets.get_dataset_config_names(repo, revision=commit)
    if len(configs) > 2 and not settings.source_config:
        raise KddaugError(f"{name} has several configs ({some(configs, 30)}); choose with --source-config.")
    return commit, listed, {config: datasets.load_dataset_builder(repo, config, revision=commit) for config in configs}


def require_training_split(name: str, settings: ImportSettings, needed: bool) -> None:
    """Refuse, before any download, a dataset with no split to train on, if one is `needed` or the settings use it."""
    if not (needed or settings.validation or settings.train_split):
        return
    if settings.scenes or settings.split_column:  # These may supply training rows under any split's name.
        return
    with hub_errors(f"{name} is no folder here, and reading it from the Hub"):
        builders = _describe(name, settings)[2]
    names = {str(split) for builder in builders.values() for split in builder.config.data_files or ()}
    present = [split for split in SPLITS if split in map(split_named, names)]
    if "train" in present or not present:  # Its files may hold any splits.
        return
    if not settings.train_split:
        raise KddaugError(f"{name} has no training split; use another with --train-split {present[0]}.")
    if split_named(settings.train_split) not in present:
        raise KddaugError(f"--train-split needs a source with that split; {name} has {', '.join(present)}.")


def hub_tables(name: str, settings: ImportSettings) -> tuple[list[Table], Path]:
    """The tables, and the folder of the files that were downloaded for them."""
    repo = name.partition("@")[0]
    with hub_errors(f"{name} is no folder here, and reading it from the Hub"):
        commit, listed, builders = _describe(name, settings)
        configs = list(builders)
        wanted = {file for builder in builders.values() for files in _files(builder).values() for file in files}
        has_bare_tables = any(builder.name in ("csv", "json") for builder in builders.values())
        for file in (file for file in listed if file.lower().endswith((*ENDINGS, ".zip"))):
            if (has_bare_tables and not settings.images) or in_unlabelled_folder(file.split("/")):
                wanted.add(file)
        # `datasets` takes a CSV file among many pictures for an image folder without metadata.
        loose = [file for file in listed if file.lower().endswith(".csv")] if _is_one_folder(builders) else []
        folder = _download(repo, commit, sorted({*wanted, *loose}))
        loaded = {c: _config_tables(name, commit, c, builder, folder, settings) for c, builder in builders.items()}
        if loose and not loaded[configs[0]]:
            loaded[configs[0]] = [
                table
                for file in loose
                for table in _open(folder / file, f"{name} ({file})", split_of(Path(file)), commit, settings)
            ]

    pictures = partial(pictures_in, Path(settings.images or folder))
    loaded = {config: recognise(found, settings, pictures) for config, found in loaded.items()}
    tables = [table for found in loaded.values() for table in found]
    asking = [config for config, found in loaded.items() if any(table.has_questions for table in found)]
    if not asking:
        raise KddaugError(no_questions_in(name, [(table.name, table.columns) for table in tables]))
    if len(asking) > 1 and not settings.source_config:
        raise KddaugError(f"{name} has questions in {' and '.join(sorted(asking))}; choose with --source-config.")
    return sorted(tables, key=lambda table: SPLITS.index(table.split or "train")), folder


def _is_one_folder(builders: dict[str, datasets.DatasetBuilder]) -> bool:
    return [builder.name for builder in builders.values()] == ["imagefolder"]


def _files(builder: datasets.DatasetBuilder) -> dict[str, list[str]]:
    """Each split's files by their names in the repo, unless `datasets` reads them."""
    files = builder.config.data_files if builder.name in _READ_HERE else {}
    return {split: [url.split("/", 5)[5] for url in urls] for split, urls in files.items()}


def _download(repo: str, commit: str | None, files: list[str]) -> Path:
    """A folder with only these files. The client's own also holds whatever else was fetched of the commit."""
    with ThreadPoolExecutor(8) as pool:
        paths = pool.map(partial(hf_hub_download, repo, repo_type="dataset", revision=commit), files)
        found = dict(zip(files, map(Path, paths), strict=True))
    unpack_download(found, folder := cached_assets_path("kddaug_hf", "sources") / digest(repo, commit, files))
    return folder


def _config_tables(
    name: str, commit: str | None, config: str, builder: datasets.DatasetBuilder, folder: Path, settings: ImportSettings
) -> list[Table]:
    tables = list[Table]()
    files = _files(builder)
    splits: Any = files or datasets.load_dataset(name.partition("@")[0], config, revision=commit)
    for split in splits:
        known = split_named(str(split)) or ("train" if len(splits) == 1 else None)
        place = f"{name} ({config}, {split})"
        if known is None:
            raise KddaugError(f"{name} has a split `{split}`, which is none of {', '.join(SPLITS)}.")
        if not files:
            batches = partial(splits[split].with_format("arrow").iter, 256)
            schema = splits[split].features.arrow_schema
            tables.append(arrow_table(place, known, schema, batches, (commit, place), settings))
        for top in (folder / file for file in files.get(split, ())):
            is_table = builder.name == "csv" and top.is_file()
            for path in [top] if is_table else named(files_below(top), TABLE_FILES):
                if path.suffix.lower() == ".txt":  # Beside a `datasets` layout, it is a note or a licence.
                    continue
                inside = split_of(path.relative_to(top)) if len(splits) == 1 else None  # One archive may hold them all.
                if len(splits) == 1 and known == "train":  # `datasets` calls all files so whose names it does not know.
                    tables += _open(path, place, inside or split_named(top.name), commit, settings)
                else:
                    tables += _open(path, place, inside or known, commit, settings)
    return tables


def _open(path: Path, place: str, split: str | None, commit: str | None, settings: ImportSettings) -> list[Table]:
    return [
        replace(table, name=place, split=table.split or split, path=None, downloaded=path, version=(commit, place))
        for table in open_tables(path, settings)
    ]
