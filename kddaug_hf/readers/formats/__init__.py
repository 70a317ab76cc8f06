"""The readers, one for each layout of records. To add one, write its module and list it here and in `--format`."""

from kddaug_hf.readers.formats import conversations, headerless, label_studio, linked, nested, plain, wide
from kddaug_hf.readers.formats.base import Reader

# The first that matches takes the table. VQA's own layout spans two files, and `readers.vqa` finds it before these.
READERS: dict[str, Reader] = {
    "label-studio": label_studio,
    "conversations": conversations,
    "nested": nested,
    "wide": wide,
    "linked": linked,
    "headerless": headerless,
    "table": plain,
}
