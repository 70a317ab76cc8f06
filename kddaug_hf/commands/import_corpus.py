"""`kddaug import`: source files to a corpus."""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from kddaug_hf.atomic import WORK, require_ours
from kddaug_hf.corpus.manifest import MANIFEST, data_files, imported_configs
from kddaug_hf.corpus.schema import ORIGINAL
from kddaug_hf.corpus.store import Corpus, is_corpus
from kddaug_hf.digests import digest, file_stamp
from kddaug_hf.errors import KddaugError
from kddaug_hf.progress import log
from kddaug_hf.readers.archives import archives_in, given_paths, unpacked
from kddaug_hf.readers.finding import files_below, stamps
from kddaug_hf.readers.hub_dataset import names_a_dataset, require_training_split
from kddaug_hf.readers.layout import Layout, find_layout
from kddaug_hf.readers.source import read_rows
from kddaug_hf.readers.source_pictures import SourcePictures
from kddaug_hf.readers.storing import store_source
from kddaug_hf.readers.unlabelled import pictures_in_named_folders, pictures_in_unlabelled_folders
from kddaug_hf.settings.base import command
from kddaug_hf.settings.importing import ImportSettings

_VERSION = 4


@command(ImportSettings)
def import_corpus(
    source: str | Path, out: str | Path, *, need_objects: bool = False, settings: ImportSettings
) -> dict[str, Any]:
    """Read `source`, a folder, a table or a Hub id, into the corpus `out`.

    With `need_objects`, a source that could not be augmented is refused before anything is written.
    Returns the rows of each config and split, the rows left out, and the pictures that could not be read.
    """
    out = Path(out)
    if is_corpus(source):
        raise KddaugError(f"{source} is a corpus already.")
    require_ours(out, MANIFEST, "corpus")
    if is_corpus(out):
        settings = _with_earlier_seed(settings, Corpus(out))
    if names_a_dataset(source):
        require_training_split(str(source), settings, needed=need_objects)
    named = stamps(map(Path, filter(None, [settings.families, settings.objects_vocab, settings.attributes_vocab])))

    def is_current(*inputs: object) -> bool:
        if not is_corpus(out):
            return False
        corpus = Corpus(out)
        stamp = _stamp(corpus, settings, [named, *inputs])
        if not stamp.exists() or not _is_as_imported(corpus, stamp):
            return False
        log.info("%s is up to date with %s.", out, source)
        return True

    tops = given_paths(source, settings)
    packed = any(map(archives_in, tops)) and stamps(path for top in tops for path in files_below(top))
    local = Path(source).exists() and packed  # A Hub dataset may have changed though its pictures' archive has not.
    if local and is_current(local):
        return import_summary(Corpus(out))
    with unpacked(source, settings, out) if packed else nullcontext((source, settings)) as (place, moved):
        layout = find_layout(place, moved)
        pictures = SourcePictures(layout)
        unlabelled = _unlabelled_files(place, layout, moved)
        # A table must be read to know its pictures. The official files are large, and need not be.
        read = read_rows(layout, pictures, moved) if layout.tables or not layout.questions else None
        inputs = local or [layout.fingerprint(), list(map(file_stamp, [*pictures.files.values(), *unlabelled]))]
        if not is_current(inputs):
            log.info("Reading the questions in %s.", source)
            read = read or read_rows(layout, pictures, moved)
            store_source(layout, pictures, unlabelled, read, out, moved, need_objects)
            for earlier in (out / WORK).glob("imported-*"):
                earlier.unlink(missing_ok=True)
            _stamp(Corpus(out), settings, [named, inputs]).write_text(_files_state(Corpus(out)))
    return import_summary(Corpus(out))


def _unlabelled_files(source: str | Path, layout: Layout, settings: ImportSettings) -> list[Path]:
    """The pictures of --unlabelled, and of the source's folders of that name."""
    found = pictures_in_named_folders(settings.unlabelled)
    for top in (layout.download or source, settings.images):
        if top and Path(top).is_dir():
            found += pictures_in_unlabelled_folders(Path(top))
    return found


def _with_earlier_seed(settings: ImportSettings, corpus: Corpus) -> ImportSettings:
    """`settings` with the seed of the corpus's validation split."""
    seed = (corpus.manifest["source"].get("validation") or {}).get("seed", settings.seed)
    if settings.validation and seed != settings.seed:
        log.info("%s keeps its validation split, of seed %s; a new --out draws another.", corpus.name, seed)
    return replace(settings, seed=seed)


def import_summary(corpus: Corpus) -> dict[str, Any]:
    counts = {name: {s: entry["rows"] for s, entry in c["splits"].items()} for name, c in corpus.configs.items()}
    read = {"reading": corpus.manifest["source"].get("reading", {}), "examples": _examples(corpus)}
    return {"corpus": corpus.name, "configs": counts, **read, **import_losses(corpus)}


def _examples(corpus: Corpus) -> list[dict[str, Any]]:
    """The first three rows, so that a wrong reading is seen at once."""
    examples: list[dict[str, Any]] = []
    for split in corpus.splits() if ORIGINAL in corpus.configs else ():
        batches = corpus.batches(ORIGINAL, split, ["image_id", "question", "answer", "choices", "context"], rows=3)
        examples += next(iter(batches)).to_pylist()
    return examples[:3]


def import_losses(corpus: Corpus) -> dict[str, Any]:
    """What the import left out and why, how many pictures are `unlabelled`, and the held-out `shared_pictures`."""
    source = corpus.manifest["source"]
    losses = {name: source.get(name, {}) for name in ("left_out", "unreadable", "unlabelled_left_out")}
    unlabelled = corpus.configs.get("images", {}).get("unlabelled", 0)
    return losses | {"unlabelled": unlabelled, "shared_pictures": source.get("shared_pictures", {})}


def _files_state(corpus: Corpus) -> str:
    """A name that changes when a file of the imported configs does."""
    names = data_files({name: corpus.configs[name] for name in imported_configs(corpus.configs)})
    return digest([file_stamp(path) for name in names if (path := corpus.folder.resolve() / name).is_file()])


def _is_as_imported(corpus: Corpus, stamp: Path) -> bool:
    """Whether no imported file was edited or lost. They are read only if their dates changed, as a copy's do."""
    if stamp.read_text() != _files_state(corpus):
        if not all(map(corpus.is_intact, imported_configs(corpus.configs))):
            return False
        stamp.write_text(_files_state(corpus))
    return True


def _stamp(corpus: Corpus, settings: ImportSettings, inputs: object) -> Path:
    """A file that exists if these settings and inputs gave the configs that the corpus has now."""
    source = corpus.manifest["source"]
    chosen = settings.only(ImportSettings) | {"seed": settings.validation and settings.seed}
    for name in ("license", "credit"):  # These need not be repeated.
        chosen[name] = chosen[name] or source.get("given", source).get(name)
    contents = {name: corpus.configs[name] for name in imported_configs(corpus.configs)}
    return corpus.folder / WORK / f"imported-{digest(_VERSION, chosen, inputs, contents, source)}"
