"""`kddaug import`: source files to a corpus."""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from kddaug_hf.atomic import WORK, require_ours
from kddaug_hf.corpus.manifest import MANIFEST, imported_configs
from kddaug_hf.corpus.store import Corpus, is_corpus
from kddaug_hf.digests import digest
from kddaug_hf.errors import KddaugError
from kddaug_hf.progress import log
from kddaug_hf.readers.archives import archives_in, given_paths, unpacked
from kddaug_hf.readers.finding import files_below, stamps
from kddaug_hf.readers.layout import find_layout
from kddaug_hf.readers.source import read_rows
from kddaug_hf.readers.source_pictures import SourcePictures
from kddaug_hf.readers.storing import store_source
from kddaug_hf.settings.base import command
from kddaug_hf.settings.importing import ImportSettings

_VERSION = 3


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
        settings = _as_before(settings, Corpus(out))
    chosen = (_VERSION, settings.only(ImportSettings) | {"seed": settings.validation and settings.seed})
    named = stamps(map(Path, filter(None, [settings.families, settings.objects_vocab, settings.attributes_vocab])))

    def is_current(*inputs: object) -> bool:
        if current := is_corpus(out) and _stamp(Corpus(out), [chosen, named, *inputs]).exists():
            log.info("%s is up to date with %s.", out, source)
        return current

    tops = given_paths(source, settings)
    packed = any(map(archives_in, tops)) and stamps(path for top in tops for path in files_below(top))
    local = Path(source).exists() and packed  # A Hub dataset may have changed though its pictures' archive has not.
    if local and is_current(local):
        return import_summary(Corpus(out))
    with unpacked(source, settings, out) if packed else nullcontext((source, settings)) as (place, settings):
        layout = find_layout(place, settings)
        pictures = SourcePictures(layout)
        # A table must be read to know its pictures. The official files are large, and need not be.
        read = None if layout.questions else read_rows(layout, pictures, settings)
        inputs = local or [layout.fingerprint(), stamps(pictures.files.values())]
        if not is_current(inputs):
            log.info("Reading the questions in %s.", source)
            store_source(layout, pictures, read or read_rows(layout, pictures, settings), out, settings, need_objects)
            _stamp(Corpus(out), [chosen, named, inputs]).touch()
    return import_summary(Corpus(out))


def _as_before(settings: ImportSettings, corpus: Corpus) -> ImportSettings:
    """`settings` with the seed of the corpus's validation split, and its licence and credit unless given."""
    source = corpus.manifest["source"]
    given, seed = source.get("given", source), (source.get("validation") or {}).get("seed", settings.seed)
    if settings.validation and seed != settings.seed:
        log.info("%s keeps its validation split, of seed %s; a new --out draws another.", corpus.name, seed)
    return replace(
        settings,
        seed=seed,
        license=settings.license or given.get("license"),
        credit=settings.credit or given.get("credit"),
    )


def import_summary(corpus: Corpus) -> dict[str, Any]:
    counts = {name: {s: entry["rows"] for s, entry in c["splits"].items()} for name, c in corpus.configs.items()}
    return {"corpus": corpus.name, "configs": counts, **import_losses(corpus)}


def import_losses(corpus: Corpus) -> dict[str, Any]:
    """The rows that the import `left_out` for each reason, and why each `unreadable` picture is so."""
    return {name: corpus.manifest["source"].get(name, {}) for name in ("left_out", "unreadable")}


def _stamp(corpus: Corpus, inputs: object) -> Path:
    """A file that exists if these inputs gave the configs that the corpus has now."""
    contents = {name: corpus.configs[name] for name in imported_configs(corpus.configs)}
    return corpus.folder / WORK / f"imported-{digest(inputs, contents, corpus.manifest['source'])}"
