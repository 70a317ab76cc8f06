"""`kddaug import`: source files to a corpus."""

from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from kddaug_hf.atomic import WORK, require_ours
from kddaug_hf.corpus.manifest import MANIFEST
from kddaug_hf.corpus.schema import ORIGINAL, SOURCE_CONFIGS
from kddaug_hf.corpus.store import Corpus, is_corpus
from kddaug_hf.corpus.writer import CorpusUpdate, update_corpus
from kddaug_hf.digests import digest, lowest_share
from kddaug_hf.errors import KddaugError, some
from kddaug_hf.progress import bar, log
from kddaug_hf.readers.bottom_up import TsvFeatures
from kddaug_hf.readers.layout import Layout, find_layout
from kddaug_hf.readers.provenance import describe_source
from kddaug_hf.readers.pth import PthFeatures
from kddaug_hf.readers.regions import NO_OBJECTS, Vocabulary, features_row, objects_row
from kddaug_hf.readers.soft_labels import add_soft_labels
from kddaug_hf.readers.vqa import read_split
from kddaug_hf.settings import ImportSettings

_VERSION = 1


def import_corpus(source: str | Path, out: str | Path, *, need_objects: bool = False, **options: Any) -> dict[str, Any]:
    """Read the VQA files in `source` into the corpus `out`. `options` are `ImportSettings`.

    With `need_objects`, a source that could not be augmented is refused before anything is written.
    Returns the rows of each config and split.
    """
    settings, out = ImportSettings(**options), Path(out)
    if is_corpus(source):
        raise KddaugError(f"{source} is a corpus already.")
    layout = find_layout(Path(source), settings)
    require_ours(out, MANIFEST, "corpus")
    if need_objects and not layout.tsv and not layout.pth:
        raise KddaugError(f"{source} has no region features (.tsv or .pth files); name them with --features.")

    inputs = (_VERSION, layout.fingerprint(), describe_source(layout, settings))
    if is_corpus(out) and _stamp(Corpus(out), inputs).exists():
        log.info("%s is up to date with %s.", out, source)
    else:
        _import(layout, out, settings, need_objects)
        _stamp(Corpus(out), inputs).touch()
    corpus = Corpus(out)
    counts = {name: {s: entry["rows"] for s, entry in c["splits"].items()} for name, c in corpus.configs.items()}
    return {"corpus": str(out), "configs": counts}


def _stamp(corpus: Corpus, inputs: object) -> Path:
    """A file that exists if these inputs gave the configs that the corpus has now."""
    contents = {name: corpus.configs.get(name) for name in SOURCE_CONFIGS}
    return corpus.folder / WORK / f"imported-{digest(inputs, contents, corpus.manifest['source'])}"


def _import(layout: Layout, out: Path, settings: ImportSettings, need_objects: bool) -> None:
    log.info("Reading the questions in %s.", layout.folder)
    splits = {name: read_split(path, layout.annotations.get(name)) for name, path in layout.questions.items()}
    if settings.validation:
        splits = _hold_out(splits, settings.validation, settings.seed)
    wanted = dict.fromkeys(image for rows in splits.values() for image in rows["image_id"].unique().to_pylist())

    tsv = TsvFeatures(layout.tsv, wanted, labelled_elsewhere=layout.pth)
    pth = PthFeatures(layout.pth, wanted.keys() - tsv.image_ids, layout.pictures)
    if layout.tsv or layout.pth:
        _require_features(splits, tsv.image_ids | pth.image_ids)
    vocabularies = None
    if tsv.labelled or pth.labelled:
        vocabularies = Vocabulary(layout.objects_vocab, "objects"), Vocabulary(layout.attributes_vocab, "attributes")
    elif need_objects:
        raise KddaugError(f"{some(layout.tsv)}: {NO_OBJECTS}")
    if unused := tsv.unused + len(layout.pth.keys() - wanted.keys()):
        log.info("Leaving out the features of %s images that no question asks about.", f"{unused:,}")

    pictures = {image: layout.pictures[image] for image in wanted if image in layout.pictures}
    with update_corpus(out) as update:
        update.manifest["source"] = describe_source(layout, settings)
        update.require_kept(
            splits, {"features": tsv.image_ids | pth.image_ids, "objects": vocabularies, "images": pictures}
        )
        splits = add_soft_labels(splits)
        update.replace(ORIGINAL, identity=training_identity(splits["train"]) if "train" in splits else None)
        for name, rows in splits.items():
            update.split(ORIGINAL, name).append(rows)
        _write_regions(update, tsv, pth, vocabularies)
        _write_pictures(update, pictures)


def training_identity(rows: pa.Table) -> str:
    """Equal for two imports of the same training rows, whatever their order and their files' bytes."""
    return digest(rows.select(["question_id", "image_id", "question", "answer"]).sort_by("question_id").to_pydict())


def _hold_out(splits: dict[str, pa.Table], share: float, seed: int) -> dict[str, pa.Table]:
    if "validation" in splits or "train" not in splits:
        raise KddaugError("--validation needs a source with a training split and no validation split.")
    rows = splits["train"]
    images = rows["image_id"].unique().to_pylist()
    chosen = lowest_share(images, share, seed)
    if not 0 < len(chosen) < len(images):
        raise KddaugError(f"--validation {share} of {len(images)} images leaves one of the two splits empty.")
    held = pc.is_in(rows["image_id"], pa.array(chosen))
    others = {name: table for name, table in splits.items() if name != "train"}
    return {"train": rows.filter(pc.invert(held)), "validation": rows.filter(held), **others}


def _require_features(splits: dict[str, pa.Table], available: set[str]) -> None:
    for name, rows in splits.items():
        lacking = rows.filter(pc.invert(pc.is_in(rows["image_id"], pa.array(available, pa.string()))))
        if len(lacking):
            raise KddaugError(
                f"There are no features for image {some(lacking['image_id'].unique().to_pylist())}, which "
                f"{len(lacking):,} of the {name} questions ask about (first: {lacking['question_id'][0]}). "
                "Add the missing feature files, or remove those questions."
            )


def _write_regions(
    update: CorpusUpdate, tsv: TsvFeatures, pth: PthFeatures, vocabularies: tuple[Vocabulary, Vocabulary] | None
) -> None:
    total, size = len(tsv.image_ids) + len(pth.image_ids), None
    if total:
        log.info("Reading the features of %s images.", f"{total:,}")
        update.replace("features")
    if vocabularies:
        update.replace("objects", vocabulary=vocabularies[0].lines)
    for regions in bar("Features", chain(tsv, pth), total=total):
        size = size or regions.features.shape[1]
        if regions.features.shape[1] != size:
            raise KddaugError(
                f"{regions.place}: a region has {regions.features.shape[1]} values, but {size} elsewhere."
            )
        update.split("features").append_row(**features_row(regions))
        if vocabularies and regions.objects:
            update.split("objects").append_row(**objects_row(regions, *vocabularies))


def _write_pictures(update: CorpusUpdate, pictures: dict[str, Path]) -> None:
    if pictures:
        update.replace("images")
    for image, path in bar("Pictures", pictures.items()):
        update.split("images").append_row(image_id=image, image={"bytes": path.read_bytes(), "path": path.name})
