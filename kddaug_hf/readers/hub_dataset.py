"""A dataset on the Hub as tables of questions and pictures."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import datasets
from huggingface_hub import HfApi, hf_hub_download

from kddaug_hf.corpus.manifest import MANIFEST
from kddaug_hf.errors import KddaugError, some
from kddaug_hf.hub.errors import hub_errors
from kddaug_hf.readers.columns import no_questions_in
from kddaug_hf.readers.finding import SPLITS, named, split_named
from kddaug_hf.readers.json_files import JsonShape, json_shape
from kddaug_hf.readers.table_files import TABLE_FILES, Records, Table, arrow_table, open_tables
from kddaug_hf.settings import ImportSettings, is_hub_id


def names_a_dataset(source: str | Path) -> bool:
    """Whether `source` is `org/name` or `org/name@version`, rather than a path, even a mistyped one."""
    return isinstance(source, str) and is_hub_id(source) and not re.fullmatch(TABLE_FILES, source, re.IGNORECASE)


def hub_tables(name: str, settings: ImportSettings) -> list[Table]:
    repo, _, revision = name.partition("@")
    with hub_errors(f"{name} is no folder here, and reading it from the Hub"):
        info = HfApi().dataset_info(repo, revision=revision or None)
        if MANIFEST in [file.rfilename for file in info.siblings or ()]:
            raise KddaugError(f"{name} is a corpus; name one of its versions, as in {repo}@v1.0.")
        configs = list(settings.source_config) or datasets.get_dataset_config_names(repo, revision=info.sha)
        if len(configs) > 2 and not settings.source_config:
            raise KddaugError(f"{name} has several configs ({some(configs, 30)}); choose with --source-config.")
        loaded = {config: _config_tables(name, info.sha, config, settings) for config in configs}

    tables = [table for found in loaded.values() for table in found]
    asking = [config for config, found in loaded.items() if any(table.has_questions for table in found)]
    if not asking:
        raise KddaugError(no_questions_in(name, [(table.name, table.columns) for table in tables]))
    if len(asking) > 1 and not settings.source_config:
        raise KddaugError(f"{name} has questions in {' and '.join(sorted(asking))}; choose with --source-config.")
    return sorted(tables, key=lambda table: SPLITS.index(str(table.split)))


def _config_tables(name: str, commit: str | None, config: str, settings: ImportSettings) -> list[Table]:
    repo, tables = name.partition("@")[0], list[Table]()
    builder = datasets.load_dataset_builder(repo, config, revision=commit)
    files = builder.config.data_files or {}
    # `datasets` would read the answer 007 as a number. Only it looks into archives on the Hub, though.
    is_folder = builder.name == "imagefolder" and not any(
        url.endswith(".zip") for urls in files.values() for url in urls
    )
    is_text = is_folder or builder.name == "csv"
    splits = files if is_text else datasets.load_dataset(repo, config, revision=commit)
    download = partial(hf_hub_download, repo, repo_type="dataset", revision=commit)
    for split in splits:
        known, place = split_named(str(split)) or ("train" if len(splits) == 1 else None), f"{name} ({config}, {split})"
        if known is None:
            raise KddaugError(f"{name} has a split `{split}`, which is none of {', '.join(SPLITS)}.")
        if is_text:
            with ThreadPoolExecutor(8) as pool:
                paths = [Path(path) for path in pool.map(download, [url.split("/", 5)[5] for url in files[split]])]
            for path in named(paths, TABLE_FILES) if is_folder else paths:
                for table in open_tables(
                    path, json_shape(path) if path.suffix == ".jsonl" else JsonShape({}), settings
                ):
                    records = partial(_beside, path.parent, table) if is_folder else table.records
                    tables.append(
                        replace(table, name=place, split=known, records=records, path=None, version=(commit, place))
                    )
        else:
            batches, schema = partial(splits[split].with_format("arrow").iter, 256), splits[split].features.arrow_schema
            tables.append(arrow_table(place, known, schema, batches, (commit, place), settings))
    return tables


def _beside(folder: Path, table: Table) -> Records:
    """The records of an image folder's metadata, with the paths that their pictures were downloaded to."""
    for place, record in table.records():
        name = record.get(column := str(table.columns.image))
        yield place, record | {column: str(folder / name)} if name and isinstance(name, str) else record
