"""One question a record, under named columns."""

from functools import partial

from kddaug_hf.readers.cells import most, names_a_picture
from kddaug_hf.readers.columns import Columns
from kddaug_hf.readers.finding import picture_stem
from kddaug_hf.readers.formats.base import Reading, Source
from kddaug_hf.readers.tables import Records, Table


def matches(source: Source) -> bool:
    return bool(Columns(source.table.columns.names, source.settings, source.sample).question)


def read(source: Source) -> Reading:
    if _has_a_folder_for_each_record(source):
        return Reading(partial(_with_folders, source.table))
    return Reading(source.table.records)


def _has_a_folder_for_each_record(source: Source) -> bool:
    """Whether the pictures lie as 11/image.png and 12/image.png, while the records say only image.png."""
    columns = source.table.columns
    if not columns.id or not columns.image:
        return False
    named = [(record.get(columns.id), record.get(columns.image)) for record in source.sample]
    bare = [(folder, str(name)) for folder, name in named if names_a_picture(name) and "/" not in str(name)]
    return most(f"{folder}/{picture_stem(name)}".lower() in source.picture_names() for folder, name in bare)


def _with_folders(table: Table) -> Records:
    folder = str(table.columns.id)
    image = str(table.columns.image)
    for place, record in table.records():
        if names_a_picture(record.get(image)):
            record[image] = f"{record.get(folder)}/{record[image]}"
        yield place, record
