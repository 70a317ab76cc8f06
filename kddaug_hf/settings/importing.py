"""The settings of the commands that make a corpus."""

from dataclasses import dataclass

from kddaug_hf.settings.base import option
from kddaug_hf.settings.common import JoinSettings, SeedSettings

SOURCE_FORMATS = ("vqa", "label-studio", "conversations", "nested", "wide", "linked", "headerless", "table")


@dataclass(frozen=True, kw_only=True)
class ImportSettings(SeedSettings):
    title = "Reading the source"

    features: tuple[str, ...] = option(
        (), "a bottom-up TSV file, or a folder of TSV or .pth files (default: found in SOURCE)", metavar="PATH"
    )
    objects_vocab: str | None = option(
        None, "the detector's object names (default: objects_vocab.txt in SOURCE)", metavar="FILE", path=True
    )
    attributes_vocab: str | None = option(
        None, "the detector's attribute names (default: attributes_vocab.txt in SOURCE)", metavar="FILE", path=True
    )
    images: str | None = option(None, "the folder of pictures (default: found in SOURCE)", metavar="FOLDER", path=True)
    unlabelled: tuple[str, ...] = option(
        (),
        "a folder of pictures that have no questions yet (default: a folder named unlabelled in SOURCE)",
        metavar="FOLDER",
    )
    boxes: tuple[str, ...] = option(
        (), "a COCO-format file of boxes, in place of detection (default: found in SOURCE)", metavar="FILE"
    )
    scenes: tuple[str, ...] = option(
        (), "a JSON file of scenes or scene graphs (default: found in SOURCE)", metavar="FILE"
    )
    families: str | None = option(
        None, "a YAML file that sorts bare attributes into families (default: common ones)", metavar="FILE", path=True
    )
    format: str | None = option(None, "the layout of the questions (default: recognised)", choices=SOURCE_FORMATS)
    question_column: str | None = option(None, "a table's column of questions (default: recognised)", metavar="NAME")
    answer_column: str | None = option(None, "a table's column of answers (default: recognised)", metavar="NAME")
    image_column: str | None = option(
        None, "a table's column of pictures, paths or names (default: recognised)", metavar="NAME"
    )
    split_column: str | None = option(
        None,
        "a table's column of splits, or `none` (default: recognised by its values)",
        metavar="NAME",
        takes_none=True,
    )
    source_config: tuple[str, ...] = option((), "a config of a Hub dataset that has several", metavar="NAME")
    train_split: str | None = option(None, "the split to train on, in a source with no training split", metavar="SPLIT")
    validation: float | None = option(
        None, "move about this share of the training pictures to a validation split", metavar="SHARE", above=0, most=0.9
    )
    license: str | None = option(None, "the source's licence, as a Hub id such as cc-by-4.0", metavar="ID")
    credit: str | None = option(None, "who made the source, for the card (default: as its files state)", metavar="TEXT")


@dataclass(frozen=True, kw_only=True)
class SubsetSettings(JoinSettings, SeedSettings):
    pictured: bool = option(False, "first drop the images that have no picture, from every split")


@dataclass(frozen=True, kw_only=True)
class ResplitSettings(JoinSettings, SeedSettings):
    split: tuple[str, ...] = option((), "a split whose rows are used (default: all that have answers)")
    test_share: float = option(
        0.33, "chance that a question type's answer goes to the test split", metavar="SHARE", above=0, most=0.9
    )
    validation: float = option(
        0.1, "share of the training images that become the in-domain split", metavar="SHARE", above=0, most=0.9
    )
