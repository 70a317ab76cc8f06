"""`kddaug subset`: a new corpus from a share of the training images."""

from pathlib import Path
from typing import Any

from kddaug_hf.arrays import image_mask
from kddaug_hf.commands.import_corpus import import_summary
from kddaug_hf.corpus.derive import derive
from kddaug_hf.corpus.schema import ORIGINAL
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.digests import lowest_share
from kddaug_hf.errors import KddaugError
from kddaug_hf.settings.base import command
from kddaug_hf.settings.importing import SubsetSettings


@command(SubsetSettings)
def subset(corpus: str | Path, out: str | Path, images: float, *, settings: SubsetSettings) -> dict[str, Any]:
    """Keep the share `images` of the training images, with all their questions.

    The other splits and the unlabelled pictures stay whole. With one seed, a smaller subset lies inside a larger one.
    """
    source = Corpus(corpus, settings.join)
    if not 0 < images <= 1:
        raise KddaugError(f"--images is a share, above 0 and at most 1, such as 0.05; not {images}.")
    splits = {name: source.table(ORIGINAL, name) for name in ("train", *source.splits())}
    if settings.pictured:
        pictured = source.table("images", columns=["image_id"])[0].to_pylist()
        splits = {
            name: kept
            for name, rows in splits.items()
            if len(kept := rows.filter(image_mask(rows, pictured))) or name == "train"
        }
    chosen = lowest_share(splits["train"]["image_id"].unique().to_pylist(), images, settings.seed)
    if not chosen:
        raise KddaugError(f"--images {images} of the training images of {corpus} is less than one.")
    splits["train"] = splits["train"].filter(image_mask(splits["train"], chosen))
    pictured = " that have a picture" if settings.pictured else ""
    note = f"A subset: {100 * images:g}% of the training images{pictured}, by seed {settings.seed}"
    return import_summary(derive(source, Path(out), splits, note))
