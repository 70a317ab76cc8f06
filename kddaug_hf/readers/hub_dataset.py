"""A dataset on the Hub as tables of questions and pictures."""

import re
from functools import partial
from pathlib import Path

import datasets
from huggingface_hub import HfApi

from kddaug_hf.corpus.manifest import MANIFEST
from kddaug_hf.errors import KddaugError, some
from kddaug_hf.hub.errors import hub_errors
from kddaug_hf.readers.columns import no_questions_in
from kddaug_hf.readers.finding import SPLITS, split_named
from kddaug_hf.readers.table_files import TABLE_FILES, Table, arrow_table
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
        loaded = {config: datasets.load_dataset(repo, config, revision=info.sha) for config in configs}

    tables, asking = [], set()
    for config, splits in loaded.items():
        for split, rows in splits.items():
            known = split_named(split) or ("train" if len(splits) == 1 else None)
            if known is None:
                raise KddaugError(f"{name} has a split `{split}`, which is none of {', '.join(SPLITS)}.")
            batches = partial(rows.with_format("arrow").iter, 256)
            place, schema = f"{name} ({config}, {split})", rows.features.arrow_schema
            tables.append(arrow_table(place, known, schema, batches, (info.sha, config, split), settings))
            if tables[-1].has_questions:
                asking.add(config)
    if not asking:
        raise KddaugError(no_questions_in(name, [(table.name, table.columns) for table in tables]))
    if len(asking) > 1 and not settings.source_config:
        raise KddaugError(f"{name} has questions in {' and '.join(sorted(asking))}; choose with --source-config.")
    return sorted(tables, key=lambda table: SPLITS.index(str(table.split)))
